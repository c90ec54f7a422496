// Writes the application and its data into site/, and the path of each of its pages into pages.txt.
import {copyFileSync, mkdirSync, readFileSync, writeFileSync} from "node:fs";
import {build} from "esbuild";

const source = "node_modules/world-countries";
const countries = JSON.parse(readFileSync(`${source}/countries.json`)).filter(({region}) => region === "Europe");
const idOf = country => country.cca3.toLowerCase();

await build({
  entryPoints: ["main.js"],
  outdir: "site/assets",
  bundle: true,
  minify: true,
  splitting: true,
  format: "esm",
  loader: {".woff": "file", ".woff2": "file"},
  define: {
    __VUE_OPTIONS_API__: "false", __VUE_PROD_DEVTOOLS__: "false", __VUE_PROD_HYDRATION_MISMATCH_DETAILS__: "false",
  },
});
mkdirSync("site/api");
for (const country of countries) {
  const id = idOf(country);
  writeFileSync(`site/api/${id}.json`, JSON.stringify(country));
  for (const name of [`${id}.svg`, `${id}.geo.json`]) copyFileSync(`${source}/data/${name}`, `site/api/${name}`);
}
writeFileSync("site/api/search.json", JSON.stringify(countries.map(one => [idOf(one), one.name.common])));
writeFileSync("site/index.html", `<!doctype html><meta charset=utf-8><title>Atlas</title>
<link rel=stylesheet href=/assets/main.css><script type=module src=/assets/main.js></script>
<body style="font-family: Inter"><div id=app></div>`);
writeFileSync("pages.txt", ["/", ...countries.map(one => `/country/${idOf(one)}`)].join("\n"));

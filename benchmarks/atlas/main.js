import "@fontsource/inter";
import {createApp, h, Suspense} from "vue";
import {createRouter, createWebHistory, RouterLink, RouterView} from "vue-router";

const Countries = {
  async setup() {
    const search = {method: "POST", headers: {"content-type": "application/json"}, body: '{"region":"Europe"}'};
    const countries = await (await fetch("/api/search.json", search)).json();
    return () => countries.map(([id, name]) => h("p", [
      h("img", {src: `/api/${id}.svg`, loading: "lazy", width: 180, height: 120}),
      h(RouterLink, {to: {name: "country", params: {id}}}, () => name),
    ]));
  },
};

const routes = [
  {path: "/", component: Countries},
  {path: "/country/:id", name: "country", component: () => import("./country.js"), props: true},
];
createApp(() => h(RouterView, ({Component}) => Component && h(Suspense, () => h(Component))))
  .use(createRouter({history: createWebHistory(), routes}))
  .mount("#app");

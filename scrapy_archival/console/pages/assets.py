"""The console's style sheet, script and icon. Every page works without the script, which only keeps it fresh."""

from __future__ import annotations

import zlib

from scrapy_archival.console.web import Reply, link
from scrapy_archival.reports.style import CSS

_CSS = """
body { max-width: 76rem; padding-top: 0 }
:focus-visible { outline: 2px solid var(--info); outline-offset: 2px }
.skip { position: absolute; left: -99rem } .skip:focus { left: 1rem; top: 3.2rem }
.top, .heading, .controls, .row { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center }
.top { gap: 1.4rem; margin: 0 0 1.4rem; padding: .8rem 0; border-bottom: 1px solid var(--rule) }
.top .brand { margin-right: auto; color: var(--ink); font: 600 1.1rem Charter, Georgia, serif }
.heading { justify-content: space-between; gap: .5rem 2rem; margin-bottom: 1rem }
.heading h1 { margin: 0 0 .3rem; font-size: 1.8rem } .heading p { margin: 0 }
.tabs { gap: 0 1.5rem; margin: 0 0 1.2rem; border-bottom: 1px solid var(--rule); font-size: .95rem }
.tabs a { margin-bottom: -1px; padding: .45rem 0; border-bottom: 2px solid transparent; color: var(--soft) }
.tabs a:hover { color: var(--ink); text-decoration: none }
.tabs [aria-current] { border-color: var(--info); color: var(--ink); font-weight: 600 }
.columns > * { min-width: 0 }
h3 { margin: 1rem 0 .3rem; font-size: .95rem }
footer { margin-top: 1.5rem }

button, .button, input, select, textarea {
  padding: .4rem .7rem; border: 1px solid color-mix(in srgb, var(--soft) 65%, var(--panel)); border-radius: 6px;
  background: var(--panel); color: inherit; font: inherit; max-width: 100%;
}
button, .button { display: inline-block; padding-inline: 1rem; font-weight: 600; white-space: nowrap; cursor: pointer }
button:hover, .button:hover { border-color: var(--ink); text-decoration: none }
.primary { border-color: var(--info); background: var(--info); color: var(--panel) }
.danger { color: var(--bad) }
td button { padding: .05rem .6rem; font-size: .82rem }
form[aria-busy] button { opacity: .55; cursor: progress }
textarea, .pattern { font: .88rem/1.6 ui-monospace, monospace }
input[type=radio], input[type=checkbox] { accent-color: var(--info); margin: .3rem .6rem 0 0; flex: none }
fieldset { min-width: 0; margin: 0 0 1rem; padding: 0; border: 0 }
legend, .field > label { display: block; margin-bottom: .2rem; padding: 0; font-size: .9rem; font-weight: 600 }
.field { margin-bottom: 1rem } .field > input, .field > textarea { display: block; width: 100% }
.field small { margin-top: .2rem }
.fields { display: grid; gap: 0 1rem; grid-template-columns: repeat(auto-fit, minmax(min(13rem, 100%), 1fr)) }
.choice { display: flex; align-items: start; padding: .2rem 0 }
.row { margin: .5rem 0 1rem } .row input:not([type]), .row input[type=search] { flex: 1 1 12rem }
[aria-invalid] { border-color: var(--bad); box-shadow: 0 0 0 1px var(--bad) }
.fault { margin: .25rem 0 0; color: var(--bad); font-size: .88rem; overflow-wrap: anywhere }
.narrow { max-width: 52rem } .narrow h2, h2:has(+ form) { margin-bottom: .7rem }
.notice {
  margin: 0 0 1rem; padding: .6rem 1rem; border-left: 4px solid var(--tone); border-radius: 4px;
  background: color-mix(in srgb, var(--tone) 10%, var(--panel)); overflow-wrap: anywhere;
}
.notice ul { margin: .3rem 0 0; padding-left: 1.2rem }
.empty { padding: 3rem 1rem; text-align: center }
.nowrap, td .badge { white-space: nowrap }
.number + :not(.number) { padding-left: 1rem }
.links { display: flex; flex-wrap: wrap; gap: .1rem 1.2rem; font-size: .9rem }
pre { margin: 0; color: var(--soft); font: .78rem/1.6 ui-monospace, monospace; white-space: pre-wrap }
pre, li { overflow-wrap: anywhere }
td:first-child > a:not(.url) { white-space: nowrap }
td .url { min-width: 16rem }
summary { cursor: pointer; font-weight: 600 }
@media (max-width: 40rem) {
  body { padding-inline: .8rem } section { padding: 1rem } .tabs { gap: 0 1.1rem }
  .cards { gap: .6rem; grid-template-columns: 1fr 1fr } .card strong { font-size: 1.3rem }
  .card:last-child { grid-column: span 2 } table { font-size: .82rem } .chart text { font-size: 15px }
}
"""

_SCRIPT = """
const INTERVAL = 2000, COUNT_INTERVAL = 200;
const address = new URL(location);
address.searchParams.delete("notice");
if (address.href !== location.href) history.replaceState(null, "", address);
// The answers to these are not live, and may be costly to work out.
for (const question of ["pattern", "url"]) address.searchParams.delete(question);

async function load(url) {
  const response = await fetch(url, {headers: {Accept: "text/html"}});
  if (!response.ok) throw new Error(response.statusText);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

async function awaitCount() {
  const fresh = await load(location).catch(() => null);
  if (!fresh || fresh.getElementById("counting")) return setTimeout(awaitCount, fresh ? COUNT_INTERVAL : INTERVAL);
  document.getElementById("preview").replaceChildren(...fresh.querySelectorAll("#preview > *, .fault"));
}
if (document.getElementById("counting")) awaitCount();

// Swap in the parts marked data-live, but never from under the operator's hands.
async function refresh() {
  const fresh = await load(address);
  const selection = getSelection();
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
    if (!next || next.isEqualNode(part) || isSelected || part.querySelector("[aria-busy], :active")) continue;
    const focused = part.contains(document.activeElement) && document.activeElement;
    const twin = focused && [...next.querySelectorAll(focused.localName)].find(one => one.isEqualNode(focused));
    const scrolls = [...part.querySelectorAll(".table")].map(table => table.scrollLeft);
    part.replaceWith(next);
    next.querySelectorAll(".table").forEach((table, index) => table.scrollLeft = scrolls[index] ?? 0);
    if (twin) twin.focus({preventScroll: true});
  }
}

async function keepFresh() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepFresh, INTERVAL);
}
if (document.querySelector("[data-live]")) setTimeout(keepFresh, INTERVAL);

addEventListener("submit", event => {
  const question = event.submitter?.dataset.confirm;
  if (event.target.ariaBusy || (question && !confirm(question))) event.preventDefault();
  else event.target.ariaBusy = "true";
});
addEventListener("pageshow", () => document.querySelectorAll("form").forEach(form => form.ariaBusy = null));
document.querySelector("[aria-invalid]")?.focus();
"""

_ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="#2a67a8">
<path d="M1 2h14v3H1zM2 6h12v8H2z"/><path d="M6 8h4v1.5H6z" fill="#fff"/></svg>"""

FILES = {
    "console.css": (f"{CSS}{_CSS}", "text/css; charset=utf-8"),
    "console.js": (_SCRIPT, "text/javascript; charset=utf-8"),
    "icon.svg": (_ICON, "image/svg+xml"),
}


def asset_link(name: str) -> str:
    return link("static", name, v=zlib.crc32(FILES[name][0].encode()))


def reply(name: str) -> Reply:
    text, content_type = FILES[name]
    return Reply(text, content_type=content_type, headers={"Cache-Control": "private, max-age=86400"})

"""The style sheet for what :mod:`.markup` and :mod:`.charts` make. It loads nothing."""

from scrapy_archival.reports.markup import Html

CSS = Html("""
:root {
  color-scheme: light dark;
  --page: #f5f4f0; --panel: #fff; --ink: #1d2329; --soft: #5d6670; --rule: #e4e2dc;
  --good: #20775a; --info: #2a67a8; --warn: #9a6408; --bad: #b73b32; --quiet: #6d757e; --other: #7558ad;
}
@media screen and (prefers-color-scheme: dark) {
  :root {
    --page: #14171a; --panel: #1d2126; --ink: #e7e9ec; --soft: #9ba4ae; --rule: #30363d;
    --good: #56bf98; --info: #74aeea; --warn: #e0ad4e; --bad: #f0857c; --quiet: #929ba5; --other: #b39be6;
  }
}
.good { --tone: var(--good) } .info { --tone: var(--info) } .warn { --tone: var(--warn) }
.bad { --tone: var(--bad) } .quiet { --tone: var(--quiet) } .other { --tone: var(--other) }

* { box-sizing: border-box }
body {
  max-width: 70rem; margin: 0 auto; padding: 2.5rem 1.25rem; background: var(--page); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif;
}
h1, h2 { font-family: Charter, Georgia, serif; line-height: 1.2; overflow-wrap: anywhere }
h1 { margin: .2rem 0 .6rem; font-size: 2.1rem }
h2 { margin: 0 0 .35rem; font-size: 1.3rem }
p { margin: 0 0 .75rem }
a { color: var(--info); text-decoration: none }
a:hover { text-decoration: underline }
small, footer, .note { color: var(--soft) }
small { display: block; font-size: .82rem }
footer, .note { font-size: .88rem }
.kicker { margin: 0; color: var(--soft); font-size: .78rem; letter-spacing: .1em; text-transform: uppercase }
nav { display: flex; flex-wrap: wrap; gap: .2rem 1.2rem; margin: 1rem 0 1.4rem; font-size: .9rem }
section, .card { background: var(--panel); border: 1px solid var(--rule); border-radius: 8px }
section { margin-bottom: 1rem; padding: 1.25rem 1.4rem }
section > :last-child { margin-bottom: 0 }

.cards, .columns { display: grid; gap: 1rem }
.cards { grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); margin-bottom: 1rem }
.columns { grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)) }
.card { padding: .85rem 1.1rem }
.card span { color: var(--soft); font-size: .85rem }
.card strong { display: block; font-size: 1.6rem; font-weight: 600; line-height: 1.3 }
.badge {
  display: inline-block; padding: 0 .55rem; border-radius: .7rem; font-size: .82rem; font-weight: 600;
  color: var(--tone); background: color-mix(in srgb, var(--tone) 11%, transparent);
}

.table { margin-bottom: .75rem; overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: .9rem }
th, td { padding: .4rem 1rem .4rem 0; text-align: left; vertical-align: baseline }
th { color: var(--soft); font-size: .8rem; font-weight: 600; white-space: nowrap }
td { border-top: 1px solid var(--rule); overflow-wrap: break-word }
@media screen and (min-width: 50rem) { td .badge { white-space: nowrap } }
td:has(.bar) { width: 28%; min-width: 4rem }
td:has(.badge) + .number ~ td:has(.bar) { width: 55% }
td:has(.bar) + td { padding-left: 1rem }
tr > :last-child { padding-right: 0 }
.number { width: 1%; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.url, .text, code { overflow-wrap: anywhere }
td .url, td .text { display: block; min-width: 10rem }
code { font: .78rem ui-monospace, monospace; color: var(--soft) }

.thumbnail { display: block; width: 10rem; border: 1px solid var(--rule); border-radius: 4px }
tr:has(.thumbnail) td { vertical-align: top }
figure { margin: 0 }
figcaption { margin: .4rem 0; font-size: .9rem; font-weight: 600 }
svg { display: block; width: 100% }
rect { fill: var(--tone) }
.bar { height: .65rem }
.stack { height: 16px; margin-top: .8rem; border-radius: 4px }
.chart line { stroke: var(--rule) }
.chart text { fill: var(--soft); font-size: 11px }
.chart polygon { fill: var(--tone); opacity: .12 }
.chart polyline { fill: none; stroke: var(--tone); stroke-width: 2; stroke-linejoin: round }
.legend { display: flex; flex-wrap: wrap; gap: .2rem 1.3rem; margin: .6rem 0 0; padding: 0; font-size: .88rem }
.legend li { list-style: none }
.legend i {
  display: inline-block; width: .7em; height: .7em; margin-right: .45em; border-radius: 2px; background: var(--tone);
}

@media print {
  body { padding: 0; background: none; print-color-adjust: exact }
  nav { display: none }
  tr, figure, .card { break-inside: avoid }
  h2 { break-after: avoid }
}
""")

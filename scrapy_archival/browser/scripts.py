"""The JavaScript that is run in pages."""

#: Before a page's own scripts. These could not connect anyway, and a page that misses them falls back on HTTP.
PREPARE = """
for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "SharedWorker", "WebTransport"]) delete self[name];
delete Navigator.prototype.serviceWorker;
self.print = () => {};
self[Symbol.for("archive links")] = new Set();
self.open = url => {
    if (url && URL.canParse(url, document.baseURI)) {
        self[Symbol.for("archive links")].add(new URL(url, document.baseURI).href);
    }
    return null;
};
"""

#: Moves the page, and its largest scrolling panes, on by a screenful at a time. Returns whether anything moved.
#: Links are noted on the way, since a long list may keep only the visible rows.
SCROLL = """async steps => {
    const links = self[Symbol.for("archive links")];
    const frame = () => new Promise(done => { requestAnimationFrame(done); setTimeout(done, 100); });
    const panes = [...document.querySelectorAll("body, body *")].filter(element =>
        element.clientHeight > 100 && element.scrollHeight > element.clientHeight + 1
        && /auto|scroll/.test(getComputedStyle(element).overflowY));
    panes.sort((one, other) => other.clientHeight * other.clientWidth - one.clientHeight * one.clientWidth);
    const scrollers = [document.scrollingElement, ...panes.slice(0, 5)].filter(Boolean);
    for (const element of document.querySelectorAll("[loading=lazy]")) element.loading = "eager";
    let taken = 0;
    for (; taken < steps; taken++) {
        for (const link of document.links) links.add(link.href);
        const moved = scrollers.filter(element => {
            const before = element.scrollTop;
            element.scrollBy({top: Math.min(element.clientHeight, innerHeight), behavior: "instant"});
            return element.scrollTop > before;
        });
        if (!moved.length) break;
        await frame();
        await frame();
    }
    return taken;
}"""

TO_TOP = """() => scrollTo({top: 0, behavior: "instant"})"""

#: The address and markup of a frame, with its open shadow trees, and the links that were noted.
READ = """limit => {
    const parts = [document.documentElement?.outerHTML ?? ""];
    const roots = [document];
    for (const root of roots) {
        for (const {shadowRoot} of root.querySelectorAll("*")) {
            if (shadowRoot) { roots.push(shadowRoot); parts.push(shadowRoot.innerHTML); }
        }
    }
    const noted = [...self[Symbol.for("archive links")] ?? []];
    const address = location.protocol.startsWith("http") ? location.href : document.baseURI;
    return [address, parts.join("").slice(0, limit).toWellFormed(), noted.join("\\n").slice(0, limit)];
}"""

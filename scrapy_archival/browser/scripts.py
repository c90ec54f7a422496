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
for (const [owner, name, watches] of [
    [EventTarget.prototype, "addEventListener", type => /scroll|wheel/.test(type)],
    [IntersectionObserver.prototype, "observe", element => element !== document.documentElement],
]) {
    const mark = Symbol.for("archive scrolling is watched"), {apply} = Reflect;
    owner[name] = new Proxy(owner[name], {apply(method, target, values) {
        if (watches(values[0])) globalThis[mark] = true;
        return apply(method, target, values);
    }});
}
"""

#: A page that tries to leave while it loads is held back, and then has no load event.
#: Returns false, at once, for a sandbox without scripts, where no timer would ever fire.
LOAD = """async () => {
    if (matchMedia("(scripting: none)").matches) return false;
    while (document.readyState !== "complete") await new Promise(done => setTimeout(done, 10));
    return true;
}"""

#: Scrolls the page and its largest panes by a screenful a frame, as far and as often as they grow, until nothing has
#: moved or loaded for a while. That is counted in the page's own ticks, so a busy machine is not taken for silence.
#: Drawing each screenful is costly, so a page that has no way to notice them goes to its end in one step.
#: Links are noted on the way, since a long list may keep only the visible rows. Returns the screenfuls taken.
LINGER = """async ({screenfuls, seconds, quiet}) => {
    const TICK = 0.02, links = self[Symbol.for("archive links")], loaded = new Set();
    // Not an animation frame: the page's observers must hear of each step by itself, as many read only the first entry.
    const frame = () => new Promise(done => {
        const observer = new IntersectionObserver(() => done(observer.disconnect()));
        if (document.documentElement) observer.observe(document.documentElement);
        setTimeout(done, 2000);
    });
    let taken = 0, scrollers = [], hasChanged = true, hasDeferredParts = false;
    const changes = new MutationObserver(() => hasChanged = true);
    changes.observe(document, {childList: true, subtree: true});
    const loads = new PerformanceObserver(list => {
        const before = loaded.size;
        for (const {name} of list.getEntries()) loaded.add(name);
        if (loaded.size > before) [seconds, hasChanged] = [quiet, true];
    });
    loads.observe({type: "resource"});

    const lookAround = () => {
        const elements = [...document.querySelectorAll("body, body *")];
        hasDeferredParts = self.length || elements.some(element =>
            element.checkVisibility() && !element.checkVisibility({contentVisibilityAuto: true}));
        const panes = elements.filter(element =>
            element.clientHeight > 100 && element.scrollHeight > element.clientHeight + 1
            && /auto|scroll/.test(getComputedStyle(element).overflowY));
        panes.sort((one, other) => other.clientHeight * other.clientWidth - one.clientHeight * one.clientWidth);
        scrollers = [document.scrollingElement, ...panes.slice(0, 5)].filter(Boolean);
        for (const element of document.querySelectorAll("[loading=lazy]")) element.loading = "eager";
        for (const link of document.links) links.add(link.href);
        hasChanged = false;
    };
    const moveOn = element => {
        const before = element.scrollTop;
        const isWatched = self[Symbol.for("archive scrolling is watched")] || hasDeferredParts
            || [self, document, element].some(target => target.onscroll);
        const top = isWatched ? Math.min(element.clientHeight, innerHeight) : element.scrollHeight;
        element.scrollBy({top, behavior: "instant"});
        return element.scrollTop > before;
    };
    while (seconds > 0) {
        if (hasChanged && screenfuls) {
            await frame();
            lookAround();
        }
        if (taken < screenfuls && scrollers.filter(moveOn).length) {
            taken++;
            seconds = quiet;
            await frame();
        } else {
            const began = performance.now();
            await new Promise(done => setTimeout(done, 1000 * TICK));
            seconds -= Math.min(Math.max((performance.now() - began) / 1000, TICK), 2 * TICK);
        }
    }
    changes.disconnect();
    loads.disconnect();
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

"""One Chromium, cut off from the network, and its tabs."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from typing import Self

from playwright.async_api import Browser, Error, Playwright, async_playwright

from scrapy_archival.browser import scripts
from scrapy_archival.browser.exchange import Supply
from scrapy_archival.browser.visit import Plan, Sight, Tab, Visit
from scrapy_archival.errors import ArchiveError

# This list replaces Playwright's. Each window's address bar would be a page in a process of its own, and each
# navigation would build its frame anew. The rest change a page's address, or call home.
_FEATURES_OFF = """WebUIOmniboxPopup WebUIOmniboxAimPopup WebUIOmniboxFullPopup InitialWebUI RenderDocument PaintHolding
    HttpsUpgrades HttpsFirstBalancedModeAutoEnable AvoidCorsURLLoaderRestartOnRedirect DestroyProfileOnBrowserClose
    AvoidUnnecessaryBeforeUnloadCheckSync AimEnabled LensOverlay MediaRouter NetworkTimeServiceQuerying
    OptimizationHints PreconnectToSearch Translate"""
_FLAGS = (
    f"--disable-features={','.join(_FEATURES_OFF.split())}",
    # Whatever is not intercepted goes to a proxy whose name, like every other, does not resolve.
    "--proxy-server=http://closed.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    # A page's frames stay in its process, where its tab intercepts their requests.
    "--disable-site-isolation-trials",
)
_VISITS_A_TAB = 100
_PATIENCE = 10.0


class Chromium:
    """The caller bounds the visits under way. If this process dies, Chromium's pipe closes and it ends too."""

    _playwright: Playwright
    _browser: Browser

    def __init__(self, path: str, user_agent: str = "", *, reuses_tabs: bool = True) -> None:
        self._path = path
        self._user_agent = user_agent
        self._reuses_tabs = reuses_tabs
        self._idle: list[Tab] = []
        self._launching = asyncio.Lock()

    async def __aenter__(self) -> Self:
        async with self._launching:
            self._playwright = await async_playwright().start()
            try:
                await self._launch()
            except BaseException:
                await self._playwright.stop()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._playwright.stop()

    async def visit(self, url: str, supply: Supply, plan: Plan) -> Sight:
        """A page that takes the whole browser down takes others with it, so each gets a second try."""
        sight = Sight()
        for _ in range(2):
            async with self._launching:
                if not self._browser.is_connected():
                    await self._launch()
            browser = self._browser
            try:
                sight = await self._visit_once(url, supply, plan)
            except Error as error:
                sight = Sight(trouble=f"failed: {error.message.splitlines()[0]}")
            if browser.is_connected() or not sight.trouble:
                break
        return sight

    async def _visit_once(self, url: str, supply: Supply, plan: Plan) -> Sight:
        tab = self._idle.pop() if self._idle else await self._open_tab()
        sight = await Visit(tab, url, supply, plan).run()
        with suppress(Error, TimeoutError):
            if self._reuses_tabs and not sight.trouble and tab.visits < _VISITS_A_TAB:
                async with asyncio.timeout(_PATIENCE):
                    await tab.page.goto("about:blank", wait_until="commit")
                self._idle.append(tab)
                return sight
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await tab.page.context.close()
        return sight

    async def _open_tab(self) -> Tab:
        context = await self._browser.new_context(
            user_agent=self._user_agent or None, viewport={"width": 1280, "height": 960}, accept_downloads=False
        )
        context.set_default_timeout(0)
        await context.add_init_script(scripts.PREPARE)
        return await Tab.of(await context.new_page())

    async def _launch(self) -> None:
        self._idle.clear()
        try:
            self._browser = await self._playwright.chromium.launch(
                executable_path=self._path,
                args=_FLAGS,
                chromium_sandbox=os.geteuid() != 0,  # It will not start as root with one.
                handle_sigint=False,
                handle_sigterm=False,
            )
        except Error as error:
            is_sandbox = "sandbox" in error.message.lower().replace("--no-sandbox", "")
            cure = "Allow it user namespaces for its sandbox" if is_sandbox else "Check ARCHIVE_BROWSER_PATH"
            raise ArchiveError(f"{self._path} does not start ({error.message.splitlines()[0]}). {cure}.") from None

"""``whois://server/query``, and ``whois:query``, which starts at IANA and follows referrals."""

from __future__ import annotations

import re
from contextlib import closing
from urllib.parse import unquote_to_bytes

from scrapy_archival.fetch.download import Dial, Download
from scrapy_archival.fetch.faults import Fault, FetchError
from scrapy_archival.fetch.order import Route, Site, split_url
from scrapy_archival.fetch.request_head import command_line
from scrapy_archival.formats.http import BodyReader
from scrapy_archival.model import Status

ROOT_SERVER = "whois.iana.org"
_MAX_SERVERS = 4
_SEARCHED = 64 * 1024
_REFERRAL = re.compile(
    rb"^[ \t]*+(?:refer|whois|(?:registrar )?whois server|referralserver):[ \t]*+"
    rb"(?:whois://)?([a-z0-9.-]++(?::[0-9]{1,5})?)/?[ \t\r]*+$",
    re.IGNORECASE | re.MULTILINE,
)


async def fetch_whois(download: Download, dial: Dial) -> None:
    """The body is each server's reply in turn; the annotations name the servers."""
    url = download.order.url
    follows = not url.partition(":")[2].startswith("//")
    site, target = split_url(f"whois://{ROOT_SERVER}/{url.partition(':')[2]}" if follows else url)
    query = command_line(unquote_to_bytes(target[1:]))
    asked = [site]
    while True:
        referral = _referral(await _ask(download, dial, asked[-1], query))
        if not follows or not referral or referral in asked or len(asked) == _MAX_SERVERS:
            break
        asked.append(referral)
    if not download.reader:
        raise FetchError(Fault.LOST, "the server closed the connection without an answer")


async def _ask(download: Download, dial: Dial, site: Site, query: bytes) -> bytes:
    order, capture = download.order, download.capture
    opening = b""
    with closing(await dial(download, Route(site.host, site.port, None, order.proxy, order.bind))) as connection:
        download.connected(connection)
        capture.request = query
        capture.annotations.append(f"whoisServer:{site.authority}")
        connection.write(query)
        while data := await download.read(connection):
            if not download.reader:
                capture.status, capture.headers = Status.WHOIS_ANSWERED, {"content-type": ["text/plain"]}
                download.begin_body(BodyReader(limit=order.max_size))
            download.accept(data)
            opening += data[: _SEARCHED - len(opening)]
    return opening


def _referral(reply: bytes) -> Site | None:
    match = _REFERRAL.search(reply)
    try:
        return split_url(f"whois://{match[1].decode()}/")[0] if match else None
    except FetchError:
        return None

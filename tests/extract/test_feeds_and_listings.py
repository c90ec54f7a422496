import gzip

import pytest

from scrapy_archival.extract import LinkFinder
from tests.extract.captures import SITE, capture, examined, links

SITEMAP = f"""

<?xml version="1.0"?><!-- made by a plug-in -->
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
<url><loc>
  {SITE}/a?x=1&amp;y=2&z=3
</loc><lastmod>2020-01-01</lastmod><image:image><image:loc>{SITE}/i.png</image:loc></image:image></url>
<url><loc><![CDATA[{SITE}/b]]></loc><xhtml:link rel="alternate" href="{SITE}/fr/b"/></url>
</urlset>"""


@pytest.mark.parametrize("content_type", ["application/xml", "text/html", "application/gzip", ""])
@pytest.mark.parametrize(
    ("body", "coding"),
    [
        (SITEMAP, ""),
        (SITEMAP.encode("utf-16"), ""),
        (gzip.compress(SITEMAP.encode(), mtime=0), ""),
        (gzip.compress(gzip.compress(SITEMAP.encode(), mtime=0), mtime=0), "gzip"),
    ],
    ids=["plain", "utf-16", "gzip", "gzip twice"],
)
def test_a_sitemap_is_known_by_its_content(body, coding, content_type):
    found = links(body, content_type, headers={"content-encoding": coding})
    assert found == ["E /i.png", "M /a?x=1&y=2&z=3", "M /b", "M /fr/b"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"\ufeff{SITE}/a\r\n\r\n {SITE}/b \r\nnotes", ["M /a", "M /b"]),
        (f"<s:sitemapindex><s:sitemap><s:loc>{SITE}/map?page=2</s:loc>", ["M /map?page=2"]),
        ("", []),
        ("<urlset/>", []),
    ],
)
def test_other_sitemaps(body, expected):
    assert links(body, "text/plain") == expected


@pytest.mark.parametrize(("seed", "hops"), [("/", "EE"), ("/Docs/a.html?from=/x/", "EM")])
def test_a_sitemaps_media_are_embeds_only_of_pages_under_the_seed(seed, hops):
    entry = "<url><loc>{}</loc><image:image><image:loc>http://cdn.org/{}</image:loc></image:image></url>"
    sitemap = capture(f"<urlset>{entry.format(f'{SITE}/docs/b/c', 1)}{entry.format(f'{SITE}/shop/', 2)}", "text/xml")
    sitemap.candidate.seed = SITE + seed
    LinkFinder().find(sitemap)
    assert "".join(link.hop for link in sitemap.links if "cdn" in link.url) == hops


def test_what_an_xsl_sheet_loads_is_embedded():
    sheet = '<xsl:stylesheet><xsl:import href="a.xsl"/><link rel="stylesheet" href="b.css"/></xsl:stylesheet>'
    assert links(sheet, "text/xsl") == ["E a.xsl", "E b.css"]


def test_an_external_entity_is_not_loaded(tmp_path):
    (tmp_path / "file").write_text("private")
    body = f'<!DOCTYPE u [<!ENTITY e SYSTEM "file://{tmp_path}/file">]><urlset><loc>/a&e;</loc></urlset>'
    assert links(body, "text/xml") == ["M /a&e;"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            """<rss xmlns:dc="http://o.org/ns"><channel><link>/</link><image><url>/logo.png</url></image><item>
            <guid isPermaLink="false">http://o.org/?p=1</guid><enclosure url="a.mp3" type="audio/mpeg"/>
            <description>&lt;img src="b?x&amp;amp;y"&gt;</description>
            <content:encoded><![CDATA[<a href="c">]]></content:encoded></item></channel></rss>""",
            ["E /logo.png", "E a.mp3", "E b?x&y", "L /", "L c"],
        ),
        (
            """<?xml-stylesheet href="s.xsl"?><feed xml:base="/blog/"><id>http://o.org/id</id>
            <entry xml:base="2020/"><link href="a"/><link rel="enclosure" href="b"/></entry><icon>i</icon></feed>""",
            ["E /blog/2020/b", "E /blog/i", "E s.xsl", "L /blog/2020/a"],
        ),
        (
            '<show><slide file="a.jpg" size="1.5">At http://o.org/b, today</slide><!-- http://o.org/no --></show>',
            ["X a.jpg", "X http://o.org/b"],
        ),
    ],
    ids=["rss", "atom", "other"],
)
def test_feeds_and_other_xml(body, expected):
    assert links(body, "application/xml") == expected


def test_robots_txt_names_sitemaps():
    body = (
        b"\xef\xbb\xbfSitemap: /map.xml # \xe4\rUser-agent: *\nDisallow: /no\n  SITEMAP : http://o.org/m\n#Sitemap: /no"
    )
    expected = ["M /map.xml", "M http://o.org/m"]
    assert links(body, "text/plain", url=f"{SITE}/robots.txt") == expected
    assert links(body, "text/html", hops="LPR") == expected
    assert links(body, "text/plain") == []


def test_ftp_listings():
    listing = (
        b"total 8\r\n"
        b"drwxr-xr-x   2 ftp ftp  4096 Jan  5 10:00 .\r\n"
        b"drwxr-xr-x   2 ftp ftp  4096 Jan  5  2020 old files\r\n"
        b"-rw-r--r--+  1 ftp    12 Mar 15 09:30 a:50%#?\xe9;.txt\r\n"
        b"lrwxrwxrwx   1 0   0       3 2020-01-05 10:00 latest -> v2\r\n"
        b"01-05-20  10:00AM       <DIR>          dos dir\r\n"
        b"01-05-2020  22:00               1,234 1 b.zip\r\n"
    )
    found = examined(listing, "text/x-ftp-listing", url="ftp://example.org/", status=226).links
    names = [link.url.removeprefix("ftp://example.org/") for link in found]
    assert names == ["old%20files/", "a%3A50%25%23%3F%E9%3B.txt", "latest", "dos%20dir/", "1%20b.zip"]


def test_hls_playlists():
    master = '#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,URI="en.m3u8"\n#EXT-X-STREAM-INF:BANDWIDTH=1\n\nlow.m3u8\n'
    media = '#EXTM3U\r\n#EXT-X-KEY:METHOD=AES-128,URI="key"\r\n#EXT-X-MAP:URI="init"\r\n#EXTINF:9,\r\n1.ts\r\n# no'
    assert links(master, "text/plain") == ["R en.m3u8", "R low.m3u8"]
    assert links(media, "application/vnd.apple.mpegurl") == ["E 1.ts", "E init", "E key"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '<SegmentTemplate initialization="$RepresentationID$" media="$Bandwidth$-$Number%02d$" duration="40" '
            'timescale="10" startNumber="0"/><Representation id="hd" bandwidth="9"/>',
            ["9-00", "9-01", "9-02", "hd"],
        ),
        (
            '<Representation><SegmentTemplate media="t$Time$"><SegmentTimeline><S t="1" d="2" r="1"/><S d="3" r="-1"/>'
            "</SegmentTimeline></SegmentTemplate></Representation>",
            ["t1", "t3", "t5", "t8"],
        ),
        (
            '<Representation><BaseURL>x/</BaseURL><SegmentList><Initialization sourceURL="i"/><SegmentURL media="1"/>'
            "</SegmentList></Representation><Representation><BaseURL>whole.mp4</BaseURL></Representation>",
            ["whole.mp4", "x/1", "x/i"],
        ),
    ],
    ids=["numbers", "timeline", "list"],
)
def test_dash_manifests(content, expected):
    manifest = f"""<?xml version="1.0"?><MPD xmlns="urn:mpeg:dash:schema:mpd:2011" mediaPresentationDuration="PT9.5S">
        <BaseURL>/v/</BaseURL><Period><AdaptationSet>{content}</AdaptationSet></Period></MPD>"""
    assert links(manifest, "application/dash+xml") == [f"E /v/{name}" for name in expected]

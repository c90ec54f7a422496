import lzma
import struct
import sys
import zlib
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from pypdf import PdfWriter
from pypdf.annotations import Link

from scrapy_archival.extract import pdf
from tests.extract.captures import examined, links


def pdf_file(password=None):
    writer = PdfWriter()
    for number, url in enumerate(["http://o.org/a(1)", "b.pdf"]):
        writer.add_blank_page(99, 99)
        writer.add_annotation(number, Link(rect=(0, 0, 9, 9), url=url))
    writer.add_outline_item(title="Start", page_number=0)
    if password is not None:
        writer.encrypt(password, "owner")
    writer.write(file := BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("password", [None, ""])
def test_pdf_annotations(password):
    assert links(pdf_file(password), "application/octet-stream") == ["L b.pdf", "L http://o.org/a(1)"]


def test_pdf_without_the_extra_is_annotated(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    assert examined(pdf_file(), "application/pdf").annotations == ["needsExtra:documents"]


def test_pdf_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(pdf, "MAX_CPU_SECONDS", 0)
    assert examined(pdf_file(), "application/pdf").annotations == ["extractLimit:time"]


def package(parts):
    with ZipFile(file := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return file.getvalue()


def test_office_open_xml():
    parts = {
        "[Content_Types].xml": "",
        "word/_rels/document.xml.rels": '<Relationships><Relationship Type="x/styles" Target="styles.xml"/>'
        '<Relationship Type="x/hyperlink" Target="/a?x&amp;y" TargetMode="External"/>'
        '<Relationship Type="x/image" Target="b.png" TargetMode="External"/></Relationships>',
        "word/document.xml": '<w:instrText> HYPERLINK "/c" </w:instrText>',
    }
    assert links(package(parts), "application/zip") == ["E b.png", "L /a?x&y", "L /c"]


def test_opendocument():
    content = '<text:a xlink:href="http://o.org/"><text:a xlink:href="../a"><draw:image xlink:href="Pictures/no.png">'
    found = links(package({"content.xml": content}), "application/vnd.oasis.opendocument.text")
    assert found == ["L a", "L http://o.org/"]


def test_binary_office():
    body = b'\xd0\xcf\x11\xe0\0\x13 HYPERLINK "/a" \x14\0' + "http://o.org/b\0".encode("utf-16-le")
    assert links(body, "application/msword") == ["L /a", "L http://o.org/b"]


def test_a_zip_bomb_meets_the_size_limit():
    page = examined(package({f"_rels/{n}.rels": bytes(20 << 20) for n in range(2)}), "")
    assert page.annotations == ["extractLimit:32MiB"]


def swf_file(signature):
    def tag(code, body):
        return struct.pack("<HI", code << 6 | 63, len(body)) + body

    def action(code, body):
        return struct.pack("<BH", code, len(body)) + body

    strings = [b"flash.display", b"/a/path/whose/length/is/a/letter/" + b"x" * 40 + b".xml", b"http://adobe.com/AS3"]
    pool = b"\x10\0\x2e\0" + b"\x02\x81\x01\0\x02" + bytes(8) + b"\x04" + b"".join(bytes([len(s)]) + s for s in strings)
    movie = bytes(5) + tag(12, action(0x83, b"next\0_self\0") + action(0x88, b"\2\0_root.x\0a.flv\0"))
    movie += tag(21, b"\0picture.jpg\0") + tag(57, b"lib.swf\0\0\0") + tag(82, b"\0\0\0\0name\0" + pool) + bytes(2)
    header = signature + b"WS\x0d" + struct.pack("<I", len(movie) + 8)
    if signature == b"Z":
        packed = lzma.compress(movie, lzma.FORMAT_ALONE, preset=0)
        return header + struct.pack("<I", len(packed) - 13) + packed[:5] + packed[13:]
    return header + (zlib.compress(movie) if signature == b"C" else movie)


@pytest.mark.parametrize("signature", [b"F", b"C", b"Z"])
def test_flash(signature):
    long_path = f"/a/path/whose/length/is/a/letter/{'x' * 40}.xml"
    assert links(swf_file(signature), "") == ["E lib.swf", "L next", f"X {long_path}", "X a.flv"]

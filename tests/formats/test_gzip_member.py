import random
import zlib

import pytest

from scrapy_archival.formats.gzip_member import WHOLE_SIZE, member_pieces
from scrapy_archival.model import CHUNK_SIZE
from tests.formats.captures import spooled

NOISE = random.Random(1).randbytes(CHUNK_SIZE)
TEXT = (b"<p>Some words.</p>\n" * CHUNK_SIZE)[:CHUNK_SIZE]


@pytest.mark.parametrize(
    ("chunks", "most"),
    [
        ([], 100),
        ([TEXT], 10_000),
        ([NOISE[:65535]], 65535 + 100),
        ([NOISE[:65536]], 65536 + 100),
        ([bytes(range(256)) * 4001], 20_000),
        ([TEXT[:400_000], NOISE[:20_000], TEXT[:400_000]], 30_000),
        ([NOISE] * 5, 5 * CHUNK_SIZE + 1000),
        ([TEXT, NOISE, TEXT, TEXT, NOISE, b"end"], 2.1 * CHUNK_SIZE),
    ],
)
def test_any_data_is_one_member_and_only_what_will_not_shrink_is_stored(chunks, most):
    with spooled(chunks) as body:
        pieces = list(member_pieces(b"head " * 200, body, b"\r\n\r\n"))

    stream = zlib.decompressobj(31)
    assert stream.decompress(b"".join(pieces)) == b"".join([b"head " * 200, *chunks, b"\r\n\r\n"])
    assert (stream.eof, stream.unused_data) == (True, b"")
    assert sum(map(len, pieces)) <= most
    assert (len(pieces) == 1) == (body.size <= WHOLE_SIZE)

import random

import pytest

from scrapy_archival.spool import MEMORY_LIMIT, Spool


@pytest.mark.parametrize(("size", "on_disk"), [(0, False), (MEMORY_LIMIT, False), (MEMORY_LIMIT + 1, True)])
def test_bytes_go_to_a_nameless_file_past_the_limit(tmp_path, size, on_disk):
    data = random.Random(size).randbytes(size)
    spool = Spool(tmp_path)
    for start in range(0, size, 100):
        spool.write(data[start : start + 100])

    body = spool.finish()

    assert (b"".join(body.chunks()), body.size, body.file is not None) == (data, size, on_disk)
    assert list(tmp_path.iterdir()) == []
    body.close()

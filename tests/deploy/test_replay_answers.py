import random

from scrapy_archival.middlewares.replay_answers import Recording
from tests.tools.archives import exchange, save


def test_each_request_gets_its_own_answers_in_turn_whatever_was_asked_before(tmp_path):
    """All these URLs have one index key."""
    chance = random.Random(1)
    urls = [f"{site}/{path}" for site in ("http://a.org", "https://www.a.org") for path in ("p", "P", "p/", "p?", "P/")]
    asked = [(url, *chance.choice([("GET", b""), ("POST", b"a=1"), ("POST", b"a=2")])) for url in urls * 6]
    chance.shuffle(asked)
    exchanges = [exchange(url, b"%d" % number, method, body) for number, (url, method, body) in enumerate(asked)]
    save(tmp_path / "a.warc.gz", [record for records in exchanges for record in records])
    recording = Recording(tmp_path / "a.warc.gz")

    for number, (url, method, body) in enumerate(asked):
        request = f"{method} / HTTP/1.1\r\nContent-Type: application/x-www-form-urlencoded\r\n\r\n".encode() + body
        assert recording.answer(url.replace("a.org", "b.org"), request) is None
        assert recording.answer(url, request).payload.data == b"%d" % number

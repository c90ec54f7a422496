from tests.control.steer import control
from tests.job.offline import crawl


def test_a_host_stands_for_its_domains_queue_only_if_hosts_share_one(tmp_path):
    for way in "host", "domain":
        crawl(tmp_path / way, {}, "http://example.org/", ARCHIVE_QUEUE_BY=way)
    assert control(tmp_path / "domain", "queue", "blog.example.org")["queue"] == "example.org"
    assert "There is no queue" in control(tmp_path / "host", "queue", "blog.example.org", status=1)

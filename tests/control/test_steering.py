import gzip
import stat

from scrapy_archival.control.locating import straight_to, through_the_node
from scrapy_archival.job.explain import explain
from tests.control.steer import control, look, wait_until
from tests.support.crawl import Job
from tests.support.programs import run, wait_for
from tests.support.redis import Redis
from tests.support.web import links

HOUR = 3600


def site(traps):
    def route(hit):
        if hit.target == "/":
            return links(*(f"/trap/{n}" for n in range(traps)), "/kept", "/last")
        return links("/trap/late") if hit.target != "/robots.txt" else None

    return route


def test_changes_are_carried_out_logged_and_kept_across_a_crash(job, serve):
    web = serve(site(2500), hosts=3)
    first, second = (f"127.0.0.{host}:{web.port}" for host in (1, 2))
    seeds, folder = f"{web.url()},{web.url(host=2)}", job.folder
    with job.running(seeds, ARCHIVE_START_PAUSED=1, ARCHIVE_QUEUE_BUDGET=1, exclude="favicon"):
        wait_until(folder, state="PAUSED")
        assert stat.S_IMODE((folder / "state/control").stat().st_mode) == 0o700
        assert "is not a regular expression" in control(folder, "exclude", "(", status=1)
        assert "give a number" in control(folder, "site", first, "delay=soon", status=1)
        assert "delay, delay_factor" in control(folder, "site", first, "login=me", status=1)
        assert f"Did you mean {first}" in control(folder, "retire", "127.0.0.1", status=1)
        # The third host waits for an hour, and so keeps the crawl going while the others are retired.
        control(folder, "site", web.url(host=3), f"delay={HOUR}")
        added = control(folder, "add-seeds", web.url("/last", host=3), "http://")
        assert (added["seeds"], len(added["left_out"])) == (1, 1)
        assert web.hits == []

        assert control(folder, "unpause")["state"] == "RUNNING"
        wait_until(folder, queued=2 * 2502 + 1)
        wait_for(lambda: control(folder, "queue", first)["state"] == "retired")
        assert "Raise that limit" in control(folder, "revive", first, status=1)
        assert control(folder, "queue", first, "--limit", 2)["urls"] == [web.url("/trap/0"), web.url("/trap/1")]
        assert control(folder, "exclude", "/trap/", "--dry-run")["queued"] == 5000
        assert look(folder)["exclusions"] == []
        assert control(folder, "exclude", "/trap/")["queued"] == 5000
        wait_until(folder, queued=5, disregarded=5000)

        assert control(folder, "retire", web.url(host=2))["state"] == "retired"
        assert control(folder, "pause")["state"] == "PAUSED"
        control(folder, "site", first, "budget=0")
        control(folder, "site", second, "budget=0")
        assert control(folder, "checkpoint", "before-lunch") == {"checkpoint": "before-lunch"}
        assert not list(job.launch.glob("warcs/*.open"))

    assert control(folder, "status")["ending"] == "Interrupted"
    assert "is not running" in control(folder, "pause", status=1)
    with job.running(seeds, ARCHIVE_QUEUE_BUDGET=1, exclude="favicon") as process:
        wait_until(folder, state="RUNNING", queued=3)
        assert web.targets(2) == ["/robots.txt", "/"]
        states = {queue["queue"]: queue["state"] for queue in control(folder, "queues")["queues"]}
        assert states == {first: "empty", second: "retired", f"127.0.0.3:{web.port}": "snoozed"}
        control(folder, "revive", second)
        wait_until(folder, queued=1)
        control(folder, "site", web.url(host=3), "delay=0")
        assert process.wait(30) == 0

    assert web.targets(1) == web.targets(2) == ["/robots.txt", "/", "/kept", "/last"]
    assert web.targets(3) == ["/robots.txt", "/last"]
    assert job.statuses()[web.url("/trap/2499")] == -5001
    assert [line.split(" ", 1)[1] for line in (job.launch / "logs/control.log").read_text().splitlines()] == [
        f"site {web.url(host=3)} delay=3600",
        "added 1 seed",
        "unpause",
        "exclude /trap/",
        f"retire {second}",
        "pause",
        f"site {first} budget=0",
        f"site {second} budget=0",
        "checkpoint before-lunch",
        "unpause by resuming the job",
        f"revive {second}",
        f"site {web.url(host=3)} delay=0",
    ]
    assert "FINISHED" in run("scrapy-archival", "control", folder, "status").stdout


def test_an_exclusion_empties_a_snoozed_queue_and_terminate_closes_the_files(job, serve):
    web = serve({"/": "home"})
    seeds = ",".join(web.url(f"/{name}") for name in ("", "a", "b"))
    with job.running(seeds, DOWNLOAD_DELAY=HOUR) as process:
        wait_until(job.folder, archived=1, queued=3)
        control(job.folder, "exclude", "/[ab]$")
        wait_until(job.folder, queued=1, disregarded=2)
        status = control(job.folder, "terminate")
        assert (status["state"], status["ending"]) == ("STOPPED", "Stopped (terminated)")
        assert job.stored() == [web.url("/robots.txt")]
        assert process.wait(30) == 0


def test_the_action_directory(job, serve):
    web = serve(lambda hit: links("done", "included", "no/a") if hit.target == "/in/" else "page", hosts=2)
    files = {
        "0.include": f"\ufeff{web.url('/in/included')}\r\n\r\n",
        "1.recover.gz": f"Fs {web.url('/in/done')}\nF+ {web.url('/in/done')} L\nF+ {web.url('/recovered')} L\n",
        "2.schedule": f"{web.url('/bare')}\nF+ {web.url('/tagged')} LE {web.url()}\n{web.url('/in/included')}\n",
        "3.s.schedule": f"{web.url('/outside')}\n{web.url('/in/inside')}\n",
        "4.force": f"{web.url('/bare')}\n",
        "5.seeds": f"# more\n{web.url('/new/', host=2)}\n-{web.url('/in/no/')}\n",
        "6.force": "nothing\n",
        "7.groovy": "println 1",
    }
    action = job.folder / "action"
    with job.running(web.url("/in/"), ARCHIVE_START_PAUSED=1, exclude="favicon") as process:
        wait_until(job.folder, state="PAUSED")
        for name, text in files.items():
            (action / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        wait_for(lambda: [path.name for path in action.iterdir()] == ["7.groovy"])
        control(job.folder, "unpause")
        assert process.wait(30) == 0
    assert sorted(web.targets(1)) == ["/bare", "/bare", "/in/", "/in/inside", "/recovered", "/robots.txt", "/tagged"]
    assert web.targets(2) == ["/robots.txt", "/new/"]
    done = sorted(path.name[18:] for path in (job.launch / "actions-done").iterdir())
    assert done == [*list(files)[:-1], "6.force.exception"]
    assert "'7.groovy' is left alone" in job.output


def test_orders_given_to_one_node_reach_the_other(tmp_path, serve):
    web = serve({}, hosts=4)
    seeds = ",".join(web.url(path, host) for host in range(1, 5) for path in ("/kept", "/trap"))
    one, other = Job(tmp_path / "one"), Job(tmp_path / "other")
    with Redis(tmp_path / "redis") as redis:
        options = {"ARCHIVE_FRONTIER_URL": redis.url, "ARCHIVE_NAME": "shared", "DOWNLOAD_DELAY": HOUR}
        with one.running(seeds, **options) as first, other.running(seeds, **options) as second:
            wait_for(lambda: len(web.hits) == 4)
            for node in one, other:
                wait_until(node.folder, state="RUNNING")
            control(one.folder, "pause")
            wait_until(other.folder, state="PAUSED")
            assert "A node takes no checkpoint" in control(one.folder, "checkpoint", status=1)
            assert "waits in the queue" in explain(other.folder, web.url("/kept", 2), through_the_node).reason
            assert control(other.folder, "queue", web.url())["urls"] == [web.url("/kept"), web.url("/trap")]
            assert control(other.folder, "exclude", "/trap")["queued"] == 4
            wait_until(one.folder, queued=4, exclusions=["/trap"])
            control(other.folder, "terminate")
            assert (first.wait(30), second.wait(30)) == (0, 0)

        def verdicts(url, locate):
            return sorted(explain(node.folder, url, locate).verdict for node in (one, other))

        in_redis = straight_to(redis.url)
        assert verdicts(web.url("/kept"), in_redis) == ["queued", "queued"]
        assert verdicts(web.url("/trap"), in_redis) == ["elsewhere", "refused"]
        assert verdicts(web.url("/robots.txt"), in_redis) == ["archived", "elsewhere"]
        assert "no node has queued it" in explain(one.folder, web.url("/never"), in_redis).reason
        blind = run("scrapy-archival", "explain", one.folder, web.url("/kept")).stdout
        assert "Not archived by this node (unknown): this node has not met it, but another may have" in blind
    assert sorted((one.statuses() | other.statuses()).values()).count(-5001) == 4

import os
import signal
import time

import pytest


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_crawl_that_waits_for_more_seeds_can_be_stopped(job, serve, tmp_path, number):
    web, pipe = serve({"/": "hello"}), tmp_path / "pipe"
    os.mkfifo(pipe)

    with job.running(pipe, ARCHIVE_NAME="piped") as process, pipe.open("w") as writer:
        print(web.url(), file=writer, flush=True)
        while "Archiving into" not in job.output_so_far():
            assert process.poll() is None, job.output_so_far()
            time.sleep(0.05)
        time.sleep(1)  # For it to reach its next read
        process.send_signal(number)
        process.wait(20)

    assert "Traceback" not in job.output
    assert web.url() in job.run(web.url(), ARCHIVE_NAME="piped").stored()

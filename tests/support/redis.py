"""A real redis-server on a free loopback port."""

import socket
import subprocess

import redis

from tests.support.programs import need, wait_for


class Redis:
    """`with Redis(folder) as server:` runs one that keeps its data in *folder*. *options* go to redis-server."""

    def __init__(self, folder, *options, password=""):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{port}/0"
        self.client = redis.Redis.from_url(self.url, decode_responses=True, retry=None)
        self._command = [need("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--dir", str(folder)]
        self._command += ["--save", "", "--appendonly", "yes", "--requirepass", password, *options]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        wait_for(self._answers)

    def kill(self):
        self.client.close()
        self._process.kill()
        self._process.wait()

    def _answers(self):
        assert self._process.poll() is None
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False

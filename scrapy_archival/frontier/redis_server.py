"""The Redis server that ARCHIVE_FRONTIER_URL names, and one job's place in it."""

from __future__ import annotations

import contextlib
import itertools
import logging
import secrets
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from scrapy_archival.errors import ArchiveError
from scrapy_archival.frontier.redis_scripts import CHOOSE_LAUNCH

logger = logging.getLogger(__name__)

_LEASE = 15.0
_LEASE_RANGE = (3.0, 3600.0)  # Commits, which renew it, come once a second.
_PATIENCE = 5.0
_PATIENCE_OF_CRAWLING = 1.0
_KEYS_AT_ONCE = 1000


class RedisServer:
    """No message of this class holds more of the URL than its host and port, as the rest may have a password."""

    def __init__(self, url: str, job_name: str) -> None:
        try:
            parts = urlsplit(url)
            options = dict(parse_qsl(parts.query))
            self.lease = float(options.pop("lease", _LEASE))
            url = url.partition("?")[0] + (f"?{urlencode(options)}" if options else "")
            # An unescaped / ? or # in a password would have a part of it taken for the host.
            if "@" in parts.path + parts.query + parts.fragment or not _LEASE_RANGE[0] <= self.lease <= _LEASE_RANGE[1]:
                raise ValueError
            self.address = parts.netloc.rpartition("@")[2] or parts.path
            self.client = _client(url, _PATIENCE)
            self.quick_client = _client(url, _PATIENCE_OF_CRAWLING)  #: For what fetching and writing wait for
        except (ValueError, TypeError):
            raise ArchiveError(
                "ARCHIVE_FRONTIER_URL is not a Redis URL. Give redis://[USER:PASSWORD@]HOST[:PORT][/DB][?lease=SECONDS]"
                " with the password percent-encoded and a lease of 3 to 3600, or the same with rediss:// for TLS."
            ) from None
        self.prefix = f"archive:{quote(job_name, safe='', errors='surrogatepass')}:"

    @contextlib.contextmanager
    def needed(self) -> Iterator[None]:
        """For the start of a run, when a server that does not answer is more likely misnamed than away."""
        try:
            yield
        except redis.RedisError as error:
            raise ArchiveError(
                f"Cannot use Redis at {self.address}: {str(error).rstrip('.')}. Start it, or mend ARCHIVE_FRONTIER_URL."
            ) from None

    def check(self) -> None:
        info = self.client.info()
        if (policy := info.get("maxmemory_policy")) != "noeviction":
            raise ArchiveError(
                f"Redis at {self.address} may evict keys (maxmemory-policy is {policy}), which would lose URLs. "
                "Set maxmemory-policy noeviction."
            )
        if info.get("cluster_enabled"):
            raise ArchiveError(f"Redis at {self.address} is in cluster mode. Give a single server.")
        if not info.get("aof_enabled"):
            logger.warning("Redis at %s may lose the job if it is restarted. Set appendonly yes.", self.address)

    def has_job(self) -> bool:
        return bool(self.client.exists(f"{self.prefix}launch"))

    def choose_launch(self, *, new: bool) -> str:
        """The name of the launch to join."""
        arguments = (self.prefix, secrets.token_hex(4), int(new), self.lease)
        launch, replaced = self.client.register_script(CHOOSE_LAUNCH)(args=arguments)
        if replaced:
            keys = self.client.scan_iter(f"{self.prefix}{replaced}:*", _KEYS_AT_ONCE)
            while some := list(itertools.islice(keys, _KEYS_AT_ONCE)):
                self.client.unlink(*some)
        return str(launch)

    def close(self) -> None:
        self.client.close()
        self.quick_client.close()


def _client(url: str, timeout: float) -> Any:
    """It never repeats a command by itself, since one whose reply was lost may have been carried out."""
    client = redis.Redis.from_url(
        url, decode_responses=True, socket_timeout=timeout, socket_connect_timeout=timeout, retry=Retry(NoBackoff(), 0)
    )
    client.connection_pool.connection_class(**client.connection_pool.connection_kwargs)  # Refuses unknown options
    return client

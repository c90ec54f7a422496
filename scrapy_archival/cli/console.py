"""Serve the web console and Heritrix's REST API over HTTPS. Crawls that it launches go on when it is stopped.

example:
  scrapy-archival console -a admin:PASSWORD -j jobs -p 8443
"""

from __future__ import annotations

import argparse
import secrets
from pathlib import Path
from typing import Any

from scrapy_archival.errors import ArchiveError

_USER = "admin"
_LAST_PORT = 65535


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-a", "--web-admin", metavar="USER:PASSWORD", help="the login, or @FILE that holds it; by default one is made")
    add("-j", "--jobs-dir", type=Path, default=Path("jobs"), metavar="JOBS_DIR", help="the folder of jobs (jobs)")
    add("-p", "--web-port", type=int, default=8443, metavar="PORT", help="the port, or 0 for any that is free (8443)")
    add("-b", "--web-bind-host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (127.0.0.1)")
    add("--certificate", type=Path, metavar="PEM", help="a key and its certificates, in place of a self-signed one")


def run(options: argparse.Namespace) -> int:
    import twisted.internet.reactor

    from scrapy_archival.console import certificate, server
    from scrapy_archival.console.folder import Jobs
    from scrapy_archival.console.login import Login
    from scrapy_archival.console.routes import Console

    reactor: Any = twisted.internet.reactor
    is_made = options.web_admin is None
    user, password = (_USER, secrets.token_urlsafe(15)) if is_made else _read_login(options.web_admin)
    if not 0 <= options.web_port <= _LAST_PORT:
        raise ArchiveError(f"There is no port {options.web_port}. Give one up to {_LAST_PORT}.")
    options.jobs_dir.mkdir(parents=True, exist_ok=True)
    jobs, host = Jobs(options.jobs_dir), options.web_bind_host
    pem = options.certificate or certificate.self_signed(jobs.path / ".console")
    port = server.listen(reactor, (host, options.web_port), pem, Login(user, password, reactor), Console(jobs).handle)
    print(f"The jobs are in {jobs.path}")
    print(f"The certificate's SHA-256 is {certificate.fingerprint(pem)}")
    if is_made:
        print(f"Log in as {user} with the password {password}")
    print(f"The console is at https://{f'[{host}]' if ':' in host else host}:{port}/engine", flush=True)
    reactor.run()
    return 0


def _read_login(argument: str) -> tuple[str, str]:
    """As in Heritrix, a password alone is admin's."""
    if argument.startswith("@"):
        argument = Path(argument[1:]).expanduser().read_text("utf-8-sig", "replace").strip()
    user, colon, password = argument.partition(":")
    user, password = (user, password) if colon else (_USER, user)
    if not user or not password or not argument.isprintable() or '"' in user:
        raise ArchiveError("The login must be one line, USER:PASSWORD, with neither part empty.")
    return user, password

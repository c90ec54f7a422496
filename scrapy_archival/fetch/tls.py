"""TLS for an archive: the best handshake that a server can make, with a note of what was wrong."""

from __future__ import annotations

import os
import re
import ssl
import warnings
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from scrapy_archival.fetch.faults import Fault, FetchError, reason
from scrapy_archival.fetch.order import Trust
from scrapy_archival.recent import Recent

BAD_CERTIFICATE = "badCertificate"
WEAK_TLS = "weakTls"
OLD_VERSIONS = ("SSLv3", "TLSv1", "TLSv1.1")
_LEGACY_SERVER_CONNECT = 0x4  # Python names it from 3.12.
_HOSTS_REMEMBERED = 20_000
_OPENSSL_SUITE = re.compile(
    r"(?:(ECDHE|DHE)-(RSA|ECDSA|DSS)-)?(?:(AES|ARIA|CAMELLIA)(128|256)-(GCM-)?(SHA[0-9]*)|CHACHA20-POLY1305)"
)


@cache
def warc_fields(version: str, cipher: str) -> tuple[tuple[str, str], ...]:
    """A session's record headers, from OpenSSL's names. The usual suites get their IANA names."""
    protocol = {"SSLv3": "ssl/3", "TLSv1": "tls/1.0"}.get(version) or version.replace("TLSv", "tls/")
    if match := _OPENSSL_SUITE.fullmatch(cipher):
        exchange, signature, name, bits, gcm, digest = match.groups()
        keys = f"{exchange}_{signature}" if exchange else "RSA"
        bulk = f"{name}_{bits}_{'GCM' if gcm else 'CBC'}_{digest}" if name else "CHACHA20_POLY1305_SHA256"
        cipher = f"TLS_{keys}_WITH_{bulk}"
    return ("WARC-Protocol", protocol), ("WARC-Cipher-Suite", cipher)


@dataclass(frozen=True, slots=True)
class TlsOptions:
    """The operator's wishes, which no fallback overrides."""

    verify: bool = False
    min_version: ssl.TLSVersion | None = None
    max_version: ssl.TLSVersion | None = None
    ciphers: str = ""


class Terms(NamedTuple):
    """What one handshake asks of the server."""

    verify: bool
    legacy: bool = False
    stock: bool = False
    notes: tuple[str, ...] = ()


class Tls:
    """Starts strict, relaxes after each failed handshake, and remembers the terms that a server needed."""

    def __init__(self, options: TlsOptions) -> None:
        self._options = options
        self._contexts: dict[Terms, ssl.SSLContext] = {}
        self._needs: Recent[str, Terms] = Recent(_HOSTS_REMEMBERED)

    def first_terms(self, server: str, trust: Trust) -> Terms:
        if trust is Trust.STOCK:
            return Terms(self._options.verify, stock=True)
        terms = self._needs.get(server)
        return terms if terms and (terms.verify or not self._must_verify(trust)) else Terms(verify=True)

    def relax(self, terms: Terms, trust: Trust, error: Exception) -> Terms:
        """The terms to try after *error*. Raises when there are none."""
        if isinstance(error, ssl.SSLCertVerificationError) and terms.verify:
            if terms.stock or self._must_verify(trust):
                raise FetchError(Fault.UNTRUSTED, f"the certificate is not trusted: {error.verify_message}")
            return Terms(verify=False, legacy=True, notes=(*terms.notes, BAD_CERTIFICATE))
        if terms.stock or terms.legacy:
            raise FetchError(Fault.TLS, f"the TLS handshake failed: {reason(error)}")
        # Some old servers hang up on a modern greeting, but so may any server, so that alone earns no note.
        return Terms(verify=True, legacy=True, notes=(WEAK_TLS,) if isinstance(error, ssl.SSLError) else ())

    def remember(self, server: str, terms: Terms) -> None:
        if terms.legacy:
            self._needs[server] = terms

    def context(self, terms: Terms) -> ssl.SSLContext:
        terms = terms._replace(notes=())
        if terms not in self._contexts:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # About TLS 1.0
                self._contexts[terms] = self._make_context(terms)
        return self._contexts[terms]

    def _must_verify(self, trust: Trust) -> bool:
        return trust is Trust.VERIFIED or self._options.verify

    def _make_context(self, terms: Terms) -> ssl.SSLContext:
        options = self._options
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if terms.verify:
            context.load_default_certs()
        else:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        if terms.legacy or terms.stock:
            context.options |= _LEGACY_SERVER_CONNECT
        if terms.legacy:
            context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        if options.min_version:
            context.minimum_version = options.min_version
        if options.max_version:
            context.maximum_version = options.max_version
        # Anonymous suites are left out, since with them there is no certificate to verify.
        context.set_ciphers(options.ciphers or ("ALL:!aNULL:@SECLEVEL=0" if terms.legacy else "DEFAULT"))
        if key_log := os.environ.get("SSLKEYLOGFILE"):
            context.keylog_filename = key_log
        return context

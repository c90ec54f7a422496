"""HTTP Digest login, with failures slowed."""

from __future__ import annotations

import hmac

from twisted.cred.error import LoginFailed
from twisted.internet.defer import DeferredLock
from twisted.internet.interfaces import IReactorTime
from twisted.internet.task import deferLater
from twisted.web.guard import DigestCredentialFactory
from twisted.web.server import Request

from scrapy_archival.recent import Recent

_REALM = b"Authentication Required"
_PENALTY = 2.0


class Login:
    """An address has one password tried at a time, and waits after each failure. Who has logged in never waits."""

    def __init__(self, user: str, password: str, clock: IReactorTime) -> None:
        self._user = user.encode()
        self._password = password.encode()
        self._clock = clock
        self._factory = DigestCredentialFactory(b"md5", _REALM)
        self._gates: Recent[str, DeferredLock] = Recent(1000)
        self._proven: Recent[bytes, bool] = Recent(1000)  # Nonces, which TLS keeps from everyone else

    async def challenge(self, request: Request) -> str | None:
        """``None`` if the request has the login, and otherwise the value for WWW-Authenticate."""
        scheme, _, answer = (request.getHeader(b"authorization") or b"").partition(b" ")
        if scheme.lower() != b"digest":
            return self._new_challenge(request)
        try:
            credentials = self._factory.decode(answer, request)
        except (LoginFailed, ValueError):  # Too old, or from before a restart. A browser tries again without asking.
            return f"{self._new_challenge(request)}, stale=true"
        try:
            is_right = credentials.checkPassword(self._password) & hmac.compare_digest(credentials.username, self._user)
        except (LookupError, TypeError):
            is_right = False
        is_right &= credentials.fields.get("uri") == request.uri
        nonce = credentials.fields["nonce"]
        if not self._proven.get(nonce):
            address = request.getClientAddress().host
            gate = self._gates[address] = self._gates.get(address) or DeferredLock()
            async with gate:
                if not is_right:
                    await deferLater(self._clock, _PENALTY)
        if not is_right:  # With a proven nonce, it is a client that repeats its last answer after a redirect.
            return self._new_challenge(request)
        self._proven[nonce] = True
        return None

    def _new_challenge(self, request: Request) -> str:
        fields = {name: value.decode() for name, value in self._factory.getChallenge(request).items()}
        return 'Digest realm="{realm}", nonce="{nonce}", opaque="{opaque}", qop="auth", algorithm=MD5'.format(**fields)

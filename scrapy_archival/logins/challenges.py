"""Answering ``WWW-Authenticate``: Basic (RFC 7617) and Digest (RFC 7616)."""

from __future__ import annotations

import base64
import hashlib
import re
import secrets
from dataclasses import dataclass

from scrapy_archival import urls
from scrapy_archival.logins.credentials import Login

_MAX_HEADER_SIZE = 8192
_ITEM = re.compile(r'([\w!#$%&\'*+.^`|~-]++)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^\s,]*)))?')
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
# Weakest first.
_HASHES = {"MD5": "md5", "SHA-256": "sha256", "SHA-512-256": "sha512_256"}


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _as_sent(text: str) -> str:
    """The UTF-8 of *text*, a character for each byte, as headers are held."""
    return text.encode().decode("latin-1")


@dataclass(slots=True)
class Challenge:
    scheme: str
    parameters: dict[str, str]
    uses: int = 0

    @property
    def strength(self) -> int:
        """Zero if it cannot be answered."""
        if self.scheme == "basic":
            return 1
        is_usable = self.scheme == "digest" and "nonce" in self.parameters and self._hash_name in _HASHES
        if not is_usable or ("qop" in self.parameters and not self._qop):
            return 0
        return 2 + list(_HASHES).index(self._hash_name)

    @property
    def _hash_name(self) -> str:
        return self.parameters.get("algorithm", "MD5").upper().removesuffix("-SESS")

    @property
    def _qop(self) -> str:
        offered = re.split(r"[\s,]+", self.parameters.get("qop", "").lower())
        return next((qop for qop in ("auth", "auth-int") if qop in offered), "")

    def answer(self, login: Login, url: str) -> str:
        """The value of ``Authorization`` for a GET of *url*."""
        if self.scheme == "basic":
            return "Basic " + base64.b64encode(f"{login.user}:{login.password}".encode()).decode()
        self.uses += 1
        return self._digest(_as_sent(login.user), _as_sent(login.password), urls.target(url))

    def _digest(self, user: str, password: str, target: str) -> str:
        def digest(*parts: str) -> str:
            return hashlib.new(_HASHES[self._hash_name], ":".join(parts).encode("latin-1")).hexdigest()

        given, qop = self.parameters, self._qop
        realm, nonce = given.get("realm", ""), given["nonce"]
        count, our_nonce = f"{self.uses:08x}", secrets.token_hex(16)
        identity = digest(user, realm, password)
        if is_session := given.get("algorithm", "").lower().endswith("-sess"):
            identity = digest(identity, nonce, our_nonce)
        request = digest("GET", target, digest("")) if qop == "auth-int" else digest("GET", target)
        response = digest(identity, nonce, *((count, our_nonce, qop) if qop else ()), request)

        quoted = {"username": user, "realm": realm, "nonce": nonce, "uri": target, "response": response}
        if "opaque" in given:
            quoted["opaque"] = given["opaque"]
        if qop or is_session:
            quoted["cnonce"] = our_nonce
        fields = [f"{name}={_quoted(value)}" for name, value in quoted.items()]
        if "algorithm" in given:
            fields.append(f"algorithm={given['algorithm']}")
        if qop:
            fields += f"qop={qop}", f"nc={count}"
        return "Digest " + ", ".join(fields)


def best_challenge(values: list[str]) -> Challenge | None:
    """The strongest challenge that can be answered among a response's ``WWW-Authenticate`` values."""
    challenges: list[Challenge] = []
    for item in _ITEM.finditer(_CONTROL.sub(" ", ", ".join(values)[:_MAX_HEADER_SIZE])):
        name, quoted, plain = item.groups()
        if quoted is None and plain is None:
            challenges.append(Challenge(name.lower(), {}))
        elif challenges:
            challenges[-1].parameters[name.lower()] = plain if quoted is None else re.sub(r"\\(.)", r"\1", quoted)
    return max((one for one in challenges if one.strength), key=lambda one: one.strength, default=None)

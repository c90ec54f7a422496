"""Hiding secrets in what is archived, logged or saved."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any
from urllib.parse import unquote_plus

from scrapy_archival.model import Capture

HIDDEN = "********"

_SECRET_NAME = re.compile(
    r"pass(?:w(?:or)?d|wort|phrase|code)|secret|api.?key|(?:access|auth|refresh|private).?(?:token|key)"
    r"|(?<![a-z])(?:pass|pwd?)\d?(?![a-z])|(?-i:[a-z](?:Pass|Pwd)(?![a-z]))",
    re.IGNORECASE,
)
_PUBLIC_HEADER = re.compile(
    r"accept(?:-.*)?|user-agent|from|referer|origin|host|dnt|cache-control|pragma|sec-.*|x-requested-with"
    r"|content-(?:type|length)|connection|range",
    re.IGNORECASE,
)
_SECRET_SETTINGS = re.compile(
    r"(?:^|_)(?:TOKEN|AUTH|KEY|CREDENTIALS?|COOKIES?)$|^(?:login|Authorization)$", re.IGNORECASE
)
# The text may be no valid URL, and a password typed by hand may hold any character: up to the last @ is hidden.
_PASSWORD_IN_TEXT = re.compile(
    r"(://[^\s/:]*+:)(?!\d+(?:[/?]|$))(?:(?!://).)*(?=@)|((?<![^\s,;\"])[^\s/:@,;\"]++:)[^\s/]{0,200}(?=@)"
)
_PASSWORD_IN_URL = re.compile(r"^([a-z0-9]+://[^/:@]*:)([^/]*)(?=@)")
_QUERY_FIELD = re.compile(r"(?<![^?&])([^=&?]*+=)([^&]*)")
_JSON_STRING = r'"(?:[^"\\]++|\\.)*+"'
_JSON_MEMBER = re.compile(rf'({_JSON_STRING}|".*+)(?:(\s*:\s*)({_JSON_STRING}|-?\d[\d.eE+-]*))?', re.DOTALL)
_PART_NAME = re.compile(r'[; ]name=(?:"([^"]*)"|([^\s;]*))', re.IGNORECASE)
_BOUNDARY = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)


def is_secret_header(name: str) -> bool:
    """Whether a header that the operator set is to be kept secret. Any that is not known to be harmless is."""
    return not _PUBLIC_HEADER.fullmatch(name)


def mask_url(url: str) -> str:
    """*url*, or a line with URLs in it, without passwords."""
    if "@" in url:
        url = _PASSWORD_IN_TEXT.sub(rf"\1\2{HIDDEN}", url)
    return _mask_query(url, ())


def masked_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of *settings* that is safe to save or show."""
    return {name: _masked_value(str(name), value) for name, value in settings.items()}


def _masked_value(name: str, value: Any) -> Any:
    if value is None or isinstance(value, bool) or value == "":
        return value
    # A key with a dot or a slash is a site or a component, whatever words are in it.
    if (_SECRET_NAME.search(name) or _SECRET_SETTINGS.search(name)) and not re.search(r"[./]", name):
        return HIDDEN
    if isinstance(value, str):
        if not value.lstrip().startswith(("{", "[")):
            return mask_url(value)
        try:
            return json.dumps(_masked_value(name, json.loads(value)))
        except (ValueError, RecursionError):
            return HIDDEN if name.lower().endswith(("sites", "headers")) else mask_url(value)
    if name.lower().endswith("headers") and isinstance(value, Mapping):
        return {header: HIDDEN if is_secret_header(str(header)) else text for header, text in value.items()}
    if isinstance(value, Mapping):
        return {
            mask_url(key) if isinstance(key, str) else key: _masked_value(str(key), item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_masked_value(name, item) for item in value]
    return value


def mask_secrets(capture: Capture, secrets: Collection[str] = (), *, in_urls: bool = False) -> None:
    """Overwrite the secrets in the request with as many ``*``, and note that in the annotations.

    *secrets* holds bare values, cookies and form fields as ``name=value``, and headers as ``lower-case-name: value``.
    URLs are left alone unless *in_urls*: those that a crawl finds are the site's own, and replay needs them whole.
    That is for another spider's request, whose secrets are known only by their names, in headers too.
    """
    request = capture.request
    changed = in_urls and _mask_candidate(capture, secrets)
    if (secrets or in_urls or _may_hold_credentials(request)) and capture.is_http:  # The FTP client masks its own.
        text = request.decode("latin-1")
        masked = _mask_http(text, secrets, in_urls)
        if masked != text:
            capture.request, changed = masked.encode("latin-1"), True
    if changed and "masked" not in capture.annotations:
        capture.annotations.append("masked")


def _may_hold_credentials(request: bytes) -> bool:
    return not (request.startswith(b"GET ") and request.endswith(b"\r\n\r\n")) or b"authorization:" in request.lower()


def _stars(text: str) -> str:
    return "*" * len(text)


def _mask_candidate(capture: Capture, secrets: Collection[str]) -> bool:
    old = capture.candidate
    url, via, seed = (_mask_clean_url(url, secrets) for url in (old.url, old.via, old.seed))
    if (url, via, seed) == (old.url, old.via, old.seed):
        return False
    capture.candidate = replace(old, url=url, via=via, seed=seed)
    return True


def _mask_clean_url(url: str, secrets: Collection[str]) -> str:
    if "@" in url:
        url = _PASSWORD_IN_URL.sub(lambda match: match[1] + _stars(match[2]), url)
    return _mask_query(url, secrets)


def _mask_query(url: str, secrets: Collection[str]) -> str:
    path, mark, query = url.partition("?")
    return path + mark + _mask_fields(query, secrets) if query else url


def _mask_fields(fields: str, secrets: Collection[str]) -> str:
    def mask(field: re.Match[str]) -> str:
        is_secret = (
            _SECRET_NAME.search(unquote_plus(field[1])) or field[0] in secrets or unquote_plus(field[2]) in secrets
        )
        return field[1] + _stars(field[2]) if is_secret else field[0]

    return _QUERY_FIELD.sub(mask, fields)


def _mask_http(request: str, secrets: Collection[str], in_urls: bool) -> str:
    head, blank, body = request.partition("\r\n\r\n")
    lines = head.split("\r\n")
    if in_urls:
        lines[0] = " ".join([_mask_clean_url(word, secrets) for word in lines[0].split(" ")])
    content_type = ""
    for index, line in enumerate(lines[1:], 1):
        name, _, value = line.partition(":")
        name, value = name.lower(), value.lstrip()
        if name == "content-type":
            content_type = value
        elif (masked := _mask_header(name, value, secrets, in_urls)) is not value:
            lines[index] = line[: len(line) - len(value)] + masked
    return "\r\n".join(lines) + blank + (body and _mask_body(body, content_type, secrets))


def _mask_header(name: str, value: str, secrets: Collection[str], in_urls: bool) -> str:
    if name in ("authorization", "proxy-authorization"):
        scheme = re.match(r"(?i)(?:basic|digest|bearer|negotiate|ntlm) ", value)
        kept = scheme[0] if scheme else ""
        return kept + _stars(value[len(kept) :])
    if name == "cookie":
        return ";".join([_mask_cookie(cookie, secrets) for cookie in value.split(";")])
    if name == "referer" and in_urls:
        return _mask_clean_url(value, secrets)
    is_given = secrets and (f"{name}: {value}" in secrets or (value in secrets and is_secret_header(name)))
    return _stars(value) if is_given or (in_urls and _names_secret(name)) else value


@lru_cache(maxsize=256)
def _names_secret(header: str) -> bool:
    return bool(_SECRET_NAME.search(header))


def _mask_cookie(cookie: str, secrets: Collection[str]) -> str:
    value = cookie.partition("=")[2] if "=" in cookie else cookie.lstrip()
    is_secret = cookie.strip() in secrets or value in secrets
    return cookie[: len(cookie) - len(value)] + _stars(value) if is_secret else cookie


def _mask_body(body: str, content_type: str, secrets: Collection[str]) -> str:
    if content_type.lower().startswith("multipart/") and (boundary := _BOUNDARY.search(content_type)):
        delimiter = f"\r\n--{boundary[1].strip()}"
        return delimiter.join(_mask_part(part, secrets) for part in body.split(delimiter))
    # By its look, since clients often send JSON and forms under the wrong type or none.
    if body.lstrip().startswith(("{", "[")):
        return _JSON_MEMBER.sub(lambda member: _mask_member(member, secrets), body)
    if not content_type or content_type.lower().startswith(("application/x-www-form-urlencoded", "text/plain")):
        return _mask_fields(body, secrets)
    return body


def _mask_part(part: str, secrets: Collection[str]) -> str:
    head, blank, value = part.partition("\r\n\r\n")
    name = _PART_NAME.search(head)
    is_secret = (name and _SECRET_NAME.search(name[1] or name[2] or "")) or value in secrets
    return head + blank + _stars(value) if is_secret else part


def _mask_member(member: re.Match[str], secrets: Collection[str]) -> str:
    name, colon, value = member.groups()
    if not value or not (_SECRET_NAME.search(name) or value.strip('"') in secrets):
        return member[0]
    # The result is still JSON: a number becomes a string of the same length or, if too short for one, a zero.
    return f'{name}{colon}"{_stars(value[2:])}"' if len(value) > 1 else f"{name}{colon}0"

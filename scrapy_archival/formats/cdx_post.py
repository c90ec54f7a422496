"""How a request's body becomes a part of its index key, so that replay can tell two POSTs to one URL apart.

This is Webrecorder's request body canonicalisation, as ``cdxj-indexer --post-append`` does it.
"""

from __future__ import annotations

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote_plus, urlencode

KEYED_METHODS = ("POST", "PUT")
MAX_QUERY = 4096


def keyed_url(url: str, method: str, query: str) -> str:
    """The URL whose key is that of a request with this method and this :func:`body_query`."""
    return f"{url}{'&' if '?' in url else '?'}__wb_method={method}{query and '&'}{query}"


def body_query(content_type: str, body: bytes) -> str:
    try:
        if content_type.startswith("application/x-www-form-urlencoded"):
            query = unquote_plus(body.decode())
        elif content_type.startswith("multipart/"):
            query = urlencode(_form_parts(content_type, body))
        elif content_type.startswith(("application/json", "text/plain")):
            query = urlencode(_json_fields(body))
        else:
            query = _opaque(body)
    except (ValueError, RecursionError):
        query = "" if content_type.startswith("application/json") else _opaque(body)
    return query[:MAX_QUERY]


def _opaque(body: bytes) -> str:
    return "__wb_post_data=" + b64encode(body[:MAX_QUERY]).decode()


def _form_parts(content_type: str, body: bytes) -> list[tuple[str, object]]:
    from email import message_from_bytes

    form = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    if not form.is_multipart():
        raise ValueError("no parts")
    return [
        (str(part.get_param("name", "", "content-disposition")), part.get_payload(decode=True))
        for part in form.walk()
        if not part.is_multipart()
    ]


def _json_fields(body: bytes) -> dict[str, str]:
    """Every value under its innermost name. Names that repeat are numbered: ``a``, ``a.2_``, ``a.3_``."""
    try:
        documents = [json.loads(body)]
    except json.JSONDecodeError:
        documents = [json.loads(line) for line in body.split(b"\n")]
    fields: dict[str, str] = {}
    repeats: Counter[str] = Counter()
    for name, value in _leaves("", documents):
        if name in fields:
            repeats[name] += 1
            name = f"{name}.{repeats[name] + 1}_"
        fields[name] = str(value)
    return fields


def _leaves(name: str, value: object) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for inner_name, inner in value.items():
            yield from _leaves(inner_name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(name, inner)
    elif name:
        yield name, value


def possible_queries(body: bytes) -> list[str]:
    """What :func:`body_query` may have made of a body whose content type is not known."""
    types = ["application/x-www-form-urlencoded", "application/json", ""]
    if body.startswith(b"--"):
        boundary = body[2:200].partition(b"\r\n")[0].decode("latin-1")
        types.append(f'multipart/form-data; boundary="{boundary}"')
    return list(dict.fromkeys(body_query(content_type, body) for content_type in types))

"""Requests as JSON, for the frontier. Unlike a pickle, a job's state can then run no code of its own choosing."""

from __future__ import annotations

import json
import sys
from base64 import b64decode, b64encode
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from pathlib import PosixPath
from typing import Any
from uuid import UUID

import attrs
from scrapy import Item, Request, Spider
from scrapy.utils.request import request_from_dict

_PLAIN = frozenset({str, int, float, bool, type(None)})
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, OrderedDict)}
# How each is written, and how it is read.
_SCALARS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    bytes: (lambda data: b64encode(data).decode(), b64decode),
    date: (date.isoformat, date.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (lambda span: [span.days, span.seconds, span.microseconds], lambda parts: timedelta(*parts)),
    Decimal: (str, Decimal),
    PosixPath: (str, PosixPath),
    UUID: (str, UUID),
}
_READERS = {kind.__name__: read for kind, (_, read) in _SCALARS.items()}


def to_text(request: Request, spider: Spider) -> str:
    """Raises :class:`ValueError` for a request that would not come back the same."""
    # Scrapy finds a callback's name by listing the spider's members, which takes longer than all the rest.
    callbacks = request.callback, request.errback
    names = [_method_name(spider, callback) for callback in callbacks]
    request.callback = request.errback = None
    try:
        values = request.to_dict()
    finally:
        request.callback, request.errback = callbacks
    values["callback"], values["errback"] = names
    if "_class" in values:
        values["_class"] = _path_of(type(request))
    try:
        return json.dumps({name: _encode(value) for name, value in values.items()}, separators=(",", ":"))
    except RecursionError:
        raise ValueError("a value contains itself") from None


def from_text(text: str, spider: Spider) -> Request:
    """Raises :class:`ValueError` if the spider no longer has what the request names."""
    try:
        values = {name: _decode(value) for name, value in json.loads(text).items()}
        if "_class" in values:
            values["_class"] = _class_at(values["_class"], lambda kind: issubclass(kind, Request))
        return request_from_dict(values, spider=spider)
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None


def _method_name(spider: Spider, callback: Any) -> str | None:
    if callback is None:
        return None
    name: str = getattr(callback, "__name__", "")
    if getattr(spider, name, None) == callback:
        return name
    for kind in type(spider).__mro__:
        for name, member in vars(kind).items():
            if member is getattr(callback, "__func__", callback) and getattr(spider, name) == callback:
                return name
    raise ValueError(f"{name or 'its callback'} is not a method of the spider")


def _encode(value: Any) -> Any:
    """A JSON object stands for a value whose type JSON lacks. Subclasses are not their bases."""
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is list:
        return [_encode(item) for item in value]
    if kind in _MAPPINGS.values():
        return {kind.__name__: [[_encode(key), _encode(item)] for key, item in value.items()]}
    if kind in _COLLECTIONS.values():
        return {kind.__name__: [_encode(item) for item in value]}
    if kind in _SCALARS:
        write, read = _SCALARS[kind]
        if repr(read(write(value))) == repr(value) if kind in (datetime, time) else True:  # A named zone is lost.
            return {kind.__name__: write(value)}
    if isinstance(value, str) and kind.__module__ == "lxml.etree":  # As the link_text of a CrawlSpider's requests
        return str(value)
    if isinstance(value, Enum):
        return {"enum": [_path_of(kind), _encode(value.value)]}
    if _is_item_class(kind):
        return {"item": [_path_of(kind), _encode(_state_of(value))]}
    raise ValueError(f"a {kind.__qualname__} cannot be stored")


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag in _READERS:
        return _READERS[tag](content)
    content = _decode(content)
    if tag == "enum":
        return _class_at(content[0], lambda kind: issubclass(kind, Enum))(content[1])
    if tag == "item":
        return _item(_class_at(content[0], _is_item_class), content[1])
    return (_MAPPINGS.get(tag) or _COLLECTIONS[tag])(content)


def _is_item_class(kind: type) -> bool:
    return issubclass(kind, Item) or is_dataclass(kind) or attrs.has(kind)


def _state_of(item: Any) -> dict[str, Any]:
    if isinstance(item, Item):
        return dict(item)
    names = [field.name for field in (fields(item) if is_dataclass(item) else attrs.fields(type(item)))]
    return {name: getattr(item, name) for name in names if hasattr(item, name)} | getattr(item, "__dict__", {})


def _item(kind: Any, state: dict[str, Any]) -> Any:
    """Made without ``__init__``, whose converters and checks have run once already."""
    item = kind.__new__(kind)
    if isinstance(item, Item):
        Item.__init__(item, state)
    else:
        for name, value in state.items():
            object.__setattr__(item, name, value)
    return item


def _path_of(kind: type) -> str:
    path = f"{kind.__module__}:{kind.__qualname__}"
    _class_at(path, lambda found: found is kind)
    return path


def _class_at(path: str, is_allowed: Callable[[type], bool]) -> Any:
    """Only in modules that are imported already."""
    module, _, name = path.partition(":")
    found = reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    if not isinstance(found, type) or not is_allowed(found):
        raise ValueError(f"the class {name} is not at the top of an imported module {module}")
    return found

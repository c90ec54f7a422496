"""Spring's XML as plain data. Nothing that it names is loaded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.etree import ElementTree

from scrapy_archival.errors import ArchiveError

_OVERRIDER = "PropertyOverrideConfigurer"
_PROPERTY_LINE = re.compile(r"([^\s=:#!][^\s=:]*)\s*[=:]?\s*(.*)")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_CONTROLS = {"n": "\n", "t": "\t", "r": "\r", "f": "\f"}


@dataclass(eq=False, slots=True)
class Bean:
    name: str
    kind: str = ""  #: Its class, without the package
    values: dict[str, Any] = field(default_factory=dict)  #: Each is text, a Bean, a list or a dict


class Context:
    """The beans of a file, with its overrides applied."""

    def __init__(self, data: bytes, implied: dict[str, str]) -> None:
        """*implied* gives the classes of the beans that an override may name though the file does not have them."""
        self.beans: list[Bean] = []
        self.unread: list[str] = []
        self._named: dict[str, Bean] = {}
        self._implied = implied
        try:
            root = ElementTree.fromstring(data.lstrip())
            if _tag(root) != "beans":
                raise ArchiveError("crawler-beans.cxml has no <beans> at its top. Give a Heritrix 3 configuration.")
            for element in root:
                if _tag(element) != "annotation-config":
                    self._value(element)
        except (ElementTree.ParseError, LookupError, ValueError, RecursionError) as error:
            raise ArchiveError(f"crawler-beans.cxml is not XML that can be read ({error}). Mend it.") from None
        for bean in [bean for bean in self.beans if bean.kind == _OVERRIDER]:
            self.beans.remove(bean)
            for path, value in _overrides(bean.values.pop("properties", "")):
                self._override(path, value)
            self.unread += [f"{bean.name}.{name}" for name in bean.values]

    def _value(self, element: ElementTree.Element) -> Any:
        match _tag(element):
            case "bean":
                return self._bean(element)
            case "ref":
                return self._by_name(element.get("bean") or element.get("local", ""))
            case "value" | "prop" | "null":
                return (element.text or "").strip()
            case "list" | "set":
                return [self._value(item) for item in element]
            case "map" | "props":
                return {item.get("key", ""): self._value(item) for item in element}
            case "property" | "entry":
                if reference := element.get("ref") or element.get("value-ref"):
                    return self._by_name(reference)
                return self._value(element[0]) if len(element) else element.get("value", "")
        self.unread.append(f"the element <{_tag(element)}>")
        return ""

    def _bean(self, element: ElementTree.Element) -> Bean:
        kind = element.get("class", "").rpartition(".")[2] or "bean without a class"
        bean = self._by_name(name) if (name := element.get("id") or element.get("name")) else Bean(kind)
        bean.kind = kind
        self.beans.append(bean)
        for attribute, text in element.attrib.items():
            if "/schema/p}" in attribute:
                bean.values[attribute.partition("}")[2]] = text
        for child in element:
            value = self._value(child)
            if _tag(child) == "property":
                bean.values[child.get("name", "")] = value
        return bean

    def _by_name(self, name: str) -> Bean:
        return self._named.setdefault(name, Bean(name))

    def _override(self, path: str, value: Any) -> None:
        name, *steps = re.findall(r"[^.\[\]]+", path) or [""]
        target: Any = self._by_name(name)
        if not target.kind and name in self._implied:
            target.kind = self._implied[name]
            self.beans.append(target)
        try:
            if not target.kind:
                raise LookupError(name)
            for step in steps[:-1]:
                target = target[int(step)] if isinstance(target, list) else target.values.setdefault(step, Bean(step))
            target.values[steps[-1]] = value
        except (LookupError, ValueError, AttributeError, TypeError):
            self.unread.append(f"the override {path}")


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _overrides(properties: Any) -> Iterator[tuple[str, Any]]:
    """From ``<props>``, or from the text of a Java properties file."""
    if isinstance(properties, dict):
        yield from properties.items()
        return
    for line in re.sub(r"(?<!\\)\\\n[ \t]*", "", str(properties)).splitlines():
        if match := _PROPERTY_LINE.fullmatch(line.strip()):
            yield match[1], _ESCAPE.sub(_unescaped, match[2])


def _unescaped(match: re.Match[str]) -> str:
    text = match[1]
    return chr(int(text[1:], 16)) if len(text) > 1 else _CONTROLS.get(text, text)

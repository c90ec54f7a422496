"""Decide rules: each accepts, rejects or abstains, and in a sequence the last opinion wins."""

from __future__ import annotations

import json
import logging
import pkgutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import Any

from scrapy_archival.errors import ArchiveError
from scrapy_archival.model import Candidate, Capture
from scrapy_archival.scope.conditions import Condition, as_list, build_condition

logger = logging.getLogger(__name__)


class Decision(Enum):
    ACCEPT = "accept"
    REJECT = "reject"


@dataclass(frozen=True, slots=True)
class When:
    """Give *decision* where *condition* holds."""

    decision: Decision
    condition: Condition
    name: str
    reason: str

    def __call__(self, subject: Candidate | Capture) -> Decision | None:
        return self.decision if self.condition(subject) else None


class UserRule:
    """Any callable as a rule. ``True`` accepts and ``False`` rejects; if it fails it abstains."""

    def __init__(self, function: Callable[[Any], object]) -> None:
        self._function = function
        self._has_failed = False
        self.name: str = getattr(function, "__name__", type(function).__name__).strip("<>")
        self.reason = "rejected by this rule of yours"

    def __call__(self, subject: Candidate | Capture) -> Decision | None:
        try:
            answer = self._function(subject)
            if isinstance(answer, bool):
                return Decision.ACCEPT if answer else Decision.REJECT
            return None if answer is None else Decision(answer)
        except Exception:
            if not self._has_failed:
                self._has_failed = True
                logger.exception("The rule %s failed on %s. It abstains wherever it fails", self.name, subject.url)
            return None


Rule = When | UserRule


def build_rule(spec: object, allow_code: bool = True, *, on_captures: bool = False) -> Rule:
    """The rule for a callable, an import path, or data such as ``{"reject": {"regex": "/tmp/"}}``."""
    spec = _parsed(spec)
    if isinstance(spec, When | UserRule):
        return spec
    if isinstance(spec, Mapping):
        return _rule_from_data(spec, on_captures)
    if not isinstance(spec, str) and not callable(spec):
        raise ArchiveError(f'{spec!r} is not a rule; write one such as {{"reject": {{"regex": "/tmp/"}}}}')
    if not allow_code:
        raise ArchiveError(f'The rule {spec!r} is code, which is not allowed here; write {{"reject": {{...}}}} instead')
    function = _imported(spec) if isinstance(spec, str) else spec
    if not callable(function) or isinstance(function, type):
        raise ArchiveError(f"The rule {spec!r} is not a function; give a function or a callable instance")
    return UserRule(function)


def build_rules(specs: object, allow_code: bool = True, *, on_captures: bool = False) -> list[Rule]:
    """The rules for one spec, a list of them, or either as JSON."""
    return [build_rule(spec, allow_code, on_captures=on_captures) for spec in as_list(_parsed(specs))]


def data_rules(specs: object) -> list[object]:
    """Those of the specs that can be stored as JSON, and built again without the user's code."""
    storable = []
    for spec in as_list(_parsed(specs)):
        with suppress(TypeError):
            storable += [json.loads(json.dumps(spec))] if isinstance(spec, Mapping) else []
    return storable


def build_capture_rule(spec: object, allow_code: bool = True) -> Callable[[Capture], bool]:
    """A test of captures, from a bare condition such as ``{"content_type": "application/pdf"}``, or from rules.

    Where no rule has an opinion the answer is yes, unless the sequence opens with ``accept``.
    """
    spec = _parsed(spec)
    if isinstance(spec, bool) or (isinstance(spec, Mapping) and spec and not spec.keys() & {"accept", "reject"}):
        return build_condition(spec, on_captures=True)
    rules = build_rules(spec or [], allow_code, on_captures=True)
    otherwise = not (rules and isinstance(rules[0], When) and rules[0].decision is Decision.ACCEPT)
    rules.reverse()

    def wanted(capture: Capture) -> bool:
        for rule in rules:
            if decision := rule(capture):
                return decision is Decision.ACCEPT
        return otherwise

    return wanted


def _parsed(spec: object) -> object:
    if not isinstance(spec, str) or not spec.lstrip().startswith(("{", "[")):
        return spec
    try:
        return json.loads(spec)
    except (ValueError, RecursionError) as error:
        raise ArchiveError(f"A rule is not valid JSON ({error}); use double quotes, and \\\\ for a backslash") from None


def _imported(path: str) -> object:
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise ArchiveError(f"Cannot import the rule {path!r} ({error}); write it as package.module.function") from None


def _rule_from_data(spec: Mapping[Any, object], on_captures: bool) -> When:
    keys = list(spec.keys() - {"name"})
    if keys not in (["accept"], ["reject"]):
        raise ArchiveError(f'A rule has one key, "accept" or "reject", and perhaps a "name"; this one has {list(spec)}')
    name = str(spec.get("name", "rule"))
    if not name.isprintable() or ":" in name or not name.strip():
        raise ArchiveError(f"{name!r} cannot name a rule; use a few words without a colon")
    test = spec[keys[0]]
    condition = build_condition(test, on_captures)
    return When(Decision(keys[0]), condition, name, f"matches {json.dumps(test, default=str)[:200]}")

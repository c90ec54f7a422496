"""Entries and batches in the form that the scripts in Redis take."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping

from scrapy_archival.frontier.quotas import USED_BY
from scrapy_archival.frontier.store import PREREQUISITE, Batch, Entry, Position

_PRIORITY_WIDTH = 11
POSITION_WIDTH = _PRIORITY_WIDTH + 14
PREREQUISITE_MARK = "0" * _PRIORITY_WIDTH
# An entry names its host up to four times. JSON has no raw control characters, so one can stand for it.
_QUEUE_NAME = "\x01"

#: The result is ASCII, so text that has been through this passes Lua's JSON unharmed, lone surrogates included.
dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def fingerprint(key: str) -> str:
    digest = hashlib.blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
    return str(int.from_bytes(digest, signed=True))


def position_text(position: Position) -> str:
    """Sorts as the position does."""
    return f"{position[0] - PREREQUISITE:011x}{position[1]:014x}"


def pack(entry: Entry) -> str:
    priority, seq, queue, key, url, hops, via, seed, force, attempts, request = entry
    fields: list[object] = [0 if key == url else key, url, hops, via, seed]
    if force or attempts or request:
        fields += force, attempts, request
    return position_text((priority, seq)) + packed_text(fields, queue)


def packed_text(value: object, queue: str) -> str:
    return dumps(value).replace(queue or _QUEUE_NAME, _QUEUE_NAME)


def unpack(queue: str, text: str) -> Entry:
    key, url, *rest = json.loads(text[POSITION_WIDTH:].replace(_QUEUE_NAME, queue))
    priority, seq = int(text[:_PRIORITY_WIDTH], 16) + PREREQUISITE, int(text[_PRIORITY_WIDTH:POSITION_WIDTH], 16)
    return Entry(priority, seq, queue, url if key == 0 else key, url, *rest)


def unpack_offer(text: str) -> Entry:
    queue, _, _, packed = json.loads(text)
    return unpack(queue, packed)


def usage_fields(kind: str, key: str) -> tuple[str, str]:
    """Where the URLs and the bytes of a quota's subject are counted."""
    name = dumps([kind.removeprefix(USED_BY), key])
    return f"u{name}", f"b{name}"


def pack_batch(batch: Batch, shared_facts: Mapping[tuple[str, str], str]) -> str:
    used = {
        field: amount
        for (kind, key), count in batch.counts.items()
        if kind.startswith(USED_BY)
        for field, amount in zip(usage_fields(kind, key), count, strict=True)
    }
    return dumps(
        {
            # The key of an added entry is seen once that is admitted, which the fence may leave to another node.
            "seen": list(map(fingerprint, batch.seen - {entry.key for entry in batch.added.values()})),
            "added": list(map(_offer, batch.added.values())),
            "removed": [(queue, position_text((priority, seq))) for queue, priority, seq in batch.removed],
            "offered": list(map(_offer, batch.offered)),
            "precedences": batch.precedences,
            "postponed": [(due, _offer(entry)) for due, entry in batch.postponed],
            "received": len(batch.received),
            "queues": {state.name: state[2:] for state in batch.queues},
            "released": batch.released,
            "revived": batch.revived,
            "facts": {dumps(name): dumps(value) for name, value in shared_facts.items()},
            "used": used,
            "clock": batch.clock,
            "load": batch.load,
            "leasing": batch.leasing,
            "busy": batch.busy,
            "leaving": batch.leaving,
        }
    )


def _offer(entry: Entry) -> tuple[str, str, bool, str]:
    return entry.queue, fingerprint(entry.key), bool(entry.force), pack(entry)

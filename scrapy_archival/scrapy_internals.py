"""Every use of Scrapy's private names. A test fails when Scrapy moves one."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scrapy.core.engine import ExecutionEngine


def wake_engine(engine: ExecutionEngine) -> None:
    """Have the engine ask its scheduler again now, instead of in five seconds."""
    if engine._slot and not engine._slot.closing:
        engine._slot.nextcall.schedule()

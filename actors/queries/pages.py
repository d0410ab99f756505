"""Keeping results small enough for a client to take whole."""

from collections.abc import Sequence
from typing import TypeVar, cast

from bus import limits
from bus.contract.results import Paged
from bus.wire import Json, dumps

PAGE_BYTES = limits.RESULT_BYTES - 1_000  # leaves room for what surrounds a list
HUMAN_PAGE_BYTES = limits.PAGE_BYTES // 4  # for operations that no agent has; a result may have several such lists


T = TypeVar("T")


def size(value: object) -> int:
    return len(dumps(value))


def part_of(text: str, offset: int) -> tuple[str, int | None]:
    """As much of a text as one result holds, and the offset of the rest if there is any."""
    part = text[offset : offset + PAGE_BYTES]
    while (bytes_ := size(part)) > PAGE_BYTES:
        part = part[: len(part) * PAGE_BYTES // bytes_]
    end = offset + len(part)
    return part, end if end < len(text) else None


def shortened(text: str, most_chars: int) -> str:
    return text if len(text) <= most_chars else f"{text[: most_chars - 1]}…"


def fit(items: Sequence[T], budget: int = PAGE_BYTES, at_least: int = 1) -> list[T]:
    """As many of the first items as the budget allows."""
    for count, item in enumerate(items):
        budget -= size(item) + 1
        if budget < 0 and count >= at_least:
            return list(items[:count])
    return list(items)


def page(items: Sequence[T], offset: int, total: int, budget: int = PAGE_BYTES) -> tuple[list[T], Paged]:
    """A page of a list whose cursor is an offset. `items` starts at that offset."""
    shown = fit(items[: limits.PAGE_ITEMS], budget)
    end = offset + len(shown)
    return shown, Paged(total=total, next=str(end) if end < total else None)


def total_of(rows: list[Json]) -> int:
    """Take out the `total` column that a paged statement repeats on every row."""
    return max([row.pop("total") for row in rows], default=0)


def rows_as(shape: type[T], rows: list[Json]) -> list[T]:
    """Rows whose columns are the fields of a result. The tests check every result against its type."""
    return cast(list[T], rows)

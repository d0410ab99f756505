"""What a message says, whatever carries it. Only the fields that are copied here ever leave the room."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote

from bus import limits
from bus.contract.inbox import Group, QueueItem
from bus.contract.states import Stall
from bus.pointers import BROKEN, LEADERLESS, OFFER, PROMPT
from bus.waiting import NEEDS, card_id

NAME_CHARS = 100
Named = Callable[[str], str]  # writes a name so that the service shows it as text


@dataclass(frozen=True, slots=True)
class Line:
    what: str
    who: str
    circle: str
    machine: str | None
    since: str
    needs: str
    path: str  # of its card in the dashboard

    @classmethod
    def of(cls, item: QueueItem) -> Self:
        needs = "waits for a checker" if item.get("why") == Stall.UNCHECKED else NEEDS.get(item["what"], item["what"])
        id_ = quote(card_id(item), safe="")
        who, circle = item["who"][:NAME_CHARS], item["circle"][:NAME_CHARS]
        return cls(item["what"], who, circle, item.get("machine"), item["since"], needs, f"/?open={id_}#{id_}")

    def sentence(self, named: Named = str) -> str:
        if self.what == BROKEN:
            return f"The log of {named(self.circle)} {self.needs}"
        if self.what == LEADERLESS:
            return f"{named(self.circle)} {self.needs}"
        if self.what == PROMPT:
            return f"{named(self.who)} {self.needs} on {named(self.machine or '')}"
        where = ":" if self.what == OFFER else " in"
        return f"{named(self.who)} {self.needs}{where} {named(self.circle)}"


@dataclass(frozen=True, slots=True)
class Message:
    """`lines` are the first of the `new` items. `waiting` and what follows it describe the whole queue."""

    headline: str
    dashboard: str  # its address
    path: str  # of the page that a tap opens
    notice: str = ""  # in place of lines
    lines: list[Line] = field(default_factory=list)
    new: int = 0
    urgent: bool = False
    waiting: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    oldest_since: str | None = None
    is_test: bool = False

    @classmethod
    def about(cls, news: Sequence[QueueItem], queue: Sequence[QueueItem], total: int, dashboard: str) -> Self:
        lines = [Line.of(item) for item in news[: limits.MESSAGE_LINES]]
        return cls(
            headline=f"Agent Room: {total} waiting for you",
            dashboard=dashboard,
            path=lines[0].path,
            lines=lines,
            new=len(news),
            urgent=any(item["group"] == Group.BLOCKED for item in news),
            waiting=total,
            counts=Counter(item["what"] for item in queue),
            oldest_since=min(item["since"] for item in queue),
        )

    @classmethod
    def test(cls, dashboard: str) -> Self:
        return cls("Agent Room: this is a test", dashboard, "/", "This channel works.", urgent=True, is_test=True)

    @classmethod
    def sign_in_again(cls, dashboard: str) -> Self:
        notice = "This browser's session ends within a day, and its notifications end with it."
        return cls("Agent Room: sign in again", dashboard, "/signin", notice)

    def link(self, path: str) -> str:
        """It holds nothing that could end a header or a service's markup for links."""
        return quote(self.dashboard.rstrip("/"), safe=":/[]%") + path

    def listed(self, write: Callable[[Line], str], most_chars: int) -> list[str]:
        """As many lines as fit, and then how many more items are new."""
        written = [write(line) for line in self.lines]
        while written and sum(len(each) + 1 for each in written) > most_chars:
            written.pop()
        more = self.new - len(written)
        return [*written, f"and {more} more"] if more and written else written

    def plain_text(self) -> str:
        return "\n".join(self.listed(Line.sentence, limits.MESSAGE_CHARS)) or self.notice

"""What a session has been woken for, so that no pointer wakes it twice."""

from contextlib import suppress
from pathlib import Path

from bus import limits
from bus.pointers import DROPPED, Notice
from ops.common.home import write_private

REMEMBERED = 5 * limits.INBOX_POINTERS


class AlreadyTold:
    def __init__(self, file: Path | None = None) -> None:
        """With a file, the memory passes from each of a session's wakers to the next."""
        self._file = file
        self._ids = file.read_text(encoding="utf-8").split() if file and file.exists() else []

    def news(self, notice: Notice) -> Notice | None:
        """The part of a notice that is new, which from now on counts as announced."""
        known = set(self._ids)
        pointers = [pointer for pointer in notice["pointers"] if pointer["id"] not in known]
        loss = f"{DROPPED}-{notice.get('dropped', 0)}"
        dropped = 0 if loss in known else notice.get("dropped", 0)
        if not (pointers or dropped):
            return None
        still_open = dict.fromkeys([*(pointer["id"] for pointer in notice["pointers"]), loss])
        self._ids = [*(id_ for id_ in self._ids if id_ not in still_open), *still_open][-REMEMBERED:]
        self._save()
        return Notice(pointers=pointers, dropped=dropped)

    def draft(self) -> "AlreadyTold":
        """A copy, for a line that may not be sent. What it learns counts only after `adopt`."""
        (draft := AlreadyTold())._ids = self._ids
        return draft

    def adopt(self, draft: "AlreadyTold") -> None:
        self._ids = draft._ids
        with suppress(OSError):  # on a full disk, this process still remembers
            self._save()

    def _save(self) -> None:
        if self._file:
            write_private(self._file, "\n".join(self._ids))

"""What a session has been woken for, so that no pointer wakes it twice."""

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
        if self._file:
            write_private(self._file, "\n".join(self._ids))
        return Notice(pointers=pointers, dropped=dropped)

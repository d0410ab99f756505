"""`hook_drain`: telling a working session that its found rooms have new posts, with nothing that anyone wrote."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from bus import limits
from bus.contract.rooms import News, RoomNews
from bus.wire import dumps, loads
from ops.client.link.http import Server
from ops.common.home import write_private
from ops.common.sessions import Session

PATIENCE_S = 1.0


def start_counting(server: Server, session: Session) -> None:
    """What is posted from now on, in rooms that are new to the session, is news."""
    with suppress(Timeout), _told(session) as told:
        for room in _rooms(server, told):
            told.setdefault(room["id"], room["head"])


def news_lines(server: Server, session: Session) -> list[str]:
    """One for each room with posts that the session has not been told of."""
    try:
        with _told(session) as told:
            rooms = _rooms(server, told)
            told.clear()
            told.update({room["id"]: max(room["head"], room["last"] or 0) for room in rooms})
    except Timeout:  # tools run side by side, and another one's hook is telling it
        return []
    return [_line(room) for room in rooms if room["count"]]


def _rooms(server: Server, told: dict[str, int]) -> list[RoomNews]:
    after = dict(list(told.items())[-limits.PAGE_ITEMS :])
    return server.call(News, "/news", {"after": after}, patience_s=PATIENCE_S)["rooms"]


@contextmanager
def _told(session: Session) -> Iterator[dict[str, int]]:
    """The last seq that the session knows of in each room. It is in a file, so that it outlasts the daemon."""
    file = session.folder / "drained"
    with FileLock(session.folder / "drain.lock", blocking=False):
        before = loads(file.read_bytes()) if file.exists() else {}
        yield (told := dict(before))
        if told != before:
            write_private(file, dumps(told).decode())


def _line(room: RoomNews) -> str:
    count, first, last = room["count"], room["first"] or 0, room["last"]
    posts = f"1 new post (seq {first})" if count == 1 else f"{count} new posts (seq {first} to {last})"
    return f'[agent-room] {room["name"]}: {posts}. Read with room_read(circle="{room["name"]}", after={first - 1}).'

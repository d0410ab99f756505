"""Counting each agent session's tokens once, and knowing which of them the room has yet to take.

The answers are saved before the place up to which a transcript was read, and counting one again changes nothing.
So a sensor can die at any moment.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from math import inf
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from bus import limits
from bus.contract.usage import UsedMinute
from bus.wire import Json
from ops.client.clients.transcripts import KEPT_S, USAGE, Spent, files_at, parsed
from ops.client.sensor.hours import Hours
from ops.client.sensor.ledger import LOCK_S
from ops.common.home import write_private

READ_BYTES = 64 * 1024 * 1024  # of one file in one look; the next look goes on from there


@dataclass(slots=True)
class Transcript:
    """A file of one session, or a folder of them."""

    session: str
    path: str
    identity: str | None
    client: str
    began: float  # a resumed conversation has earlier answers, which are not this session's
    offsets: dict[str, int] = field(default_factory=dict)  # up to which each file has been read


@dataclass(slots=True)
class TallyState:
    followed: list[Transcript] = field(default_factory=list)
    unsent: dict[str, UsedMinute] = field(default_factory=dict)


_STORED = TypeAdapter(TallyState)


class Tally:
    def __init__(self, folder: Path, spent_in: Mapping[str, Callable[[Json], Spent | None]]) -> None:
        self._folder = folder
        self._spent_in = spent_in  # how each client logs its tokens
        self._offered: dict[str, UsedMinute] = {}

    def catch_up(self, live: list[Transcript], now: datetime) -> None:
        """A session that has ended is read to its end once more, even if it ended while no sensor ran."""
        oldest, hours = now.timestamp() - KEPT_S, Hours(self._folder)
        running, resumed_at = {each.session for each in live}, {each.path: each.began for each in live}
        with self._state() as state:
            known = {(each.session, each.path) for each in state.followed}
            state.followed += [each for each in live if each.identity and (each.session, each.path) not in known]
            for transcript in sorted(state.followed, key=lambda each: each.began, reverse=True):
                ended = transcript.session not in running
                span = max(transcript.began, oldest), resumed_at.get(transcript.path, inf) if ended else inf
                at_their_ends = [self._read(transcript, file, span, hours) for file in files_at(Path(transcript.path))]
                if ended and all(at_their_ends):
                    state.followed.remove(transcript)
            if changed := hours.save():
                hours.forget_before(oldest)
                unsent = (state.unsent | changed).items()
                state.unsent = {minute: used for minute, used in unsent if used.first_at.timestamp() >= oldest}

    def unsent(self) -> list[Json]:
        """The totals of the minutes that have changed since the room last took them."""
        with self._state() as state:
            self._offered = dict(islice(state.unsent.items(), limits.REPORTED_MINUTES))
        return [used.model_dump(mode="json") for used in self._offered.values()]

    def sent(self) -> None:
        """The room has what `unsent` last gave. A minute that has changed again since then stays."""
        with self._state() as state:
            state.unsent = {minute: used for minute, used in state.unsent.items() if used != self._offered.get(minute)}

    def withhold(self) -> None:
        """What was used while the load is switched off is not sent later either."""
        with self._state() as state:
            state.unsent = {}

    def _read(self, transcript: Transcript, file: Path, span: tuple[float, float], hours: Hours) -> bool:
        """Returns whether it came to the file's end."""
        start = offset = transcript.offsets.get(str(file), 0)
        with suppress(OSError):
            if (size := file.stat().st_size) == offset:
                return True
            with file.open("rb") as lines:
                start = offset = lines.seek(offset if offset < size else 0)
                while offset - start < READ_BYTES and (line := lines.readline()).endswith(b"\n"):
                    offset += len(line)
                    spent = self._spent_in[transcript.client](parsed(line)) if USAGE in line else None
                    if spent and transcript.identity and span[0] <= spent.at.timestamp() < span[1]:
                        hours.count(transcript.session, transcript.identity, spent)
            transcript.offsets[str(file)] = offset
        return offset - start < READ_BYTES

    @contextmanager
    def _state(self) -> Iterator[TallyState]:
        """If the file is damaged, the running sessions are read again from their start."""
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._folder / "lock", timeout=LOCK_S):
            file, state = self._folder / "tally.json", TallyState()
            with suppress(FileNotFoundError, ValueError):
                state = _STORED.validate_json(file.read_bytes())
            before = _STORED.dump_json(state)
            yield state
            if (after := _STORED.dump_json(state)) != before:
                write_private(file, after.decode())

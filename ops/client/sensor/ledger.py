"""What was last reported for each session. It is on disk, so that ids and times outlast the sensor's own process."""

import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from bus.contract.fleet import ReportedSession, SessionState
from ops.common.home import Home, write_private
from ops.common.sessions import birth_of

DONE_KEPT = timedelta(minutes=5)
LOCK_S = 30  # another sensor, such as a `fleet-report` by hand, holds a lock for one look
Process = tuple[int, int]  # its id, and its birth


@dataclass(frozen=True, slots=True)
class Facts:
    repo: str | None
    branch: str | None
    state: SessionState
    identity: str | None
    client: str
    since: datetime | None


_STORED = TypeAdapter(list[tuple[Process, ReportedSession]])


def update(file: Path, live: dict[Process, Facts], now: datetime) -> dict[Process, ReportedSession]:
    """The sessions to report: the live ones, then those that ended a short while ago."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock"), timeout=LOCK_S):
        before, last_look = _read(file, now)
        seen = {process: _session(facts, before.get(process), now) for process, facts in live.items()}
        missing = {process: session for process, session in before.items() if process not in live}
        # One that runs, but could not be sensed this time, keeps its id and is not called done.
        unseen = {process: session for process, session in missing.items() if birth_of(process[0]) == process[1]}
        ended = {process: _done(session, last_look) for process, session in missing.items() if process not in unseen}
        done = {process: session for process, session in ended.items() if now - session.since < DONE_KEPT}
        if (after := seen | unseen | done) != before:
            write_private(file, _STORED.dump_json(list(after.items())).decode())
        if after:
            os.utime(file, (now.timestamp(), now.timestamp()))
    return seen | dict(sorted(done.items(), key=lambda each: each[1].since, reverse=True))


def _read(file: Path, now: datetime) -> tuple[dict[Process, ReportedSession], datetime]:
    """The file's time is that of the last look, and so the last at which its sessions were known to run."""
    with suppress(FileNotFoundError, ValueError):
        return dict(_STORED.validate_json(file.read_bytes())), datetime.fromtimestamp(file.stat().st_mtime, UTC)
    return {}, now


def _session(facts: Facts, before: ReportedSession | None, now: datetime) -> ReportedSession:
    return ReportedSession(
        id=before.id if before else secrets.token_hex(8),
        repo=facts.repo,
        branch=facts.branch,
        state=facts.state,
        identity=facts.identity,
        client=facts.client,
        since=facts.since or (before.since if before and before.state is facts.state else now),
    )


def _done(session: ReportedSession, at: datetime) -> ReportedSession:
    if session.state is SessionState.DONE:
        return session
    return session.model_copy(update={"state": SessionState.DONE, "since": at})


def sensor_folder(home: Home) -> Path:
    return home.state / "sensor"

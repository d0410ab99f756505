"""Making a report: it leaves out the paths and process ids that the clients' sensors see."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

import psutil

from bus import limits
from bus.contract.fleet import ReportedSession
from bus.text.cleaning import clean
from bus.wire import Json
from ops.client.checkout import Checkout, checkout_at
from ops.client.clients.known import known_clients
from ops.client.clients.protocol import Sighting
from ops.client.sensor import ledger
from ops.client.sensor.ledger import sensor_folder
from ops.client.sensor.rate import TokenRate
from ops.client.sensor.tally import Tally, Transcript
from ops.common.home import Home
from ops.common.sessions import birth_of, live_sessions

CPU_SAMPLE_S = 0.25


class Survey:
    """Keeps its place in transcripts and the like, so that each look after the first is cheap."""

    def __init__(self, home: Home, warn: Callable[[str], None]) -> None:
        self._home = home
        sensors = {name: each for name, client in known_clients().items() if (each := client.sensor(warn))}
        self._sensors = list(sensors.values())
        self._warn = warn
        spent_in = {name: sensor.spent for name, sensor in sensors.items()}
        self._rate, self._tally = TokenRate(spent_in), Tally(sensor_folder(home) / "tokens", spent_in)
        self._warned_of_tally = False
        self._checkouts: dict[Path, tuple[datetime, Checkout]] = {}
        self._tokens: int | None = None
        self._cpu_sampled = False

    def sessions(self, now: datetime) -> list[ReportedSession]:
        entered = live_sessions(self._home)
        identities = {session.pid: session.identity for session in entered}
        self._checkouts = {
            folder: known
            for folder, known in self._checkouts.items()
            if abs((now - known[0]).total_seconds()) < limits.REPORT_S
        }
        seen = {
            (sighting.pid, birth): sighting
            for sensor in self._sensors
            for sighting in sensor.look(now, entered)
            if (birth := birth_of(sighting.pid)) is not None
        }
        live = {process: self._facts(each, identities.get(each.pid), now) for process, each in seen.items()}
        sessions = ledger.update(sensor_folder(self._home) / "sessions.json", live, now)
        self._tokens = self._rate.last_minute(seen.values(), now)
        with self._tallying():
            self._tally.catch_up([each for at in seen for each in _transcripts(seen[at], sessions[at])], now)
        return list(sessions.values())[: limits.SESSIONS]

    def report(self, sessions: list[ReportedSession], with_load: bool) -> Json:
        report: Json = {"sessions": [session.model_dump(mode="json") for session in sessions]}
        return report | {"load": self._load()} if with_load else report

    def delivered(self) -> None:
        """The room has taken the last report."""
        with self._tallying():
            self._tally.sent()

    def withhold_tokens(self) -> None:
        with self._tallying():
            self._tally.withhold()

    @contextmanager
    def _tallying(self) -> Iterator[None]:
        """The sessions are still reported if their tokens cannot be counted."""
        try:
            yield
        except OSError as error:
            if not self._warned_of_tally:
                self._warn(f"Tokens are not counted, since their files cannot be used: {error}")
            self._warned_of_tally = True

    def _load(self) -> Json:
        """CPU is the mean since the last report. The first has none before it, and takes a sample."""
        load: Json = {}
        with suppress(OSError, psutil.Error):
            load["cpu"] = psutil.cpu_percent(None if self._cpu_sampled else CPU_SAMPLE_S)
            self._cpu_sampled = True
        with suppress(OSError, psutil.Error):
            load["ram"] = psutil.virtual_memory().percent
        if self._tokens is not None:
            load["tokens_per_minute"] = min(self._tokens, limits.TOKENS_A_MINUTE)
        with self._tallying():
            load |= {"tokens": minutes} if (minutes := self._tally.unsent()) else {}
        return load

    def _facts(self, sighting: Sighting, identity: str | None, now: datetime) -> ledger.Facts:
        checkout = self._checkout(sighting.folder, now) if identity and sighting.folder else Checkout()
        repo = checkout.origin.repo if checkout.origin else None
        branch = clean(checkout.branch or "").strip()[: limits.BRANCH_CHARS] or None
        return ledger.Facts(repo, branch, sighting.state, identity, sighting.client, sighting.since)

    def _checkout(self, folder: Path, now: datetime) -> Checkout:
        if folder not in self._checkouts:
            self._checkouts[folder] = (now, checkout_at(folder))
        return self._checkouts[folder][1]


def _transcripts(sighting: Sighting, session: ReportedSession) -> list[Transcript]:
    try:
        began = psutil.Process(sighting.pid).create_time()
    except psutil.Error:  # it has just ended
        return []
    return [Transcript(session.id, str(path), session.identity, session.client, began) for path in sighting.transcripts]

"""Making a report: it leaves out the paths and process ids that the clients' sensors see."""

from collections.abc import Callable
from contextlib import suppress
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
from ops.client.clients.transcripts import TokenCount
from ops.client.sensor import ledger
from ops.client.sensor.ledger import sensor_folder
from ops.common.home import Home
from ops.common.sessions import birth_of, live_sessions

CPU_SAMPLE_S = 0.25
MOST_TOKENS = 10**9


class Survey:
    """Keeps its place in transcripts and the like, so that each look after the first is cheap."""

    def __init__(self, home: Home, warn: Callable[[str], None]) -> None:
        self._home = home
        self._meter = TokenCount()
        self._sensors = [each for client in known_clients().values() if (each := client.sensor(self._meter, warn))]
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
        live = {
            (sighting.pid, birth): self._facts(sighting, identities.get(sighting.pid), now)
            for sensor in self._sensors
            for sighting in sensor.look(now, entered)
            if (birth := birth_of(sighting.pid)) is not None
        }
        self._tokens = self._meter.last_minute(now)
        return ledger.update(sensor_folder(self._home) / "sessions.json", live, now)[: limits.SESSIONS]

    def report(self, sessions: list[ReportedSession], with_load: bool) -> Json:
        report: Json = {"sessions": [session.model_dump(mode="json") for session in sessions]}
        return report | {"load": self._load()} if with_load else report

    def _load(self) -> Json:
        """CPU is the mean since the last report. The first has none before it, and takes a sample."""
        load: Json = {}
        with suppress(OSError, psutil.Error):
            load["cpu"] = psutil.cpu_percent(None if self._cpu_sampled else CPU_SAMPLE_S)
            self._cpu_sampled = True
        with suppress(OSError, psutil.Error):
            load["ram"] = psutil.virtual_memory().percent
        return load if self._tokens is None else load | {"tokens_per_minute": min(self._tokens, MOST_TOKENS)}

    def _facts(self, sighting: Sighting, identity: str | None, now: datetime) -> ledger.Facts:
        checkout = self._checkout(sighting.folder, now) if identity and sighting.folder else Checkout()
        repo = checkout.origin.repo if checkout.origin else None
        branch = clean(checkout.branch or "").strip()[: limits.BRANCH_CHARS] or None
        return ledger.Facts(repo, branch, sighting.state, identity, sighting.client, sighting.since)

    def _checkout(self, folder: Path, now: datetime) -> Checkout:
        if folder not in self._checkouts:
            self._checkouts[folder] = (now, checkout_at(folder))
        return self._checkouts[folder][1]

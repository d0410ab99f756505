"""Sending reports: one, or a stream of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Event

from filelock import FileLock, Timeout

from bus import limits
from bus.contract.fleet import ReportedSession
from bus.refusals import Refusal
from bus.wire import Json
from ops.client.link.http import Server
from ops.client.sensor.ledger import sensor_folder
from ops.client.sensor.survey import Survey
from ops.common.config import server_url
from ops.common.credentials import sensor_token
from ops.common.home import Home
from ops.common.preferences import preferences
from ops.common.problem import Denied, Problem
from ops.common.sessions import live_sessions

LOOK_S = 1.0


class AlreadyWatching(Problem):
    def __init__(self) -> None:
        super().__init__("A sensor already reports for this machine. `--print` shows what it sends.")


def _now() -> datetime:
    return datetime.now(UTC)


def report_once(home: Home, with_load: bool, warn: Callable[[str], None], *, dry_run: bool = False) -> Json:
    survey = Survey(home, warn)
    report = survey.report(survey.sessions(_now()), with_load)
    if not dry_run:
        send(home, report)
        survey.delivered()
    return report


def send(home: Home, report: Json) -> None:
    """Address and token are read each time, so that a running sensor follows a new `up` or `join`."""
    with Server.at(server_url(home), sensor_token(home), patience_s=limits.REQUEST_TIMEOUT_S) as server:
        server.request("POST", "/fleet", report)


def watch(
    home: Home,
    stop: Event,
    warn: Callable[[str], None],
    *,
    with_load: bool = True,
    while_needed: bool = False,
    clock: Callable[[], datetime] = _now,
) -> None:
    """Report each change, and at least every `REPORT_S`, until `stop` is set. It can run in any thread.

    With `while_needed` it also ends once no session is left to report, or the sensor token is removed.
    """
    with only_sensor(home):
        survey, trouble = Survey(home, warn), ""
        sent: list[ReportedSession] | None = None
        tried: datetime | None = None
        while True:
            sessions = survey.sessions(now := clock())
            due = tried is None or abs((now - tried).total_seconds()) >= limits.REPORT_S - LOOK_S
            if due or (sessions != sent and not trouble):  # a room in trouble is not asked every second
                before, trouble = trouble, _deliver(home, survey, sessions, with_load)
                sent, tried = sessions, now
                if trouble != before:
                    warn(trouble or "Reports reach the room again.")
            needed = not while_needed or (home.sensor_file.exists() and (sessions or live_sessions(home)))
            if not needed or stop.wait(LOOK_S):
                return


def _deliver(home: Home, survey: Survey, sessions: list[ReportedSession], with_load: bool) -> str:
    """What went wrong, if anything did."""
    try:
        if not (with_load := with_load and preferences(home).fleet.load):
            survey.withhold_tokens()
        send(home, survey.report(sessions, with_load))
        survey.delivered()
    except Denied:
        return f"The room refuses {home.sensor_file}. `agent-room doctor` names the fix."
    except Refusal as refusal:
        return f"The room refused a report: {refusal.message}"
    except (Problem, OSError) as failure:
        return str(failure)
    return ""


@contextmanager
def only_sensor(home: Home) -> Iterator[None]:
    sensor_folder(home).mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(sensor_folder(home) / "watch.lock", blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise AlreadyWatching from None
    try:
        yield
    finally:
        lock.release()

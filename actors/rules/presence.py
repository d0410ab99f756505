"""Whether an agent is working, idle, waiting, failing, stopped or gone. Every page, list and check asks `presence`."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from bus import limits
from bus.contract.fleet import Presence, SessionState
from bus.contract.states import Stall

SILENT = timedelta(seconds=limits.SILENT_S)
# If an agent has several sessions, the one that comes first here speaks for it.
FOREMOST = (SessionState.WAITING, SessionState.WORKING, SessionState.FAILING, SessionState.IDLE, SessionState.DONE)


@dataclass(frozen=True, slots=True)
class LastSeen:
    machine: str
    state: SessionState
    since: datetime
    reported_at: datetime

    @property
    def last_alive_at(self) -> datetime:
        return self.since if self.state is SessionState.DONE else self.reported_at


@dataclass(frozen=True, slots=True)
class Signs:
    """What the database knows of an agent."""

    has_token: bool = True
    prompted_at: datetime | None = None  # its oldest open prompt
    asked_at: datetime | None = None  # its newest open ask
    worked_at: datetime | None = None  # its last step on a task that it holds
    paused_at: datetime | None = None  # when it last ended a turn with a claim
    pointed_at: datetime | None = None  # its newest pointer
    sightings: tuple[LastSeen, ...] = ()


@dataclass(frozen=True, slots=True)
class Condition:
    presence: Presence
    listening: bool
    since: datetime | None = None  # if that is known
    why: Stall | None = None  # if its work would stand still. A guess is no reason, so some idle agents have none
    machine: str | None = None


def presence(signs: Signs, now: datetime, *, stopped: bool, listening: bool) -> Condition:
    if stopped:
        return Condition(Presence.STOPPED, listening)
    if not signs.has_token:
        return Condition(Presence.GONE, listening, why=Stall.REVOKED)
    if signs.prompted_at:
        return Condition(Presence.WAITING, listening, signs.prompted_at)
    live = [each for each in signs.sightings if each.state is not SessionState.DONE and each.reported_at > now - SILENT]
    if live:
        return _as_sighted(min(live, key=lambda each: FOREMOST.index(each.state)), signs, listening)
    return _as_heard(signs) if listening else _unheard(signs)


def _as_sighted(session: LastSeen, signs: Signs, listening: bool) -> Condition:
    if session.state is SessionState.IDLE and signs.asked_at:
        return Condition(Presence.WAITING, listening, signs.asked_at, machine=session.machine)
    why = {SessionState.IDLE: Stall.IDLE, SessionState.FAILING: Stall.FAILING}.get(session.state)
    return Condition(Presence(session.state), listening, _at_rest(session.since, signs), why, session.machine)


def _as_heard(signs: Signs) -> Condition:
    """No sensor sees it, but its waker listens. A waker can listen during a turn too."""
    if signs.asked_at:
        return Condition(Presence.WAITING, True, signs.asked_at)
    if signs.paused_at and signs.worked_at and signs.paused_at > signs.worked_at:
        return Condition(Presence.IDLE, True, _at_rest(signs.paused_at, signs), Stall.IDLE)
    return Condition(Presence.IDLE, True)


def _unheard(signs: Signs) -> Condition:
    """Some clients have neither a sensor nor a waker. What the agent did after it was last seen shows that it runs."""
    last = max(signs.sightings, key=lambda each: each.last_alive_at, default=None)
    for state, at in ((Presence.WAITING, signs.asked_at), (Presence.WORKING, signs.worked_at)):
        if at and (last is None or at > last.last_alive_at + _unreported(last)):
            return Condition(state, False, at)
    if last is None:
        return Condition(Presence.GONE, False, why=Stall.UNHEARD)
    why = Stall.ENDED if last.state is SessionState.DONE else Stall.SILENT
    return Condition(Presence.GONE, False, last.last_alive_at, why, last.machine)


def _at_rest(since: datetime, signs: Signs) -> datetime:
    """A new pointer is about to wake the agent, so its time at rest starts again."""
    return max(since, signs.pointed_at or since)


def _unreported(session: LastSeen) -> timedelta:
    """A machine that fell silent may have run on until its next report was due."""
    return timedelta(seconds=0 if session.state is SessionState.DONE else limits.REPORT_S)

"""Reserving paths. A reservation goes by the seq of the entry that made it."""

from collections.abc import Iterable, Sequence

from actors.chain import kinds
from actors.chain.words import Paths
from actors.rules.model import blanks, sides
from actors.rules.model.lookup import Nearby
from actors.rules.model.registry import rule
from actors.rules.model.state import Reservation
from actors.rules.model.turn import Turn
from bus import limits
from bus.access.identity import Right
from bus.contract.reservations import EndReservations, OwnReservation, OwnReservations, ReleasedGlobs, Reserve
from bus.contract.states import State
from bus.refusals import Code, Refusal
from bus.repos.globs import Matcher, wildcard_cost
from bus.wire import stamp


@rule(Reserve)
def reserve(turn: Turn, cmd: Reserve) -> OwnReservations:
    turn.require(Right.RESERVE)
    result = OwnReservations(reservations=[])
    match cmd.action:
        case "reserve":
            _take(turn, cmd)
        case "renew":
            _renew(turn, cmd)
        case "release":
            result["released"] = _release(turn, cmd)
    for mine in _held_by(turn, turn.actor):
        held = OwnReservation(
            paths=blanks.quote(mine.seq, "paths"), shared=mine.shared, expires_at=stamp(mine.expires_at)
        )
        result["reservations"].append({**held, "task": mine.claim} if mine.claim else held)
    return result


@rule(EndReservations)
def end_reservations(turn: Turn, cmd: EndReservations) -> ReleasedGlobs:
    turn.require(Right.MODERATE)
    if theirs := _held_by(turn, turn.circle.member(cmd.identity).id):
        sides.require_own(turn.circle, turn.actor, theirs[0].holder, theirs[0].seq)
        turn.record(kinds.PathsReleased(reservations=[each.seq for each in theirs]))
    return {"released": _count(theirs)}


def _take(turn: Turn, cmd: Reserve) -> None:
    claim = _own_claim(turn, cmd.task) if cmd.task else None
    _require_apart(turn, cmd)
    if clash := _clash_nearby(turn, cmd.paths, Matcher(), shared=cmd.shared):
        raise _held_nearby(turn, clash[1], f"Your path {clash[0]}", "reserved")
    _release(turn, cmd)  # what is reserved again is held once, on the new terms
    if _count(_held_by(turn, turn.actor)) + len(cmd.paths) > limits.GLOBS:
        raise Refusal(Code.BLOCKED, f"You may hold {limits.GLOBS} globs here. Release some, or use wider ones.")
    if _count(_live(turn)) + len(cmd.paths) > limits.RESERVED_GLOBS:
        raise Refusal(Code.BLOCKED, f"This circle has {limits.RESERVED_GLOBS} globs reserved. Try again later.")
    _require_affordable(turn, cmd.paths)
    turn.record(kinds.PathsReserved(shared=cmd.shared, lasts_s=cmd.lasts_s, claim=claim), Paths(paths=cmd.paths))


def _require_affordable(turn: Turn, paths: Sequence[str]) -> None:
    """Every later reservation and check is compared with these, while the host does nothing else."""
    if not (added := wildcard_cost(paths)):
        return
    advice = "Nothing was reserved. Give plain paths or whole folders, as in src/**"
    if added + _cost(_held_by(turn, turn.actor)) > limits.OWN_WILDCARD_COST:
        message = "Together, your globs here would have too many wildcards, braces and brackets."
        raise Refusal(Code.BLOCKED, f"{message} {advice}, or release some.")
    if added + _cost(_live(turn)) > limits.CIRCLE_WILDCARD_COST:
        message = "Together, this circle's globs would have too many wildcards, braces and brackets."
        raise Refusal(Code.BLOCKED, f"{message} {advice}.")


def _renew(turn: Turn, cmd: Reserve) -> None:
    if not (mine := _named(turn, cmd)):
        raise Refusal(Code.NOT_FOUND, "You hold no such reservation here; it may have run out. Reserve it again.")
    matcher = Matcher()
    for each in mine:  # two circles can have gained a common member since both reserved
        if clash := _clash_nearby(turn, each.paths, matcher, shared=each.shared):
            raise _held_nearby(turn, clash[1], "One of your paths", "renewed")
    turn.record(kinds.PathsRenewed(reservations=[each.seq for each in mine], lasts_s=cmd.lasts_s))


def _release(turn: Turn, cmd: Reserve) -> int:
    """What is left of a reservation is reserved anew, for the time that it had left."""
    if mine := _named(turn, cmd):
        turn.record(kinds.PathsReleased(reservations=[each.seq for each in mine]))
    released = _count(mine)
    for each in mine:
        if cmd.paths and (kept := [path for path in each.paths if path not in cmd.paths]):
            if sides.before_sharing(turn.circle, each.seq):  # reserving the rest anew would show it to the guests
                raise Refusal(Code.INVALID, "That reservation is from before the sharing. Release all its paths first.")
            left_s = max(round((each.expires_at - turn.now).total_seconds()), 1)
            fact = kinds.PathsReserved(shared=each.shared, lasts_s=left_s, claim=each.claim)
            turn.record(fact, Paths(paths=kept))
            released -= len(kept)
    return released


def _require_apart(turn: Turn, cmd: Reserve) -> None:
    rivals = [each for each in _live(turn) if each.holder != turn.actor and not (cmd.shared and each.shared)]
    rivals = [each for each in rivals if sides.reads(turn.circle, turn.actor, each.seq)]
    taken, matcher = {glob: each for each in rivals for glob in each.paths}, Matcher()
    for number, path in enumerate(cmd.paths, 1):
        if glob := matcher.overlapping(path, taken):
            other = taken[glob]
            holder, until = turn.circle.members[other.holder].name, stamp(other.expires_at)
            message = (
                f"Your path {number} overlaps what {holder} holds until {until}. Nothing was reserved. "
                "Ask them, or work on something else; the action list shows their paths."
            )
            raise Refusal(Code.CONFLICT, message, holder=holder, expires_at=until)


def _clash_nearby(turn: Turn, paths: Sequence[str], matcher: Matcher, *, shared: bool) -> tuple[int, Nearby] | None:
    """The number of the first path that overlaps a reservation in another circle, and that reservation.

    Another tenant's own circles are left out, or a caller could find out their paths by trying.
    """
    if (nearby := turn.lookup.neighbourhood) is None:
        return None
    if not nearby.complete:
        raise Refusal(Code.BLOCKED, "Too much is reserved in the circles that share members with this one. Try later.")
    rivals = [
        each
        for each in nearby.reservations
        if each.holder != turn.actor and not (shared and each.shared) and turn.caller.tenant in each.tenants
    ]
    taken = {glob: each for each in rivals for glob in each.paths}
    for number, path in enumerate(paths, 1):
        if glob := matcher.overlapping(path, taken):
            return number, taken[glob]
    return None


def _held_nearby(turn: Turn, other: Nearby, which: str, done: str) -> Refusal:
    """The holder, the circle and the expiry are named only to a caller who may read that circle."""
    names = turn.lookup.neighbourhood.circle_names if turn.lookup.neighbourhood else {}
    if Right.READ not in turn.caller.ceiling or not (circle := names.get((turn.actor, other.circle))):
        message = f"{which} overlaps what someone else holds. Nothing was {done}."
        return Refusal(Code.CONFLICT, f"{message} Work on something else, or ask the human.")
    holder, until = other.holder_name, stamp(other.expires_at)
    message = (
        f"{which} overlaps what {holder} holds in {circle} until {until}. Nothing was {done}. "
        "Ask them, or work on something else; the action list shows their paths."
    )
    return Refusal(Code.CONFLICT, message, holder=holder, circle=circle, expires_at=until)


def _own_claim(turn: Turn, ref: str) -> str:
    task = turn.circle.task(ref)
    if task.state is not State.CLAIMED or task.assignee != turn.actor or task.expired(turn.now):
        raise Refusal(Code.WRONG_STATE, "You hold no claim on that task. Claim it first, or leave `task` out.")
    return task.id


def _named(turn: Turn, cmd: Reserve) -> list[Reservation]:
    """The caller's reservations that have one of the paths; with none given, those for the task, or else all."""
    mine = _held_by(turn, turn.actor)
    if cmd.paths:
        return [each for each in mine if set(each.paths) & set(cmd.paths)]
    return [each for each in mine if (each.claim or "").startswith(cmd.task or "")]


def _live(turn: Turn) -> list[Reservation]:
    return [each for each in turn.circle.reservations.values() if each.expires_at > turn.now]


def _held_by(turn: Turn, holder: str) -> list[Reservation]:
    return sorted((each for each in _live(turn) if each.holder == holder), key=lambda each: each.seq)


def _count(reservations: Iterable[Reservation]) -> int:
    return sum(len(each.paths) for each in reservations)


def _cost(reservations: Iterable[Reservation]) -> int:
    return wildcard_cost(glob for each in reservations for glob in each.paths)

"""What belongs to which tenant in a shared circle. A side is a tenant's id; any other circle has only its host's.

A guest's share is what was written from the latest sharing on. All that came before belongs to the host. The rules use
this module, and the views `shown_*` apply the same limit to reads.
"""

from collections.abc import Iterable

from actors.rules.model.state import Circle, Task
from bus.access.identity import Right
from bus.refusals import Code, Refusal


def of(circle: Circle, identity: str | None) -> str:
    """The side of a member, or of one who has left."""
    return circle.sharing.tenant if circle.sharing and identity in circle.sharing.guests else circle.tenant


def before_sharing(circle: Circle, seq: int) -> bool:
    return circle.sharing is not None and seq < circle.sharing.since


def reads(circle: Circle, identity: str | None, seq: int) -> bool:
    return not before_sharing(circle, seq) or of(circle, identity) == circle.tenant


def owner(circle: Circle, author: str | None, seq: int) -> str:
    """The side to which an entry belongs, and which moderates it."""
    return circle.tenant if before_sharing(circle, seq) else of(circle, author)


def reading(circle: Circle, task: Task) -> set[str]:
    """The sides that can read a task's spec. A human of each must approve it."""
    if circle.sharing is None or before_sharing(circle, task.spec_seq):
        return {circle.tenant}
    return {circle.tenant, circle.sharing.tenant}


def requesting(circle: Circle, task: Task) -> set[str]:
    return {owner(circle, task.requester, task.spec_seq)}


def involved(circle: Circle, task: Task) -> set[str]:
    """The sides that asked for a task, proposed it, do it, or are asked to take it over."""
    parties = (task.requester, task.proposer, task.assignee, task.delegate)
    return {owner(circle, party, task.spec_seq) for party in parties if party}


def humans(circle: Circle, right: Right, sides: Iterable[str]) -> list[str]:
    """The humans of these sides who have this right."""
    wanted = set(sides)
    return [id_ for id_ in circle.humans_who_may(right) if of(circle, id_) in wanted]


def require_readable(circle: Circle, identity: str, seq: int, what: str) -> None:
    if not reads(circle, identity, seq):
        raise Refusal(Code.FORBIDDEN, f"{what} is from before the sharing, so it belongs to the host tenant. Ask them.")


def require_host(circle: Circle, identity: str, what: str) -> None:
    if of(circle, identity) != circle.tenant:
        raise Refusal(Code.FORBIDDEN, f"Only the host tenant can {what}. Ask their Lead Link.")


def require_own(circle: Circle, identity: str, author: str, seq: int) -> None:
    if owner(circle, author, seq) != of(circle, identity):
        raise Refusal(Code.FORBIDDEN, f"Seq {seq} belongs to the other tenant. Ask their Lead Link.")

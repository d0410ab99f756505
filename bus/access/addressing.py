"""Which circle a caller means. The doors and the query service read `circle` the same way."""

from collections.abc import Mapping

from bus.refusals import Code, Refusal, listing, nearest

NO_CIRCLE = "00000000-0000-0000-0000-000000000000"
SHORT_ID = 8  # as in a wake line


def choose_circle(names: Mapping[str, str], wanted: str | None) -> str:
    """The id of the circle meant, given the caller's circles as id -> name. Any other circle does not exist."""
    if not names:
        raise Refusal(Code.NOT_FOUND, "You are in no circle yet. A human gives you a role: agent-room role assign.")
    if wanted is None:
        found = list(names)
    else:
        found = [id_ for id_, name in names.items() if wanted in (id_, name)]
        found = found or [id_ for id_, name in names.items() if name.startswith(f"{wanted}@")]
        found = found or [id_ for id_ in names if len(wanted) >= SHORT_ID and id_.startswith(wanted)]
    if not found:
        raise Refusal(Code.NOT_FOUND, f"You are in no such circle. {nearest(wanted or '', names.values())}")
    if len(found) > 1:
        raise Refusal(Code.INVALID, f"Say which circle: {listing(sorted(names[id_] for id_ in found))}.")
    return found[0]

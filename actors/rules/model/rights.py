"""Rights come from roles. The rules and the query service both use this module."""

from collections.abc import Iterable
from dataclasses import dataclass

from bus.access.identity import POSSIBLE_RIGHTS, Kind, Principal, Right
from bus.refusals import Code, Refusal


@dataclass(frozen=True, slots=True)
class Role:
    id: str
    name: str
    rights: frozenset[Right]


LEAD_LINK = "lead-link"
SPONSOR = "sponsor"  # a human who also approves the tasks of her own agents
CONTRIBUTOR = frozenset(
    {Right.READ, Right.POST, Right.PROPOSE, Right.CLAIM, Right.REVIEW, Right.ARTIFACT, Right.RESERVE, Right.GOVERN}
)
BUILT_IN = {
    name: Role(name, name, rights)
    for name, rights in {
        LEAD_LINK: frozenset(Right),
        "facilitator": CONTRIBUTOR | {Right.FACILITATE},
        "secretary": CONTRIBUTOR | {Right.RECORD},
        SPONSOR: CONTRIBUTOR,
        "contributor": CONTRIBUTOR,
        "guest": frozenset({Right.READ}),
    }.items()
}


def granted(kind: Kind, roles: Iterable[Role]) -> frozenset[Right]:
    """What roles give to this kind of identity. No role makes an agent an approver."""
    return POSSIBLE_RIGHTS[kind] & frozenset().union(*(role.rights for role in roles))


def effective(principal: Principal, roles: Iterable[Role]) -> frozenset[Right]:
    return granted(principal.kind, roles) & principal.ceiling


def require(right: Right, principal: Principal, roles: Iterable[Role]) -> None:
    if right not in POSSIBLE_RIGHTS[principal.kind]:
        raise Refusal(Code.FORBIDDEN, f"Only a human can {right}. Post an ask to `human`.")
    if right not in granted(principal.kind, roles):
        raise Refusal(Code.FORBIDDEN, f"Your roles here lack the right `{right}`. Ask the circle's Lead Link for one.")
    if right not in principal.ceiling:
        raise Refusal(Code.FORBIDDEN, f"Your token's ceiling lacks the right `{right}`. Ask an admin for another.")

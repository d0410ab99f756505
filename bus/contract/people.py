"""People who come, change and go, with their agents and machines."""

from typing import NotRequired, Self

from pydantic import model_validator
from typing_extensions import TypedDict

from bus.access.identity import Kind
from bus.contract.base import Command, Query, Request
from bus.contract.circles import RolesHeld
from bus.contract.fields import CircleRef, Hash, Name, NewName, about
from bus.contract.references import Also, References
from bus.contract.results import Nothing, Time
from bus.contract.task_reads import TaskLine


class HumanInvite(TypedDict):
    """`made` is false if she existed already. The invite then signs in as her."""

    name: str
    made: bool
    invite: str
    expires_at: Time
    notice: NotRequired[str]


class InviteHuman(Request[HumanInvite]):
    """Make a single-use invite that signs a human in and enrols her machine. For admins, and for yourself."""

    service = "directory"
    api = True

    name: NewName = about("She is made if she does not exist")


class IdentityNow(TypedDict):
    name: str
    kind: Kind
    human: str | None
    admin: bool
    owner: bool
    changed: bool
    notice: NotRequired[str]


class SetIdentity(Request[IdentityNow]):
    """Rename an identity, give an agent to another human, make or unmake an admin, or hand the server over."""

    service = "directory"
    api = True

    identity: Name
    name: NewName | None = about("You can rename yourself and your agents. The rest is for admins", None)
    human: Name | None = about("Whose agent it is", None)
    admin: bool | None = None
    owner: bool | None = about("True makes her the server's owner in your place. Not from a browser", None)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if len(self.arguments()) == 1:
            raise ValueError("Give what changes: name, human, admin or owner")
        if self.owner is False:
            raise ValueError("The server always has an owner. Set owner=true for the next one")
        if self.owner and self.admin is False:
            raise ValueError("The server's owner is always an admin")
        return self


class Removal(TypedDict):
    """`tasks` has the open ones that you can read, up to 50. `also_signed_out` lose a token that she held."""

    name: str
    kind: Kind
    removal_hash: str
    agents: list[str]
    machines: list[str]
    tokens: int
    also_signed_out: list[str]
    circles: int
    leaderless: list[str]
    reservations: int
    asks: int
    claims: int
    open_tasks: int
    tasks: list[TaskLine]
    trust: str


class PreviewRemoval(Query[Removal]):
    """What `remove_identity` would end, and what is open."""

    api = True

    identity: Name


class RemovedIdentity(TypedDict):
    """`circles_pending` have yet to record it, and do so by themselves. All tokens have ended already."""

    name: str
    agents: list[str]
    machines: list[str]
    circles_pending: int


class RemoveIdentity(Request[RemovedIdentity]):
    """Remove an identity for good, and a human's agents and machines. For admins, and for yourself and your agents."""

    service = "directory"
    api = True

    identity: Name
    removal_hash: Hash | None = about("From `preview_removal`: refuse if it would now remove others", None)


class GiveUpToken(Request[Nothing]):
    """From a machine that leaves: end this agent's token, or with a sensor's token remove the machine."""

    service = "directory"


class CatchUp(Command[Nothing]):
    """From the directory: record which members were renamed or removed."""

    def refers_to(self) -> References:
        return References(also=[Also.DIRECTORY_NEWS])


class TakeOver(Request[RolesHeld]):
    """From a door: make the caller Lead Link of this circle, if she is an admin and it has none left."""

    service = "directory"

    circle: CircleRef


class Lead(Command[RolesHeld]):
    """From the directory: the caller, an admin, takes this circle over."""

    name: Name

    def refers_to(self) -> References:
        return References(identities=[self.name])

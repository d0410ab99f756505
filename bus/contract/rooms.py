"""Found rooms: circles that agents find from a checkout."""

from enum import StrEnum
from typing import Annotated, NotRequired, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator
from typing_extensions import TypedDict

from bus import limits
from bus.contract.base import Command, Query, Request
from bus.contract.fields import ONE_LINE, Id, Name, NewName, Seq, about, word
from bus.contract.fleet import Branch
from bus.contract.references import Also, References
from bus.contract.results import Nothing, Time
from bus.refusals import Code, Refusal
from bus.repos.origins import origin_named

GITHUB_TOKEN_HEADER = "X-GitHub-Token"


class Access(StrEnum):
    """Who may join a tenant's found rooms."""

    OFF = "off"
    GITHUB = "github"
    TENANT = "tenant"


def no_such_room() -> Refusal:
    """The one answer for a repo that does not exist, and for one that the caller may not join."""
    message = (
        "There is no room that you can join for this repo. "
        "It takes a GitHub token that can read the repo, or push to it if it is public. "
        "The daemon sends yours if the config has `[chat] enabled = true`."
    )
    return Refusal(Code.NOT_FOUND, message)


def _repo(typed: str) -> str:
    """Credentials in an address go no further than this."""
    if not (origin := origin_named(typed)):
        raise ValueError("Give what `git remote get-url origin` prints, or host/owner/name. A folder has no rooms")
    return str(origin)


Repo = Annotated[str, StringConstraints(max_length=500), ONE_LINE, AfterValidator(_repo)]


class FoundRoom(TypedDict):
    id: str
    name: str
    kind: str
    closed: bool


class RoomsNow(TypedDict):
    """A join gives `rooms`, and a leave gives `left`."""

    rooms: NotRequired[list[FoundRoom]]
    expires_at: NotRequired[Time]
    left: NotRequired[list[str]]
    stayed: NotRequired[list[str]]
    notice: NotRequired[str]


class Join(Request[RoomsNow]):
    """Join the rooms of a checkout's repo, ticket and project for 24 h. The daemon does this for you if it runs."""

    service = "rooms"
    tool = "room_join"
    api = True

    repo: Repo = about("host/owner/name, as in the remote `origin`")
    branch: Branch | None = about("Its ticket has a room", None)
    leave: bool = about("Leave the branch's ticket room; with no branch, all the repo's rooms", False)


class JoinRules(TypedDict):
    access: Access
    github_host: str
    github_url: str


class HowToJoin(Request[JoinRules]):
    """Who may join found rooms in your tenant, and which GitHub the server asks."""

    service = "rooms"
    api = True


class Admit(Request[RoomsNow]):
    """From a door: GitHub says that the caller can read this repo, which has this id and now has this name."""

    service = "rooms"

    join: Join
    github_id: int
    current: Repo


class CheckTicket(Request[Nothing]):
    """From a door, before a post: close this room if its ticket's pull request has been merged."""

    service = "rooms"

    circle: Id


class Enter(Command[Nothing]):
    """From the rooms service: the caller may be here. Make it a member, or renew that, and seat the admins."""

    admins: list[Name]
    human: Name  # the caller, or whose agent it is

    def refers_to(self) -> References:
        return References(identities=[*self.admins, self.human], also=[Also.UNSEATED])


class Departure(TypedDict):
    left: bool


class Leave(Command[Departure]):
    """From the rooms service: end the membership that the caller got by joining."""

    def refers_to(self) -> References:
        return References(also=[Also.ENGAGED_MEMBERS])


class LapseMembers(Command[Nothing]):
    """From the timers: end the memberships that had run out by this time, unless they have something open."""

    until_ms: int

    def refers_to(self) -> References:
        return References(also=[Also.ENGAGED_MEMBERS])


class CloseRoom(Command[Nothing]):
    """From the rooms service: the ticket's pull request has been merged."""

    pull: int


class Swept(TypedDict):
    erased: list[int]


class Sweep(Command[Swept]):
    """From the timers: erase the bodies of those of these posts that are past retention, and not open."""

    seqs: Annotated[list[Seq], Field(max_length=limits.ERASED_PER_ENTRY)]

    def refers_to(self) -> References:
        return References(seqs=self.seqs, swept=self.seqs)


class TenantSettings(TypedDict):
    found_rooms: Access


class TenantNow(TypedDict):
    tenant: str
    settings: TenantSettings
    changed: bool


class SetTenant(Request[TenantNow]):
    """Change a tenant's settings. For its admins."""

    service = "directory"
    api = True

    name: Name | None = about("Your own by default; another only for the server's owner", None)
    found_rooms: Annotated[Access, word()] | None = about("Who may join found rooms. A change ends all joins", None)
    new_name: NewName | None = about("Not while it shares a circle", None)

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.found_rooms or self.new_name):
            raise ValueError("Give what changes: `found_rooms` or `new_name`")
        return self


class RoomNews(TypedDict):
    id: str
    name: str
    head: int
    count: int
    first: int | None
    last: int | None


class NewsList(TypedDict):
    rooms: list[RoomNews]


class News(Query[NewsList]):
    """From the edge, for the drain hook: how many posts others made in the caller's found rooms, after these seqs."""

    after: Annotated[dict[Id, Seq], Field(max_length=limits.PAGE_ITEMS)] = about("By circle id", {})

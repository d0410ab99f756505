"""What an actor loads for one batch, because its commands refer to it."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from actors.chain.entry import Entry, Link
from actors.chain.kinds import ArtifactPut, Asked, ContentErased, ContentReleased, RoleUnassigned
from actors.rules.model.keychain import Keychain
from actors.rules.model.state import Member
from bus.access.identity import SYSTEM
from bus.pointers import Pointer
from bus.wire import Json


@dataclass(frozen=True, slots=True)
class Stored:
    """Content that is in the database, whether or not it may be read."""

    task: str | None = None
    quarantined: bool = False


@dataclass(frozen=True, slots=True)
class Version:
    """One version of an artifact."""

    name: str
    artifact: str
    version: int
    seq: int
    author: str
    shown: bool


@dataclass(frozen=True, slots=True)
class Nearby:
    """A reservation in another circle, which one check would enforce together with this circle's."""

    circle: str
    seq: int
    holder: str
    holder_name: str
    paths: list[str]
    shared: bool
    expires_at: datetime
    tenants: list[str]  # its circle's own, and the one that the circle is shared with


@dataclass(frozen=True, slots=True)
class Neighbourhood:
    """The nearby reservations that were live at one moment."""

    at: datetime
    reservations: list[Nearby]
    circle_names: dict[tuple[str, str], str]  # by caller and circle, for the circles that the caller may read
    complete: bool  # false if there were too many to load


@dataclass(frozen=True, slots=True)
class Addressed:
    identity: str
    pointer: Pointer


@dataclass(frozen=True, slots=True)
class ChangedIdentity:
    id: str
    name: str
    removed_by: str | None
    demoted: bool  # she is no longer an admin


@dataclass(frozen=True, slots=True)
class WaitingPost:
    """An open ask or handoff, and who has yet to answer it."""

    seq: int
    author: str
    is_ask: bool
    asked: frozenset[str]


@dataclass(frozen=True, slots=True)
class DirectoryNews:
    changed: tuple[ChangedIdentity, ...] = ()
    admins: tuple[Member, ...] = ()  # only for a found room
    waiting: tuple[WaitingPost, ...] = ()


@dataclass(slots=True)
class Lookup:
    """What was fetched for a batch because its commands refer to it."""

    entries: dict[int, Entry] = field(default_factory=dict)
    words: dict[int, Json] = field(default_factory=dict)
    identities: dict[str, Member] = field(default_factory=dict)  # of its tenants, by the names they have here
    stored: dict[int, Stored] = field(default_factory=dict)
    versions: dict[int, Version] = field(default_factory=dict)  # by seq
    neighbourhood: Neighbourhood | None = None
    unseated: set[tuple[str, str]] = field(default_factory=set)  # an identity, and a role that was taken from it
    news: DirectoryNews = DirectoryNews()
    circle_names: set[str] = field(default_factory=set)  # of those wanted, the ones that other circles have
    open_asks: int = 0
    keychains: dict[str, Keychain] = field(default_factory=dict)  # of the humans who sent its commands
    # The next two only grow during a batch. What a batch closes is swept or let go by a later one.
    open_posts: set[int] = field(default_factory=set)
    engaged: set[str] = field(default_factory=set)  # members with an open pointer, ask or task

    def quarantined(self, seq: int) -> bool:
        return seq in self.stored and self.stored[seq].quarantined

    def learn(self, link: Link) -> None:
        """Keep up with the batch's own entries."""
        entry, fact = link.entry, link.entry.fact
        self.entries[entry.seq] = entry
        if type(fact) is Asked:
            self.engaged.add(entry.actor)
            self.open_asks += 1
        elif type(fact) is RoleUnassigned and entry.actor not in (SYSTEM, fact.identity):
            self.unseated.add((fact.identity, fact.role))
        if link.content:
            fields = vars(fact)
            self.stored[entry.seq] = Stored(fields.get("task"), bool(fields.get("quarantined")))
            if not self.quarantined(entry.seq):
                self.words[entry.seq] = link.content.words
            if isinstance(fact, ArtifactPut):
                about = (fact.artifact, fact.version, entry.seq, entry.actor, not fact.quarantined)
                self.versions[entry.seq] = Version(link.content.words["name"], *about)
        elif isinstance(fact, ContentReleased):
            self.stored[fact.seq] = Stored()
            self._show(fact.seq, shown=True)
        elif isinstance(fact, ContentErased):
            for seq in fact.seqs:
                self.stored.pop(seq, None)
                self.words.pop(seq, None)
                self._show(seq, shown=False)

    def learn_pointer(self, addressed: Addressed) -> None:
        self.open_posts.add(addressed.pointer["seq"])
        self.engaged.add(addressed.identity)

    def _show(self, seq: int, *, shown: bool) -> None:
        if seq in self.versions:
            self.versions[seq] = replace(self.versions[seq], shown=shown)

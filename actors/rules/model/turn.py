"""One command's turn: what a rule may look at, and what it has decided so far."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from uuid import UUID

from actors.chain.entry import SALT_BYTES, Content, Entry, Link
from actors.chain.kinds import ArtifactPut, Asked, ContentErased, ContentReleased, Decision, Fact, RoleUnassigned
from actors.chain.words import Words
from actors.rules.model import rights
from actors.rules.model.allowances import DEFAULT_QUOTAS, Quotas
from actors.rules.model.evolve import evolve
from actors.rules.model.meters import UNUSED, Meter, millis
from actors.rules.model.state import Circle, Member
from bus.access.identity import SYSTEM, Kind, Principal, Right
from bus.pointers import Pointer, Reason
from bus.refusals import Code, Refusal
from bus.wire import Json

RandomBytes = Callable[[int], bytes]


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


@dataclass(slots=True)
class Lookup:
    """What was fetched for a batch because its commands refer to it."""

    entries: dict[int, Entry] = field(default_factory=dict)
    words: dict[int, Json] = field(default_factory=dict)
    identities: dict[str, Member] = field(default_factory=dict)  # of its tenants, by the names they have here
    stored: dict[int, Stored] = field(default_factory=dict)
    versions: dict[int, Version] = field(default_factory=dict)  # by seq
    neighbourhood: Neighbourhood | None = None
    unseated: set[str] = field(default_factory=set)  # identities from whom the role of Lead Link was taken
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
        elif type(fact) is RoleUnassigned and fact.role == rights.LEAD_LINK:
            self.unseated.add(fact.identity)
        if link.content:
            self.stored[entry.seq] = Stored(getattr(fact, "task", None), bool(getattr(fact, "quarantined", None)))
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


@dataclass(frozen=True, slots=True)
class Void:
    """Ends the circle's earlier pointers that match all that is given, except those of the identities in `spare`."""

    identity: str | None = None
    seq: int | None = None
    task: str | None = None
    reason: Reason | None = None
    spare: tuple[str, ...] = ()

    def ends(self, addressed: Addressed) -> bool:
        return (
            self.identity in (None, addressed.identity)
            and self.seq in (None, addressed.pointer["seq"])
            and self.task in (None, addressed.pointer["task"])
            and self.reason in (None, addressed.pointer["reason"])
            and addressed.identity not in self.spare
        )


@dataclass(slots=True)
class Turn:
    circle: Circle  # as this turn's entries have left it
    principal: Principal | None  # None when the room itself acts
    now: datetime
    lookup: Lookup
    random: RandomBytes
    quotas: Quotas = DEFAULT_QUOTAS
    meters: Mapping[str, Meter] = field(default_factory=dict)
    metered: dict[str, Meter] = field(default_factory=dict)  # those that this turn changed
    links: list[Link] = field(default_factory=list)
    pointers: list[Addressed] = field(default_factory=list)
    voids: list[Void] = field(default_factory=list)
    now_ms: int = field(init=False)

    def __post_init__(self) -> None:
        self.now_ms = millis(self.now)

    @property
    def actor(self) -> str:
        return self.principal.id if self.principal else SYSTEM

    @property
    def caller(self) -> Principal:
        if self.principal is None:
            raise Refusal(Code.FORBIDDEN, "Only a member can do this.")
        return self.principal

    @property
    def agent(self) -> Principal | None:
        return self.principal if self.principal and self.principal.kind is Kind.AGENT else None

    def meter(self, key: str) -> Meter:
        return self.metered.get(key) or self.meters.get(key, UNUSED)

    def require(self, right: Right) -> None:
        rights.require(right, self.caller, self.circle.roles_of(self.actor))

    def can(self, right: Right) -> bool:
        return self.principal is not None and right in self.principal.ceiling and self.circle.may(self.actor, right)

    @contextmanager
    def as_the_system(self) -> Iterator[None]:
        """Entries recorded inside this block have the actor `system`, not the caller."""
        principal, self.principal = self.principal, None
        yield
        self.principal = principal

    def new_id(self) -> str:
        return str(UUID(bytes=self.random(16), version=4))

    def record(self, fact: Fact, words: Words | None = None) -> int:
        """Append an entry, and return its seq."""
        circle, by = self.circle, self.principal
        if by and by.issuer and isinstance(fact, Decision):
            fact = fact.model_copy(update={"issuer": by.issuer, "issued_s": by.issued_s})
        content = Content.of(words, self.random(SALT_BYTES)) if words else None
        entry = Entry(
            circle.id, circle.head + 1, self.now, self.actor, fact, content.hash if content else None, circle.head_hash
        )
        self.links.append(link := Link.seal(entry, content))
        self.circle = evolve(circle, entry, link.hash, content.words if content else None)
        return entry.seq

    def point(
        self,
        identities: Iterable[str | None],
        reason: Reason,
        task: str | None = None,
        *,
        actor_too: bool = False,
        seq: int | None = None,
    ) -> list[Member]:
        """Point members at an entry, by default the last, and return them. The actor only with `actor_too`."""
        members, skipped = self.circle.members, None if actor_too else self.actor
        pointed = [members[id_] for id_ in dict.fromkeys(identities) if id_ in members and id_ != skipped]
        for member in pointed:
            id_ = self.random(6).hex()
            pointer = Pointer(id=id_, circle=self.circle.id, seq=seq or self.circle.head, reason=reason, task=task)
            self.pointers.append(Addressed(member.id, pointer))
        return pointed

    def void(self, void: Void) -> None:
        self.voids.append(void)
        self.pointers = [addressed for addressed in self.pointers if not void.ends(addressed)]

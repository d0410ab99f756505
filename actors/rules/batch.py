"""Deciding a batch of orders, one after the other, into what one transaction will write."""

from collections.abc import MutableMapping
from dataclasses import dataclass, field
from datetime import datetime

from actors.chain.entry import Link
from actors.rules.decide import decide
from actors.rules.guards import loops
from actors.rules.guards.records import record_refusal
from actors.rules.guards.rewind import rewound
from actors.rules.model.allowances import DEFAULT_QUOTAS, Quotas
from actors.rules.model.brakes import Brakes
from actors.rules.model.lookup import Addressed, Lookup
from actors.rules.model.meters import CIRCLE, UNUSED, Meter, millis
from actors.rules.model.receipts import Order, Receipt, Receipts
from actors.rules.model.state import Circle
from actors.rules.model.turn import RandomBytes, Turn, Void
from actors.rules.telling import told
from bus.contract.people import Lead
from bus.contract.rooms import Enter
from bus.contract.sharing import Share, Unshare
from bus.refusals import Code, Refusal, Unrecorded, internal, unavailable

FROM_OUTSIDE = (Enter, Lead, Share, Unshare)  # no door offers these: a service has checked the caller


@dataclass(slots=True)
class Batch:
    before: Circle
    now: datetime
    random: RandomBytes
    lookup: Lookup = field(default_factory=Lookup)
    known: Receipts = field(default_factory=Receipts)
    quotas: Quotas = DEFAULT_QUOTAS
    brakes: Brakes = field(default_factory=Brakes)
    meters: MutableMapping[str, Meter] = field(default_factory=dict)  # kept up to date as orders are taken

    circle: Circle = field(init=False)
    links: list[Link] = field(default_factory=list)
    pointers: list[Addressed] = field(default_factory=list)
    voids: list[Void] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)  # the new ones
    nonces: list[str] = field(default_factory=list)  # those that it spends
    metered: set[str] = field(default_factory=set)  # the keys of the meters that changed
    bugs: list[Exception] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.circle = self.before

    def tidy_meters(self) -> None:
        """Before the first order: drop the meters that are spent, and rewind the others if the clock stepped back."""
        now_ms = millis(self.now)
        for key, meter in list(self.meters.items()):
            spent = key != CIRCLE and meter.is_spent(now_ms, of_member=key in self.circle.members)
            tidied = UNUSED if spent else rewound(meter, now_ms)
            if spent or tidied != meter:
                self.meters[key] = tidied
                self.metered.add(key)

    def take(self, order: Order, *, late: bool = False) -> Receipt:
        """Decide one order. Its refusal or failure does not affect the others in the batch."""
        if receipt := self.known.by_command.get(order.id):
            return receipt
        try:
            self._admit(order)
            if late and order.key.hash not in self.known.by_key:
                raise unavailable("The command waited too long.")
            return self._decide(order)
        except Refusal as refusal:
            return self.refuse(order, refusal)
        except Exception as bug:  # noqa: BLE001 - the batch supervises its rules
            self.bugs.append(bug)
            return self.refuse(order, internal())

    def refuse(self, order: Order, refusal: Refusal) -> Receipt:
        return self.known.by_command.get(order.id) or self._keep(Receipt.refusal(order.id, refusal, self.now))

    def adopt(self, turn: Turn) -> None:
        self.circle = turn.circle
        self.links += turn.links
        if turn.signature:
            turn.keychain.spent.add(nonce := turn.signature.statement["nonce"])
            self.nonces.append(nonce)
        for void in turn.voids:
            self.pointers = [addressed for addressed in self.pointers if not void.ends(addressed)]
        self.voids += turn.voids
        self.pointers += turn.pointers
        self.meters.update(turn.metered)
        self.metered.update(turn.metered)
        for link in turn.links:
            self.lookup.learn(link)
        for addressed in turn.pointers:
            self.lookup.learn_pointer(addressed)

    def _admit(self, order: Order) -> None:
        """A refusal here is not recorded in the chain. The doors put it in the audit table."""
        if principal := order.principal:
            self.brakes.require_token(principal, self.now)
            if principal.id not in self.circle.members and not isinstance(order.command, FROM_OUTSIDE):
                raise Refusal(Code.NOT_FOUND, "You are in no such circle. Your status lists those that you are in.")
            self.brakes.require_running(principal, self.circle.id)

    def _decide(self, order: Order) -> Receipt:
        turn = self._turn(order)
        try:
            if receipt := self.known.retried(order.key):
                return receipt
            result = {**decide(turn, order.command), **told(turn, self.brakes)}
        except Refusal as refusal:
            self._record(order, refusal)
            raise
        self.adopt(turn)
        seqs = tuple(link.entry.seq for link in turn.links)
        return self._keep(Receipt.success(order.id, order.key, result, self.now, seqs))

    def _record(self, order: Order, refusal: Refusal) -> None:
        """It uses a new turn, so whatever the refused turn had decided is dropped."""
        if order.principal and order.principal.id in self.circle.members and not isinstance(refusal, Unrecorded):
            record_refusal(turn := self._turn(order), order.command, refusal.code)
            if isinstance(refusal, loops.Looping):
                loops.flag(turn, refusal.agents)
            self.adopt(turn)

    def _turn(self, order: Order) -> Turn:
        return Turn(self.circle, order.principal, self.now, self.lookup, self.random, self.quotas, self.meters)

    def _keep(self, receipt: Receipt) -> Receipt:
        self.receipts.append(receipt)
        self.known.add(receipt)
        return receipt

"""Checking an export line by line. The numbered steps are those of docs/chain.md."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import rfc8785

from actors.chain.entry import FORMAT, GENESIS, SALT_BYTES, hash_of, sha256
from actors.chain.kinds import CircleShared, ContentErased, ContentReleased, TaskProposed, TaskRevised
from bus.contract.sharing import BEFORE_SHARING
from bus.signing.checkpoints import Checkpoint, VerifierKey
from bus.signing.merkle import Tree
from bus.wire import Json, loads

MALFORMED = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)
SPEC_KINDS = (TaskProposed.kind, TaskRevised.kind)


class Broken(Exception):
    """The log is not what was written. `seq` is the first bad entry, or 0 for the header."""

    def __init__(self, seq: int, why: str) -> None:
        super().__init__(f"seq {seq}: {why}" if seq else f"header: {why}")
        self.seq = seq
        self.why = why


@dataclass(frozen=True, slots=True)
class Verified:
    circle: str
    size: int
    head: str
    withheld: int = 0  # in a guest's export: how many entries lack their words, which are from before the sharing


@dataclass(slots=True)
class Trust:
    """What the verifier brings along. With no keys, a file is checked against the key that it names itself."""

    keys: list[VerifierKey] = field(default_factory=list)
    kept: Checkpoint | None = None
    passkeys: list[str] = field(default_factory=list)  # fingerprints; one of them must have approved a proof's task
    signer: VerifierKey | None = None  # set once a header's signature has been checked

    def checkpoint_in(self, header: Json) -> Checkpoint | None:
        if not (header.get("checkpoint") or self.keys):
            return None
        try:
            checkpoint = Checkpoint.parse(header["checkpoint"])
            self.signer = checkpoint.signer(self.keys or [VerifierKey.parse(header["key"])])
        except MALFORMED:
            raise Broken(0, "there is no checkpoint, or it is damaged") from None
        if not self.signer:
            raise Broken(0, "the checkpoint is not signed by this key; `key show --all` lists the earlier ones")
        if not checkpoint.is_of(header["circle"]):
            raise Broken(0, "the checkpoint is of another circle")
        return checkpoint


def verify_export(lines: Iterable[str], trust: Trust | None = None) -> Verified:
    return verify_entries(*read_header(lines), trust or Trust())


def read_header(lines: Iterable[str]) -> tuple[Json, Iterator[str]]:
    """The header, and the lines after it."""
    filled = (line for line in lines if line.strip())
    try:
        header = loads(next(filled, ""))
        if header["format"] != FORMAT:
            raise Broken(0, f"this version reads format {FORMAT} only; upgrade agent-room")
        if "decisions_of" in header:
            return header, filled
        if "task" not in header and (header["size"] < 0 or not header["head"]):
            raise Broken(0, "the size is negative, or the head is missing")
        if not isinstance(header["circle"], str):
            raise Broken(0, "the circle's id is not a text")
        return header, filled
    except MALFORMED:
        raise Broken(0, "the first line is not the header of an export or a proof") from None


def verify_entries(header: Json, lines: Iterable[str], trust: Trust) -> Verified:
    promised = Verified(header["circle"], header["size"], header["head"])
    signed, kept = trust.checkpoint_in(header), trust.kept
    if kept and not kept.is_of(promised.circle):
        raise Broken(0, "the checkpoint that you kept is of another circle")
    chain, tree = Chain(promised.circle), Tree()
    for line in lines:
        if chain.size == promised.size:
            raise Broken(chain.size + 1, f"the header promises only {promised.size} entries")
        tree.append(bytes.fromhex(chain.extend(line)["hash"]))
        # 10. The log begins with what a kept checkpoint covers.
        if kept and kept.size == tree.size and kept.root != tree.root:
            raise Broken(1, f"somewhere from here to seq {kept.size}, the log differs from the checkpoint you kept")
    chain.finish(promised.size, promised.head)
    # 9. It is the log that was signed.
    for checkpoint in (signed, kept):
        if checkpoint and checkpoint.size > tree.size:
            raise Broken(tree.size + 1, f"the log ends before this entry, but a checkpoint covers {checkpoint.size}")
    if signed and (signed.size, signed.root) != (tree.size, tree.root):
        raise Broken(1, f"somewhere from here to seq {tree.size}, the log differs from what was signed")
    return replace(promised, withheld=chain.withheld)


class SeqSet:
    """A bit for each seq, in blocks that go once they are empty, so a long erased stretch costs next to nothing."""

    def __init__(self) -> None:
        self._blocks: dict[int, int] = {}

    def add(self, seq: int) -> None:
        block, bit = divmod(seq, 4096)
        self._blocks[block] = self._blocks.get(block, 0) | 1 << bit

    def discard(self, seq: int) -> bool:
        block, bit = divmod(seq, 4096)
        bits = self._blocks.pop(block, 0)
        if left := bits & ~(1 << bit):
            self._blocks[block] = left
        return left != bits

    def first(self) -> int | None:
        return min(
            (block * 4096 + (bits & -bits).bit_length() - 1 for block, bits in self._blocks.items()), default=None
        )


class Chain:
    """A circle's chain, as far as it has been checked."""

    def __init__(self, circle: str, size: int = 0, head: str = GENESIS) -> None:
        self.circle = circle
        self.size = size
        self.head = head
        self._missing = SeqSet()  # content that is not there, with no reason so far
        self._quarantined = SeqSet()  # content that is not there because it was held
        self.withheld = 0
        self._awaits_sharing: int | None = None  # the first withheld seq that no `circle.shared` has followed yet

    def extend(self, line: str) -> Json:
        """Check the next line, and return it parsed."""
        seq = self.size + 1
        try:
            link: Json = loads(line)
            self._check_entry(seq, link["entry"], link["hash"])
            # 6. A sharing explains the content that is marked as withheld before it.
            if link["entry"]["kind"] == CircleShared.kind:
                self._awaits_sharing = None
            if link.get("withheld") == BEFORE_SHARING and link["content"] is None:
                self.withheld += 1
                self._awaits_sharing = self._awaits_sharing or seq
            else:
                self._check_content(seq, link["entry"], link["salt"], link["content"])
            self._account_for_content(link["entry"])
        except MALFORMED:
            raise Broken(seq, "the line is cut short or is not an entry") from None
        self.size, self.head = seq, link["hash"]
        return link

    def finish(self, size: int, head: str) -> None:
        # 7. The chain ends where it is said to.
        if self.size < size:
            raise Broken(self.size + 1, f"the entry is missing; there should be {size}")
        # 8. No content is missing without a reason.
        if unexplained := self._missing.first() or self._awaits_sharing:
            raise Broken(unexplained, "the content is missing, and the chain gives no reason")
        if self.head != head:
            raise Broken(self.size, "the last entry is not the circle's head")

    def _check_entry(self, seq: int, entry: Json, hash_: str) -> None:
        # 1. It is this circle's next entry.
        if entry["v"] != FORMAT or entry["circle"] != self.circle:
            raise Broken(seq, "the entry is of another circle or format")
        if entry["seq"] != seq:
            raise Broken(seq, f"the entry is missing or out of order; seq {int(entry['seq'])} stands in its place")
        # 2. It is unchanged.
        if hash_of(entry) != hash_:
            raise Broken(seq, "the entry does not match its hash")
        # 3. It follows the one before.
        if entry["prev"] != self.head:
            raise Broken(seq, "the entry does not follow the one before it; one of the two was replaced")

    def _check_content(self, seq: int, entry: Json, salt: str | None, content: Json | None) -> None:
        # 4. Its content is unchanged, or is noted as missing.
        if content is None:
            if entry["content"] is not None:
                (self._quarantined if "quarantined" in entry["data"] else self._missing).add(seq)
            return
        salted = bytes.fromhex(salt or "")
        if len(salted) != SALT_BYTES or sha256(salted + rfc8785.dumps(content)) != entry["content"]:
            raise Broken(seq, "the content does not match its hash")
        # 5. A spec has the hash by which it is approved.
        if entry["kind"] in SPEC_KINDS and hash_of(content) != entry["data"]["spec_hash"]:
            raise Broken(seq, "the spec does not match its spec_hash")

    def _account_for_content(self, entry: Json) -> None:
        # 6. An erasure explains missing content for good; after a release, quarantine no longer does.
        if entry["kind"] == ContentErased.kind:
            for seq in entry["data"]["seqs"]:
                self._missing.discard(seq)
                self._quarantined.discard(seq)
        elif entry["kind"] == ContentReleased.kind and self._quarantined.discard(entry["data"]["seq"]):
            self._missing.add(entry["data"]["seq"])

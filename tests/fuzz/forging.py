"""Making every hash and signature of a file fit, as anyone can with a key of their own, and verifying a file."""

import hashlib
import io
import json
from base64 import b64encode
from contextlib import redirect_stdout, suppress
from unittest.mock import patch

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from typer import Exit

from actors.chain import decisions, proof  # noqa: F401 - `verify` imports these too late to be instrumented
from actors.chain.entry import GENESIS, hash_of, sha256
from actors.chain.verify import MALFORMED, SPEC_KINDS
from bus.signing import merkle
from bus.signing.checkpoints import Checkpoint, VerifierKey, public_bytes
from ops.cli.output import mode
from ops.cli.verify import verify
from ops.common.problem import Problem
from tests.fuzz.inputs import FIXTURES, lines_of, with_file

LEAVES = 256


class Signer:
    def __init__(self, name):
        self._private = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(name.encode()).digest())
        self._name = name
        self.key = str(VerifierKey(name, public_bytes(self._private)))

    def note(self, origin, size, root):
        return Checkpoint.sign(f"{self._name}/{origin}", size, root, self._name, self._private).note

    def export(self, header, *links):
        head = GENESIS
        for link in links:
            link["entry"]["prev"] = head
            head = _seal(link)
        note = self.note(header["circle"], len(links), _root([_leaf(link) for link in links]))
        return [header | {"head": head, "checkpoint": note, "key": self.key}, *links]

    def proof(self, *lines):
        links, leaves = [line for line in lines if "entry" in line], []
        for link in links:
            _seal(link)
            if not 0 < (seq := int(link["entry"]["seq"])) <= LEAVES:
                raise ValueError("no place in the tree")
            leaves += [bytes(32)] * (seq - len(leaves))
            leaves[seq - 1] = _leaf(link)
        for link in links:
            spans = merkle.inclusion_path(int(link["entry"]["seq"]) - 1, len(leaves))
            link["path"] = [b64encode(_root(leaves[start:end])).decode() for start, end in spans]
        signed = {"checkpoint": self.note(lines[0]["circle"], len(leaves), _root(leaves)), "key": self.key}
        return [line if "entry" in line else line | signed for line in lines]

    def decisions(self, header, *lines):
        root, lines = bytes(32), [header, *(line for line in lines if "signature" not in line)]
        for line in lines:
            root = decisions.extended(root, line)
        origin = decisions.origin_of(header["decisions_of"], header["since"], header["until"], decisions.END)
        return [*lines, {"signature": self.note(origin, len(lines), root), "key": self.key}]

    def signed(self, lines):
        first = lines[0]
        return (self.decisions if "decisions_of" in first else self.proof if "task" in first else self.export)(*lines)


ROOM, FORGER = Signer("room"), Signer("forger")


def fixture_exports():
    return [parsed(path.read_bytes()) for path in sorted(FIXTURES.glob("export-*.jsonl"))]


def parsed(data):
    return [json.loads(line) for line in io.StringIO(data.decode("utf-8-sig"), newline=None) if line.strip()]


def verdict_on(data, key=None):
    """What `verify --file` says. It may end only with a verdict or a `Problem`."""
    with redirect_stdout(io.StringIO()) as said, patch.object(mode, "json", True), suppress(Exit):
        try:
            with_file(data, lambda path: verify(file=path, keys=[key] if key else None))
        except Problem:
            return {"ok": False}
    return json.loads(said.getvalue())


def check_as_a_forgery(data):
    """A file that names its own key gets past every hash, so all that is in it reaches the code behind them."""
    try:
        forged = lines_of(FORGER.signed(parsed(data)))
    except (*MALFORMED, IndexError, OverflowError):
        return
    verdict_on(forged)
    assert not verdict_on(forged, ROOM.key)["ok"]


def is_original(link, originals):
    """`originals` has links by their hash. A file may lack words, but never shows other ones."""
    original, same = originals[link["hash"]], lambda name: rfc8785.dumps(link[name]) == rfc8785.dumps(original[name])
    return same("entry") and (link["content"] is None or same("content"))


def _seal(link):
    entry = link["entry"]
    if link["content"] is not None:
        entry["content"] = sha256(bytes.fromhex(link["salt"]) + rfc8785.dumps(link["content"]))
        if entry["kind"] in SPEC_KINDS:
            entry["data"]["spec_hash"] = hash_of(link["content"])
    link["hash"] = hash_of(entry)
    return link["hash"]


def _leaf(link):
    return hashlib.sha256(b"\0" + bytes.fromhex(link["hash"])).digest()


def _root(leaves):
    """By RFC 6962, and with none of the code under test."""
    if len(leaves) < 2:
        return leaves[0] if leaves else hashlib.sha256().digest()
    left = 1 << (len(leaves) - 1).bit_length() - 1
    return hashlib.sha256(b"\1" + _root(leaves[:left]) + _root(leaves[left:])).digest()

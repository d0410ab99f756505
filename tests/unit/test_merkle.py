import json
import os
from base64 import b64decode, b64encode
from hashlib import sha256
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given, settings
from hypothesis import strategies as st

from bus.signing import merkle
from bus.signing.checkpoints import Checkpoint, VerifierKey, public_bytes

VECTORS = os.environ.get("AGENT_ROOM_TEST_VECTORS")


def split(leaves):
    return max(2**power for power in range(len(leaves)) if 2**power < len(leaves))


def mth(leaves):
    """This and the next two are RFC 6962, section 2.1, as it stands."""
    if len(leaves) == 1:
        return sha256(b"\0" + leaves[0]).digest()
    return sha256(b"\1" + mth(leaves[: split(leaves)]) + mth(leaves[split(leaves) :])).digest()


def path(m, leaves):
    if len(leaves) == 1:
        return []
    k = split(leaves)
    return [*path(m, leaves[:k]), mth(leaves[k:])] if m < k else [*path(m - k, leaves[k:]), mth(leaves[:k])]


def subproof(m, leaves, whole=True):
    if m == len(leaves):
        return [] if whole else [mth(leaves)]
    if m <= (k := split(leaves)):
        return [*subproof(m, leaves[:k], whole), mth(leaves[k:])]
    return [*subproof(m - k, leaves[k:], False), mth(leaves[:k])]


@settings(derandomize=True, deadline=None, database=None)
@given(st.integers(1, 140), st.data())
def test_the_tree_and_its_proofs_agree_with_the_rfc(size, data):
    leaves, index, tree = [b"%d" % number for number in range(size)], data.draw(st.integers(0, size - 1)), merkle.Tree()
    for each in leaves:
        tree.append(each)

    def hashes(spans):
        return [merkle.joined([mth(leaves[start:end]) for start, end in span.subtrees()]) for span in spans]

    included, extended = hashes(merkle.inclusion_path(index, size)), hashes(merkle.consistency_path(index + 1, size))
    assert (tree.root, included, extended) == (mth(leaves), path(index, leaves), subproof(index + 1, leaves))
    for truth in (True, False):
        told = leaves[: index + 1] if truth else [*leaves[:index], b"other"]
        assert merkle.includes(tree.root, size, index, merkle.leaf(told[-1]), included) == truth
        assert merkle.extends(tree.root, size, mth(told), index + 1, extended) == truth


@pytest.mark.skipif(not VECTORS, reason="AGENT_ROOM_TEST_VECTORS is not set")
@pytest.mark.parametrize(
    ("name", "check", "fields"),
    [
        ("inclusion", merkle.includes, ("root", "treeSize", "leafIdx", "leafHash")),
        ("consistency", merkle.extends, ("root2", "size2", "root1", "size1")),
    ],
)
def test_the_public_vectors(name, check, fields):
    vectors = [json.loads(line) for line in Path(VECTORS, f"merkle-{name}.jsonl").read_text().splitlines()]
    assert {vector["wantErr"] for vector in vectors} == {True, False}
    for vector in vectors:
        arguments = [b64decode(value) if isinstance(value := vector[field], str) else value for field in fields]
        assert check(*arguments, list(map(b64decode, vector["proof"] or ()))) != vector["wantErr"], vector


PRIVATE = Ed25519PrivateKey.from_private_bytes(bytes(32))
KEY = VerifierKey("example.com/room", public_bytes(PRIVATE))
SIGNED = Checkpoint.sign("example.com/room/shop", 7, bytes(range(32)), KEY.name, PRIVATE)


def test_a_note_survives_saving_and_the_signatures_of_others():
    cosigned = SIGNED.note + f"— witness.example {b64encode(bytes(68)).decode()}\n"
    for saved in (SIGNED.note.replace("\n", "\r\n"), SIGNED.note.strip(), f"{SIGNED.note}\n\n", cosigned):
        checkpoint = Checkpoint.parse(saved)
        assert (checkpoint.size, checkpoint.signer([VerifierKey.parse(f" {KEY}\r\n")])) == (7, KEY)


def test_a_changed_note_or_another_key_does_not_verify():
    assert Checkpoint.parse(SIGNED.note.replace("\n7\n", "\n6\n")).signer([KEY]) is None
    assert SIGNED.signer([VerifierKey(KEY.name, public_bytes(Ed25519PrivateKey.generate()))]) is None
    with pytest.raises(ValueError, match="not a key"):
        VerifierKey.parse(str(KEY).replace("room", "roam"))

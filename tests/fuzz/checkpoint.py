"""A checkpoint and a key: each is a ValueError or reads back the same, and a signature covers one text only."""

from contextlib import suppress

from bus.signing.checkpoints import Checkpoint, VerifierKey
from tests.fuzz.forging import fixture_exports

[HEADER] = [header for header, *_ in fixture_exports() if "checkpoint" in header][:1]
KEY, SIGNED = VerifierKey.parse(HEADER["key"]), Checkpoint.parse(HEADER["checkpoint"])


def seeds():
    note = SIGNED.note
    return [text.encode() for text in (str(KEY), note, note.replace("\n", "\r\n"), f"{note}— witness AAAAAAAA\n")]


def check(data):
    text, key, checkpoint = data.decode(errors="replace"), None, None
    with suppress(ValueError):
        key = VerifierKey.parse(text)
    with suppress(ValueError):
        checkpoint = Checkpoint.parse(text)
    if key:
        assert VerifierKey.parse(str(key)) == key
        assert (SIGNED.signer([key]) is not None) == (key == KEY)
    if checkpoint:
        assert Checkpoint.parse(checkpoint.note) == checkpoint
        if checkpoint.signer([KEY]):
            assert (checkpoint.origin, checkpoint.size, checkpoint.root) == (SIGNED.origin, SIGNED.size, SIGNED.root)

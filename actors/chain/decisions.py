"""The auditor's file: a header, the decisions and audit rows of a range of dates, and a signature over them all."""

import hashlib
from collections import Counter
from collections.abc import Iterable

import rfc8785

from actors.chain.verify import MALFORMED, Broken, Trust
from bus.signing.checkpoints import Checkpoint, VerifierKey
from bus.wire import Json, loads

END = "end"  # in the last signature's origin; those of earlier pages have the place to go on from


class NotIntact(Broken):
    """The file has no seqs, so the fault has no place."""

    def __init__(self, why: str) -> None:
        super().__init__(0, why)
        self.args = (why,)


def origin_of(tenant: str, since: str, until: str, place: str) -> str:
    """It has no slash, so it cannot pass for a circle's."""
    return f"decisions {tenant} {since} {until} {place}"


def extended(root: bytes, line: Json) -> bytes:
    return hashlib.sha256(root + rfc8785.dumps(line)).digest()


def verify_decisions(header: Json, lines: Iterable[str], trust: Trust) -> Json:
    """What the file covers, and how many decisions and audit rows it has."""
    counts, last = Counter[str](), None
    try:
        root = extended(bytes(32), header)
        for line in map(loads, lines):
            if last:
                raise NotIntact("there are lines after the signature")
            if "signature" in line:
                last = line
            else:
                root = extended(root, line)
                counts.update(line.keys())
        if last is None:
            raise NotIntact("the file is cut short: its last line, the signature, is missing")
        signed = Checkpoint.parse(last["signature"])
        trust.signer = signed.signer(trust.keys or [VerifierKey.parse(last["key"])])
        origin = origin_of(header["decisions_of"], header["since"], header["until"], END)
        about = {name: header[name] for name in ("tenant", "since", "until", "made_at", "made_by")}
    except MALFORMED:
        raise NotIntact("a line is cut short, or is not part of this file") from None
    if not trust.signer:
        raise NotIntact("the file is not signed by this key; `key show --all` lists the earlier ones")
    if (signed.origin.rpartition("/")[2], signed.root) != (origin, root):
        raise NotIntact("the lines are not those that were signed")
    return about | {"decisions": counts["decision"], "audit_rows": counts["audit"]}

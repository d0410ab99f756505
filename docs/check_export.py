"""Verifies an export of format 1. Usage: python check_export.py EXPORT KEY. Needs: pip install rfc8785 cryptography"""

import json
import sys
from base64 import b64decode, b64encode
from hashlib import sha256

import rfc8785
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey


def check(holds, why):
    if not holds:
        sys.exit(f"broken: {why}")


def digest(value, salt=b""):
    return sha256(salt + rfc8785.dumps(value)).hexdigest()


def tree_hash(leaves):
    if len(leaves) == 1:
        return sha256(b"\x00" + leaves[0]).digest()
    half = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\x01" + tree_hash(leaves[:half]) + tree_hash(leaves[half:])).digest()


with open(sys.argv[1], encoding="utf-8-sig") as file:
    header, *lines = (json.loads(line) for line in file if line.strip())

if "size" not in header:
    sys.exit("This is not an export. Check a task's proof or an auditor's file with: agent-room verify --file FILE")

head, missing = "0" * 64, {}  # by seq: whether quarantine explains it
withheld, shared_at = [], 0
for seq, line in enumerate(lines, 1):
    entry, content = line["entry"], line["content"]
    check((entry["v"], entry["circle"], entry["seq"], entry["prev"]) == (1, header["circle"], seq, head), f"seq {seq}")
    check((head := digest(entry)) == line["hash"], f"the hash of seq {seq}")
    if content is not None:
        salt = bytes.fromhex(line["salt"])
        check(len(salt) == 32 and digest(content, salt) == entry["content"], f"the content of seq {seq}")
        if entry["kind"] in ("task.proposed", "task.revised"):
            check(digest(content) == entry["data"]["spec_hash"], f"the spec of seq {seq}")
    elif line.get("withheld") == "before_sharing":
        withheld.append(seq)
    elif entry["content"]:
        missing[seq] = "quarantined" in entry["data"]
    if entry["kind"] == "circle.shared":
        shared_at = seq
    if entry["kind"] == "content.erased":
        for erased in entry["data"]["seqs"]:
            missing.pop(erased, None)
    if entry["kind"] == "content.released" and entry["data"]["seq"] in missing:
        missing[entry["data"]["seq"]] = False
check((len(lines), head) == (header["size"], header["head"]), "the end of the log")
check(all(missing.values()) and all(seq < shared_at for seq in withheld), "content is missing with no reason")

text, _, signatures = header["checkpoint"].rpartition("\n\n")
origin, size, root = text.split("\n")[:3]
ours = b64encode(tree_hash([bytes.fromhex(line["hash"]) for line in lines])).decode()
check(header["circle"] in origin.split("/") and (size, root) == (str(len(lines)), ours), "the checkpoint")

name, key_id, key = sys.argv[2].split("+", 2)
signed = [b64decode(line.split(" ")[2]) for line in signatures.splitlines() if line.startswith(f"— {name} ")]
signed = [signature[4:] for signature in signed if signature[:4].hex() == key_id]
check(signed, "the checkpoint is not signed by this key")
Ed25519PublicKey.from_public_bytes(b64decode(key)[1:]).verify(signed[0], f"{text}\n".encode())
print(f"intact: {size} entries" + (f", {len(withheld)} without their words from before a sharing" if withheld else ""))

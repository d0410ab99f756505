"""What the scripted model does: woken for a task, it claims and completes it; asked to, it calls a tool."""

import json
import re
from dataclasses import dataclass

ASSIGNED = re.compile(r"1 assigned task \(([0-9a-f]{8})\)\. Fetch")
ORDER = re.compile(r"Try-([0-9a-f]+)")
EVIDENCE = ["41 passed"]
LOOK = "Look at the room"
RESTING = "Nothing more to do."


@dataclass(frozen=True)
class Call:
    id: str
    tool: str
    arguments: dict


def order(tool, **arguments):
    """A prompt that has the model make this call. It is in hex, so that no quoting on the way changes it."""
    return f"Try-{json.dumps([tool, arguments]).encode().hex()}"


def next_call(said, called):
    """The first call that the conversation asks for and does not have yet."""
    calls = [Call("call_status", "room_status", {})] if LOOK in said else []
    calls += [Call(f"call_try_{n}", *json.loads(bytes.fromhex(each))) for n, each in enumerate(ORDER.findall(said))]
    for task in ASSIGNED.findall(said):
        calls.append(Call(f"call_claim_{task}", "room_claim_task", {"task": task}))
        calls.append(Call(f"call_complete_{task}", "room_complete_task", {"task": task, "evidence": EVIDENCE}))
    return next((call for call in calls if call.id not in called), None)

"""Checking a task's proof: a few entries, each with its path to a signed root, and the story that they must tell."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice

from actors.chain import kinds
from actors.chain.entry import FORMAT
from actors.chain.signatures import require_passkey, signed_by
from actors.chain.verify import MALFORMED, SPEC_KINDS, Broken, Chain, Trust
from bus import limits
from bus.access.identity import SYSTEM, Kind
from bus.contract.checks import CheckStatus
from bus.signing import merkle
from bus.signing.checkpoints import Checkpoint
from bus.wire import Json, loads, stamp

BY_HUMANS = (
    kinds.TaskEndorsed.kind,
    kinds.TaskApproved.kind,
    kinds.TaskOked.kind,
    kinds.TaskReassigned.kind,
    kinds.TaskRejected.kind,
)
NAMING_THE_CIRCLE = (kinds.CircleCreated.kind, kinds.CircleRenamed.kind)
NAMING_A_MEMBER = (kinds.RoleAssigned.kind, kinds.MemberRenamed.kind)
OF_DELIVERIES = (kinds.TaskSubmitted.kind, kinds.TaskChecked.kind, kinds.TaskDone.kind, kinds.TaskLanded.kind)
PROVEN_KINDS = (*SPEC_KINDS, *BY_HUMANS, *OF_DELIVERIES, kinds.TaskCancelled.kind)


def verify_proof(header: Json, lines: Iterable[str], trust: Trust) -> Json:
    """The task's story, and under `related` those of the proofs that follow it: a plan's steps, or a step's plan."""
    try:
        first, *related = (_story(*each, trust) for each in _proofs(header, lines))
        _require_related(first, related)
        if trust.passkeys:
            require_passkey([first, *related], trust.passkeys)
    except MALFORMED:
        raise Broken(0, "a line is cut short, or is not part of a proof") from None
    return first | {"related": related} if related else first


def _proofs(header: Json, lines: Iterable[str]) -> Iterator[tuple[Json, list[str]]]:
    own: list[str] = []
    for line in islice(lines, limits.PROOF_LINES * (limits.STEPS_EVER + 1)):
        if "entry" not in (parsed := loads(line)) and parsed["format"] == FORMAT and parsed["task"]:
            yield header, own
            header, own = parsed, []
        else:
            own.append(line)
    yield header, own


def _require_related(first: Json, related: list[Json]) -> None:
    """A plan's proof is followed by those of all its steps, and a step's by its plan's."""
    spec = first["steps"][0]
    for each in related:
        its_spec = each["steps"][0]
        belongs = its_spec.get("plan") == first["task"] or each["task"] == spec.get("plan")
        if each["circle"] != first["circle"] or not belongs:
            raise Broken(its_spec["seq"], "the file holds the proof of a task that has nothing to do with the first")
    listed = {step["task"] for step in (spec["content"] or {}).get("steps", ())}
    if related and not listed <= {each["task"] for each in related}:
        raise Broken(spec["seq"], "the proof of one of this plan's steps is missing")


def _story(header: Json, lines: Iterable[str], trust: Trust) -> Json:
    """One task's spec and steps, with each actor's name as the log has it."""
    if not (checkpoint := trust.checkpoint_in(header)):
        raise Broken(0, "a proof needs a checkpoint")
    links = [_included(line, header["circle"], checkpoint) for line in islice(lines, limits.PROOF_LINES)]
    steps = list(_steps(header, sorted(links, key=lambda link: link["entry"]["seq"])))
    if not steps:
        raise Broken(0, "the proof has no entry of its task")
    names = [link for link in links if link["entry"]["kind"] in NAMING_THE_CIRCLE and link["content"]]
    name = max(names, key=lambda link: link["entry"]["seq"])["content"]["name"] if names else None
    return {"circle": header["circle"], "name": name, "task": header["task"], "size": checkpoint.size, "steps": steps}


def _included(line: str, circle: str, checkpoint: Checkpoint) -> Json:
    entry = loads(line)["entry"]
    link = Chain(circle, entry["seq"] - 1, entry["prev"]).extend(line)
    leaf, path = merkle.leaf(bytes.fromhex(link["hash"])), [b64decode(each) for each in link["path"]]
    if not merkle.includes(checkpoint.root, checkpoint.size, entry["seq"] - 1, leaf, path):
        raise Broken(entry["seq"], "the entry is not in the log that was signed")
    return link


def _steps(header: Json, links: list[Json]) -> Iterator[Json]:
    """Each actor has the name that the log gave them at that step."""
    people: dict[str, Json] = {}
    earlier: dict[str, Json] = {}
    namings = (link for link in links if link["entry"]["kind"] in NAMING_A_MEMBER and link["content"])
    last_names = {link["entry"]["data"]["identity"]: link["content"]["name"] for link in namings}
    removed = {link["entry"]["data"]["identity"] for link in links if link["entry"]["kind"] == kinds.MemberRemoved.kind}
    for link in links:
        entry, data = link["entry"], link["entry"]["data"]
        if entry["kind"] in NAMING_A_MEMBER:
            kind = data.get("identity_kind") or people.get(data["identity"], {}).get("kind")
            people[data["identity"]] = {"name": (link["content"] or {}).get("name", data["identity"]), "kind": kind}
        elif entry["kind"] not in (*NAMING_THE_CIRCLE, kinds.MemberRemoved.kind):
            who = people.get(entry["actor"], {"name": entry["actor"], "kind": None})
            if why := _out_of_place(entry, header["task"], who, earlier):
                raise Broken(entry["seq"], why)
            earlier["spec" if entry["kind"] in SPEC_KINDS else entry["kind"]] = entry
            step = {name: entry[name] for name in ("seq", "at", "kind", "actor")}
            step |= {"by": who["name"], "spec_hash": earlier["spec"]["data"]["spec_hash"], "content": link["content"]}
            step |= {name: data[name] for name in ("assignee", "plan", "commit", "status", "concerns") if name in data}
            if "recovered_s" in data:
                step["passkeys_recovered_at"] = _time(data["recovered_s"])
            if (last_name := last_names.get(entry["actor"], who["name"])) != who["name"]:
                step["renamed_to"] = last_name
            if entry["actor"] in removed:
                step["removed"] = True
            yield step | signed_by(entry) | _issued(data, header, last_names)


def _issued(data: Json, header: Json, names: dict[str, str]) -> Json:
    """The signed entry has the issuer's id. If no entry has their name, it is only the header's word."""
    if not (issuer := data.get("issuer")):
        return {}
    name = names.get(issuer) or str(header.get("issuers", {}).get(issuer) or issuer)
    return {
        "token_issued_by": name,
        "token_issuer": issuer,
        "token_issued_at": _time(data["issued_s"]),
        "issuer_named_in_log": issuer in names,
    }


def _time(since_1970_s: int) -> str:
    """`fromtimestamp` would raise an OSError for some numbers, which passes for a file that cannot be read."""
    return stamp(datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=since_1970_s))


def _out_of_place(entry: Json, task: str, who: Json, earlier: dict[str, Json]) -> str | None:
    kind, data = entry["kind"], entry["data"]
    if kind not in PROVEN_KINDS or data["task"] != task:
        return "the entry is no step of this task"
    if (kind in SPEC_KINDS) == ("spec" in earlier):
        return "a proof begins with one spec"
    if "spec" in earlier and data.get("spec_hash") not in (None, earlier["spec"]["data"]["spec_hash"]):
        return "the entry is about another spec"
    if kind in BY_HUMANS and who["kind"] != Kind.HUMAN:
        return "nothing shows that a human did this"
    if kind == kinds.TaskSubmitted.kind and kinds.TaskApproved.kind not in earlier:
        return "no approval comes before this delivery"
    return _unfit_sign_off(entry, who, earlier) if kind == kinds.TaskDone.kind else None


def _unfit_sign_off(entry: Json, who: Json, earlier: dict[str, Json]) -> str | None:
    delivery = earlier.get(kinds.TaskSubmitted.kind)
    if not delivery or delivery["seq"] != entry["data"]["submission"]:
        return "the delivery that this signs off is missing"
    if entry["actor"] in (delivery["actor"], *delivery["data"].get("workers", ())):
        return "whoever delivered also signed off"
    if who["kind"] != Kind.HUMAN and not _may_an_agent(entry["actor"], delivery, earlier):
        return "an agent signed off a delivery that needed a human"
    return None


def _may_an_agent(by: str, delivery: Json, earlier: dict[str, Json]) -> bool:
    verdict = earlier.get(kinds.TaskChecked.kind, {}).get("data", {})
    passed = (verdict.get("submission"), verdict.get("status")) == (delivery["seq"], CheckStatus.PASSED)
    return not (delivery["data"].get("checked") or by == SYSTEM) or (passed and "concerns" not in verdict)

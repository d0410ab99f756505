"""The one place that turns an entry or an audit row into a sentence. The actor's name is put before it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from actors.chain import kinds
from actors.queries.pages import shortened
from bus.access.identity import SYSTEM
from bus.contract.checks import CheckStatus
from bus.prompts import Verdict
from bus.refusals import Code, listing
from bus.text.policy_words import counted, duration, proposal_in_words, settings_in_words
from bus.wire import Json

QUOTED_CHARS = 80
CHECKED = {
    CheckStatus.PASSED: "noted that {task} passed its checks",
    CheckStatus.FAILED: "noted that {task} failed its check",
    CheckStatus.UNCHECKED: "noted that no check ran on {task}",
}


@dataclass(frozen=True, slots=True)
class Context:
    """What an entry's ids stand for."""

    actor: str
    words: Json  # its own; empty if they are erased or withheld
    name: Callable[[str], str]
    title: str | None = None  # of its task
    role: str | None = None
    subject: str | None = None  # the text of its tension

    @property
    def task(self) -> str:
        return f"“{self.title}”" if self.title else "a task whose title cannot be shown"

    @property
    def tension(self) -> str:
        return quoted(self.subject) if self.subject else "a tension whose words cannot be shown"

    def names(self, ids: list[str]) -> str:
        return listing([self.name(id_) for id_ in ids])


def quoted(text: str) -> str:
    return f"“{shortened(' '.join(text.split()), QUOTED_CHARS)}”"


def _posted(verb: str, recipients: str = "to") -> Callable[[kinds.Posted, Context], str]:
    def says(fact: kinds.Posted, c: Context) -> str:
        to = f" {recipients} {c.names(fact.to)}" if fact.to else ""
        return " ".join(f"{verb}{to}".split())

    return says


def _settings(fact: kinds.CircleSet, _: Context) -> str:
    return f"set {settings_in_words(fact.changes)}"


def _assigned(fact: kinds.RoleAssigned, c: Context) -> str:
    if fact.identity == c.actor:
        return f"joined with the role {c.role}"
    return f"gave {c.name(fact.identity)} the role {c.role}"


def _unassigned(fact: kinds.RoleUnassigned, c: Context) -> str:
    if fact.identity == c.actor:
        return f"gave up the role {c.role}"
    return f"took the role {c.role} from {c.name(fact.identity)}"


def _erased(fact: kinds.ContentErased, _: Context) -> str:
    which = listing([f"#{seq}" for seq in fact.seqs], 5)
    why = {kinds.Why.RETENTION: ", as their retention had ended", kinds.Why.QUARANTINE: ", which nobody had released"}
    return f"erased the words of {which}{why.get(fact.why, '')}"


def _refusals(fact: kinds.ActionsRefused, c: Context) -> str:
    reasons = "; ".join(REFUSED[Code(code)] for code in fact.codes)
    return f"refused {c.name(fact.identity)} {counted(sum(fact.codes.values()), 'more time')}: {reasons}"


def _artifact(fact: kinds.ArtifactPut, c: Context) -> str:
    return f"saved version {fact.version} of {f'“{name}”' if (name := c.words.get('name')) else 'an artifact'}"


def _proposed(fact: kinds.TaskProposed, c: Context) -> str:
    if fact.covers:
        return f"proposed the plan {c.task}, with {counted(len(fact.covers), 'step')}"
    return f"proposed {'the step ' * bool(fact.plan)}{c.task} for {c.names(fact.suggested) or 'any agent'}"


def _for(assignee: str | None, c: Context) -> str:
    return f" for {c.name(assignee)}" if assignee else ""


def _ruled(fact: kinds.PromptRuled, c: Context) -> str:
    did = {Verdict.ALLOW: "allowed", Verdict.DENY: "denied", Verdict.ANSWER: "answered"}[fact.verdict]
    return f"noted that {c.name(fact.by)} {did} a prompt of {c.name(fact.agent)}, which held {c.task}"


SENTENCES: dict[type[kinds.Fact], Callable[[Any, Context], str]] = {
    kinds.CircleCreated: lambda f, c: "opened this room" if f.found else "made this circle",
    kinds.CircleClosed: lambda f, c: f"closed this room, since pull request {f.pull} was merged",
    kinds.CircleReopened: lambda f, c: "opened this room again",
    kinds.CircleRenamed: lambda f, c: f"renamed this circle to {c.words.get('name', 'another name')}",
    kinds.CircleArchived: lambda f, c: "archived this circle" if f.archived else "took this circle out of the archive",
    kinds.CircleTakenOver: lambda f, c: "took this circle over as an admin, since it had no Lead Link left",
    kinds.CircleRestored: lambda f, c: "restored this circle from a backup that ends here",
    kinds.CircleShared: lambda f, c: f"accepted the offer of {c.name(f.offered_by)} to share this circle",
    kinds.CircleUnshared: lambda f, c: "ended the sharing of this circle",
    kinds.CircleSet: _settings,
    kinds.RoleDefined: lambda f, c: f"gave the role {c.role} these rights: {', '.join(f.rights)}",
    kinds.RoleEnded: lambda f, c: f"ended the role {c.role}",
    kinds.RoleAssigned: _assigned,
    kinds.RoleUnassigned: _unassigned,
    kinds.MemberRenamed: lambda f, c: f"noted that a member is now called {c.words.get('name') or c.name(f.identity)}",
    kinds.MemberRemoved: lambda f, c: f"noted that {c.name(f.by)} removed {c.name(f.identity)}",
    kinds.Asked: _posted("asked", ""),
    kinds.Answered: _posted("answered", "and told"),
    kinds.HandedOff: _posted("handed work"),
    kinds.Announced: _posted("announced its work"),
    kinds.Noted: _posted("wrote a note"),
    kinds.Acknowledged: lambda f, c: "acknowledged",
    kinds.TaskProposed: _proposed,
    kinds.TaskRevised: lambda f, c: f"revised {c.task}",
    kinds.TaskEndorsed: lambda f, c: f"gave the first of two approvals to {c.task}{_for(f.assignee, c)}",
    kinds.TaskApproved: lambda f, c: f"approved {c.task}{_for(f.assignee, c)}" + ", with its plan" * bool(f.plan),
    kinds.TaskOked: lambda f, c: f"gave {c.task} the terminal ok",
    kinds.TaskRejected: lambda f, c: f"rejected {c.task}",
    kinds.TaskReassigned: lambda f, c: f"reassigned {c.task} to {c.name(f.assignee)}",
    kinds.DelegationAsked: lambda f, c: f"asked to pass {c.task} on to {c.name(f.delegate)}",
    kinds.DelegationDeclined: lambda f, c: f"left {c.task} with its assignee",
    kinds.TaskPrioritized: lambda f, c: f"gave {c.task} the priority {f.priority}",
    kinds.TaskOffered: lambda f, c: f"offered {c.task} to {c.name(f.agent)}",
    kinds.OfferEnded: lambda f, c: f"ended the offer of {c.task} to {c.name(f.agent)}",
    kinds.TaskClaimed: lambda f, c: f"claimed {c.task} for {duration(f.claim_s)}",
    kinds.TaskRenewed: lambda f, c: f"renewed its claim on {c.task} for {duration(f.claim_s)}",
    kinds.TaskNoted: lambda f, c: f"noted its progress on {c.task}",
    kinds.TaskReleased: lambda f, c: f"released the claim on {c.task}",
    kinds.TaskExpired: lambda f, c: f"ended the claim on {c.task}, which had run out",
    kinds.TaskSubmitted: lambda f, c: f"delivered {c.task}",
    kinds.TaskChecked: lambda f, c: CHECKED[f.status].format(task=c.task),
    kinds.TaskBounced: lambda f, c: f"sent {c.task} back, since its check failed",
    kinds.ReviewHandedOn: lambda f, c: f"handed the review of {c.task} on to {c.name(f.reviewer)}",
    kinds.TaskLanded: lambda f, c: f"noted that {c.task} has landed on the default branch",
    kinds.CheckerAdded: lambda f, c: f"added a checker of {c.words.get('name', 'a repository')}",
    kinds.CheckerRemoved: lambda f, c: "removed a checker",
    kinds.TaskDone: lambda f, c: f"accepted {c.task} as done" + ", since it passed its checks" * (c.actor == SYSTEM),
    kinds.TaskReturned: lambda f, c: f"sent {c.task} back",
    kinds.TaskCancelled: lambda f, c: f"cancelled {c.task}",
    kinds.PromptRuled: _ruled,
    kinds.ArtifactPut: _artifact,
    kinds.PathsReserved: lambda f, c: f"reserved {'shared ' * f.shared}paths for {duration(f.lasts_s)}",
    kinds.PathsRenewed: lambda f, c: f"renewed {counted(len(f.reservations), 'reservation')} for {duration(f.lasts_s)}",
    kinds.PathsReleased: lambda f, c: f"ended {counted(len(f.reservations), 'reservation')}",
    kinds.TensionRaised: lambda f, c: "raised a tension",
    kinds.ProposalMade: lambda f, c: f"proposed to {proposal_in_words(c.words)}, to resolve {c.tension}",
    kinds.ObjectionRaised: lambda f, c: f"objected to the proposal for {c.tension}",
    kinds.ObjectionWithdrawn: lambda f, c: f"withdrew an objection to the proposal for {c.tension}",
    kinds.ProposalAdopted: lambda f, c: f"adopted the proposal for {c.tension}",
    kinds.TensionDropped: lambda f, c: f"closed {c.tension} with nothing adopted",
    kinds.ContentReleased: lambda f, c: f"released #{f.seq} from quarantine",
    kinds.ContentErased: _erased,
    kinds.ActionRefused: lambda f, c: tried(f.op, f.code) + (f" ({c.task})" if c.title else ""),
    kinds.ActionsRefused: _refusals,
    kinds.AttemptRefused: lambda f, c: f"tried to {f.tried.in_words}, and its machine refused",
    kinds.AgentsStopped: lambda f, c: f"kept a message from {c.name(f.by)}, who stopped {c.names(f.agents)}",
    kinds.LoopDetected: lambda f, c: f"found {c.names(f.agents)} going round in a loop",
}


REFUSED = {
    Code.INVALID: "the request was not valid",
    Code.NOT_FOUND: "there was no such thing",
    Code.FORBIDDEN: "it was not allowed",
    Code.CONFLICT: "it clashed with something else",
    Code.WRONG_STATE: "it was not due",
    Code.STALE_SPEC: "what was shown had changed",
    Code.BLOCKED: "something else had to come first",
    Code.RATE_LIMITED: "a quota was used up",
    Code.LOOP: "it was part of a loop",
    Code.SECRET_FOUND: "it seemed to hold a secret",
    Code.CLOSED: "the room was closed",
    Code.STOPPED: "a kill switch was on",
    Code.UNAVAILABLE: "the room was busy",
    Code.UNCONFIRMED: "the room did not confirm it",
    Code.INTERNAL: "the server hit a bug",
}

# By an audit row's action. `target` is what it was done to, and `label` a value.
AUDITED = {
    "create_tenant": "made the tenant {target}",
    "set_tenant": "set who may join the found rooms of {target} to {label}",
    "rename_tenant": "renamed the tenant {label}, which is now {target}",
    "remove_tenant": "deleted the tenant {target}",
    "invite_human": "invited {target}",
    "set_identity": "changed {target}: {label}",
    "remove_identity": "removed {target}",
    "give_up_token": "gave up a token, as its machine left the room",
    "take_over": "took over the circle {target}",
    "create_identity": "made the identity {target}",
    "create_circle": "made the circle {target}",
    "invite_machine": "made an invite for {target}",
    "redeem_invite": "got a token on the machine {target}",
    "add_machine": "added the machine {target}",
    "rename_machine": "renamed a machine, which is now {target}",
    "remove_machine": "removed the machine {target}",
    "allow_prompt": "allowed a prompt of {target}, with the hash {label}",
    "deny_prompt": "denied a prompt of {target}, with the hash {label}",
    "answer_prompt": "answered a prompt of {target}, with the hash {label}",
    "add_passkey": "added the passkey {label}",
    "remove_passkey": "removed the passkey {label}",
    "recover_passkeys": "removed all passkeys of {target}, on the server's machine",
    "make_link": "made a sign-in link",
    "set_webhook": "changed their webhook",
    "set_push": "changed the notifications of one of their browsers",
    "rotate_token": "issued a new token for {target}",
    "revoke_token": "revoked access of {target}",
    "rotate_key": "made a new signing key",
    "offer_share": "offered to share the circle {target}",
    "accept_share": "accepted the offer to share {target}",
    "decline_share": "declined the offer to share {target}",
    "end_share": "ended the sharing of {target}, or its offer",
    "stop_token": "stopped a token of {target}",
    "resume_token": "resumed a token of {target}",
    "stop_identity": "stopped {target}",
    "resume_identity": "resumed {target}",
    "stop_circle": "stopped the circle {target}",
    "resume_circle": "resumed the circle {target}",
    "stop_tenant": "stopped the tenant {target}",
    "resume_tenant": "resumed the tenant {target}",
    "stop_server": "stopped the server",
    "resume_server": "resumed the server",
    **dict.fromkeys(("role.assigned", "role.unassigned", "role.defined", "role.ended"), "changed a role in {target}"),
    "circle.renamed": "renamed a circle, which is now {target}",
    "circle.archived": "archived {target}, or opened it again",
    "checker.added": "added a checker to {target}",
    "checker.removed": "removed a checker from {target}",
    "circle.set": "changed a setting of {target}",
}

# For an operation whose name is not a verb and its object
OPERATIONS = {
    "status": "read its status",
    "members": "list the members",
    "inbox": "read its inbox",
    "waiting": "read the queue",
    "account": "read the account",
    "govern": "take part in governance",
    "task_from_ask": "turn an ask into a task",
    "ok_task": "give the terminal ok",
    "put_artifact": "save an artifact",
    "reserve": "reserve paths",
    "set_circle": "change the settings",
    "erase_content": "erase words",
    "release_content": "release held words",
    "sign_in": "sign in",
}


def entry_in_words(fact: kinds.Fact, context: Context) -> str:
    return SENTENCES[type(fact)](fact, context)


def audit_in_words(row: Mapping[str, Any]) -> str:
    if row["code"]:
        return tried(row["action"], Code(row["code"])) + (f" ({row['times']} times)" if row["times"] > 1 else "")
    return AUDITED[row["action"]].format(target=row["target"], label=row["label"] or "another value")


def tried(op: str, code: Code) -> str:
    verb, _, thing = op.partition("_")
    article = "" if thing.endswith("s") else "an " if thing.startswith(tuple("aeiou")) else "a "
    what = OPERATIONS.get(op) or (f"{verb} {article}{thing.replace('_', ' ')}" if thing else verb)
    return f"was refused when trying to {what}: {REFUSED[code]}"


def subject_of(author: str | None) -> str:
    return "The room" if author == SYSTEM else author or "Someone unknown"

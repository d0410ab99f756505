"""Landing done tasks: what the user is told and asked between trying their merge and making it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from rich.text import Text

from bus import limits
from bus.contract.checks import CheckStatus, DeliveryInFull, GetDelivery, Unlanded
from bus.contract.states import State
from bus.contract.task_reads import GetTask, ListTasks, TaskInFull
from bus.refusals import Refusal
from bus.text.policy_words import counted
from bus.wire import Json
from ops.cli.api import Api
from ops.cli.output import can_ask, command, confirm, line, quoted, require_sure, say, shell_word, warn
from ops.client.checker.consent import question
from ops.client.checker.git import GitFailed
from ops.client.checker.judging import seen_checks
from ops.client.checker.landing import Finder, report_landing
from ops.client.checker.merging import Conflict, Destination, Draft, Work, draft
from ops.client.checker.recipe import recipe_at
from ops.client.checker.repos import Grants, Repo, checkers_of
from ops.client.checker.source import git_folder_of, source_at
from ops.client.checker.workshop import Plan, Workshop, dismantle
from ops.client.checkout import root_of
from ops.common.home import Home
from ops.common.problem import Problem
from ops.common.signals import unwinding_on_signals

NEEDS_YES = "That needs your yes"
NEWEST_TASKS = 50  # of each state, among which work that is not signed off is looked for
NOT_SIGNED_OFF = (State.APPROVED, State.CLAIMED, State.SUBMITTED, State.REWORK, State.CANCELLED)


@dataclass(frozen=True, slots=True)
class Done:
    """A done task whose commit a checker found. `excused` has the checks that had failed when a human accepted it."""

    task: TaskInFull
    delivery: DeliveryInFull
    commit: str
    excused: frozenset[str]

    @property
    def id(self) -> str:
        return self.task["task"]


def to_land(api: Api, found: TaskInFull, *, yes: bool = False) -> list[Done]:
    """The task itself, or a plan's steps."""
    name = found["task"][:8]
    if found["state"] != State.DONE:
        step = f" Review it first: agent-room task review {name}" if found["state"] == State.SUBMITTED else ""
        raise Problem(f"Task {name} is {found['state']}, and only a done task can land.{step}")
    steps = [step["task"] for step in found.get("steps", ()) if step["state"] == State.DONE]
    parts = [api.call(GetTask, circle=found["circle"], task=id_) for id_ in steps] or [found]
    if not (due := list(filter(None, (_with_commit(api, part) for part in parts)))):
        raise Problem(f"No checker found a commit of task {name}, so there is none to land. Merge its work with git.")
    if len({done.delivery["repo_id"] for done in due}) > 1:
        each = ", ".join(done.id[:8] for done in due)
        raise Problem(f"The steps of plan {name} are in several repositories. Land each in its own checkout: {each}")
    named = {part["task"] for part in parts if "delivery" in part and part["delivery"]["commit"]}
    if missed := ", ".join(sorted(id_[:8] for id_ in named - {done.id for done in due})):
        warn(f"No checker found the commit of step {missed}, so its work has to be merged with git.")
        require_sure("Land only the other steps?", f"Nothing was merged. {NEEDS_YES}", yes=yes)
    return [replace(done, excused=_failed(found)) for done in due]


def _failed(task: TaskInFull) -> frozenset[str]:
    checks = task["delivery"]["checks"] if "delivery" in task else []
    return frozenset(check["name"] for check in checks if check["exit_code"])


def _with_commit(api: Api, task: TaskInFull) -> Done | None:
    if "delivery" not in task:
        return None
    delivery = api.call(GetDelivery, circle=task["circle"], task=task["task"])
    return (
        Done(task, delivery, commit, _failed(task)) if delivery["repo_id"] and (commit := delivery["commit"]) else None
    )


@contextmanager
def lander_at(api: Api, home: Home, folder: Path, done: Done, *, yes: bool) -> Iterator["Lander"]:
    """Where this machine is no checker of the repository, it makes a clone for this once."""
    if not (top := root_of(folder)):
        raise Problem(f"{folder} is in no git checkout. Run this in your checkout of the task's repository.")
    saved = checkers_of(home, git_folder_of(top)).get(done.task["circle"])
    repo = saved or _passing_repo(done.task["circle"], top)
    with unwinding_on_signals():
        try:
            yield Lander(api, home, repo, top, yes=yes)
        finally:
            if not saved:
                dismantle(home, repo)


def _passing_repo(circle: str, top: Path) -> Repo:
    source = source_at(top)
    return Repo(uuid4(), circle, source.repo_id(), source, Grants(), token="")


class Lander:
    def __init__(self, api: Api, home: Home, repo: Repo, folder: Path, *, yes: bool) -> None:
        self._api, self._home, self._repo, self._yes = api, home, repo, yes
        self._workshop = Workshop(home, repo)
        self._clone, self._branch = self._workshop.clone, repo.source.branch
        self._target, self._finder = Destination(folder, self._clone), Finder(self._clone)

    def land(self, tasks: Sequence[Done]) -> tuple[Json, list[Text]]:
        """All of them in this order, or none. Returns the result for a script, and for a person."""
        self._fetch()
        earlier = {done.id: self._predecessors(done) for done in tasks}
        involved = list({each.id: each for done in tasks for each in [*earlier[done.id], done]}.values())
        landed = self._landings(involved)
        due = [done for done in tasks if done.id not in landed]
        checks = self._merge(due, earlier, landed) if due else {}
        now = self._landings(involved) if due else landed
        unknown = {each.id: now[each.id] for each in involved if each.id in now and "landed" not in each.task}
        said = [self._outcome(each, now, landed) for each in involved if each in tasks or each.id not in landed]
        said += self._tell_the_room(unknown) + (self._how_to_push() if due else [])
        return {"branch": self._branch, "merged": bool(due), "landed": now.get(tasks[-1].id), "checks": checks}, said

    def _merge(self, due: list[Done], earlier: dict[str, list[Done]], landed: dict[str, str]) -> dict[str, int]:
        try:
            self._require_up_to_date(tip := self._target.tip())
            works = [self._work(done, [each for each in earlier[done.id] if each.id in landed]) for done in due]
            self._target.require_ready(merge := self._draft(tip, works, due))
            self._mention_undone(due)
            self._mention_strays(merge, due)
            checks = self._check(merge, due)
            self._target.take(merge)
        except Problem as problem:
            raise Problem(f"Nothing was merged. {problem}") from None
        return checks

    def _draft(self, tip: str, works: list[Work], due: list[Done]) -> Draft:
        try:
            return draft(self._clone, tip, works)
        except Conflict as conflict:
            say(line((str(conflict), "red")))
            self._suggest(due[works.index(conflict.work)], "resolve the conflict")
            raise Problem("There is a conflict.") from None

    def _fetch(self) -> None:
        try:
            self._clone.fetch()
        except GitFailed as failure:
            warn(f"Origin cannot be reached, so its {self._branch} may be ahead of yours. {failure}")

    def _predecessors(self, done: Done) -> list[Done]:
        """Oldest first, and back to those that have landed."""
        found, waiting = list[Done](), [done]
        ids = {done.id}
        while waiting and len(ids) < limits.UNLANDED:
            spec = waiting.pop(0).task["spec"]
            for id_ in [each for each in (spec["depends_on"] if spec else []) if each not in ids]:
                ids.add(id_)
                each = _with_commit(self._api, self._api.call(GetTask, circle=self._repo.circle, task=id_))
                if each and each.delivery["repo_id"] == done.delivery["repo_id"]:
                    found.insert(0, each)
                    waiting += [] if "landed" in each.task else [each]
        return found

    def _landings(self, tasks: list[Done]) -> dict[str, str]:
        """What the room has recorded counts only while git agrees, since a reset can have undone it."""
        recorded = {each.id: each.task["landed"] for each in tasks if "landed" in each.task}
        recorded = {id_: commit for id_, commit in recorded.items() if self._finder.is_on(commit)}
        sought = [Unlanded(task=each.id, commit=each.commit, base=each.delivery["base"]) for each in tasks]
        return self._finder.look([each for each in sought if each["task"] not in recorded]) | recorded

    def _require_up_to_date(self, tip: str) -> None:
        if (origins := self._clone.fetched_tip()) and not self._clone.contains(tip, origins):
            raise Problem(f"Origin's {self._branch} has commits that yours lacks. Run `git pull`, and then this again.")

    def _work(self, done: Done, landed: list[Done]) -> Work:
        if not self._clone.find(done.commit, fetching=False):
            if done.delivery["repo_id"] != self._repo.repo_id:
                raise Problem(f"Task {done.id[:8]} belongs to another repository. Run this in a checkout of that one.")
            raise Problem(f"The commit {done.commit[:12]} is neither here nor at origin. Have its branch pushed.")
        title = done.task["spec"]["title"] if done.task["spec"] else "(erased)"
        built_on = [each.commit for each in landed if self._clone.find(each.commit, fetching=False)]
        return Work(done.commit, f"Merge task {done.id[:8]}: {title}", built_on)

    def _mention_undone(self, due: list[Done]) -> None:
        if undone := ", ".join(done.id[:8] for done in due if "landed" in done.task):
            warn(f"Task {undone} has landed before, but neither your {self._branch} nor origin's has its work.")
            require_sure("That was undone, or not pushed yet. Land it again?", NEEDS_YES, yes=self._yes)

    def _mention_strays(self, merge: Draft, due: list[Done]) -> None:
        if strays := list(self._strays(merge, due)):
            say(line(("This would also bring in work that is not signed off:", "bold yellow")), *strays)
            require_sure("Land that too?", NEEDS_YES, yes=self._yes)

    def _strays(self, merge: Draft, due: list[Done]) -> Iterator[Text]:
        """Other tasks' deliveries, and commits that lie before the diff which the reviewer saw."""
        git, circle = self._clone.git, self._repo.circle
        incoming = git.text("rev-list", merge.head, f"^{merge.tip}", "--").split()
        for state in NOT_SIGNED_OFF:
            for each in self._api.call(ListTasks, circle=circle, state=state, limit=NEWEST_TASKS)["tasks"]:
                other = self._api.call(GetTask, circle=circle, task=each["task"])
                named = other["delivery"]["commit"] if "delivery" in other else None
                if named and any(commit.startswith(named) for commit in incoming):
                    yield line(f"  Task {each['task'][:8]}, which is {state}, with the commit {named[:12]}:")
                    yield quoted(each["title"])
        for base in dict.fromkeys(filter(None, (done.delivery["base"] for done in due))):
            if unseen := int(git.text("rev-list", "--count", base, f"^{merge.tip}", "--")):
                yield line(f"  {counted(unseen, 'commit')} from before the reviewed diff: git log HEAD..{base[:12]}")

    def _check(self, merge: Draft, due: list[Done]) -> dict[str, int]:
        try:
            recipe = recipe_at(self._clone, merge.tip)
            self._workshop.require_sandbox()
        except Problem as problem:
            warn(str(problem))
            require_sure("Merge it unchecked?", NEEDS_YES, yes=self._yes)
            return {}
        if (plan := self._workshop.plan(recipe, merge.head, merge.tip, merge.tip)).unapproved:
            self._target.fetch(merge)  # for the `git diff` that the question names
            self._require_yes_to_setup(plan)
        say(line(f"Checking the merge into {self._branch} in the sandbox: {', '.join(recipe.checks)}"))
        checks = seen_checks(self._workshop.run(plan))
        for check in checks:
            verdict = (f"failed with exit code {check.exit_code}", "red") if check.exit_code else ("passed", "green")
            say(line(f"  {check.name}: ", verdict), *([quoted(check.output)] * bool(check.exit_code and check.output)))
        if failed := {check.name for check in checks if check.exit_code}:
            self._require_excuse(failed, due)
        return {check.name: check.exit_code for check in checks}

    def _require_yes_to_setup(self, plan: Plan) -> None:
        say(line(("The merge changes the dependencies, so `setup` has to run again:", "bold yellow")))
        say(quoted(question(self._repo, self._clone, plan)["text"]))
        if not can_ask():
            raise Problem("New dependencies need your yes at a terminal, and --yes does not give it.")
        if not confirm("Run `setup` on these dependencies?"):
            raise Problem("Without `setup`, the merge cannot be checked.")

    def _require_excuse(self, failed: set[str], due: list[Done]) -> None:
        if new := failed.difference(*(done.excused for done in due)):
            had_passed = all(done.delivery["status"] == CheckStatus.PASSED for done in due)
            what = "The delivery passed, but its merge fails" if had_passed else "The merge fails"
            self._suggest(due[-1], "make the checks pass")
            raise Problem(f"{what}: {', '.join(sorted(new))}.")
        warn("These checks had already failed when a human accepted the task.")
        require_sure("Land it although it fails?", NEEDS_YES, yes=self._yes)

    def _suggest(self, done: Done, mending: str) -> None:
        reason = shell_word(f"Merge {self._branch}, and {mending}")
        by_hand = f"{'git fetch && ' if self._repo.source.remote else ''}git merge {done.commit[:12]}"
        say(line(f"Have the task's agent {mending}, and land the follow-up:"))
        say(command(f"task reopen {done.id[:8]} --reason {reason}"))
        say(line("Or do it yourself, unchecked:"), line("  ", (by_hand, "cyan")))

    def _outcome(self, done: Done, now: dict[str, str], before: dict[str, str]) -> Text:
        name = "Task ", (done.id[:8], "bold")
        if not (commit := now.get(done.id)):
            return line(*name, " is not part of this merge.")
        if done.id not in before:
            return line(*name, " has ", ("landed", "green"), f" on {self._branch}, with the commit {commit[:12]}.")
        is_here = self._finder.is_on(commit, self._repo.source.tips()[:1])
        lacking = "" if is_here else f" Your {self._branch} does not have that commit. Pull to get it."
        return line(*name, f" has landed already, with the commit {commit[:12]}.{lacking}")

    def _tell_the_room(self, landings: dict[str, str]) -> list[Text]:
        if not self._repo.token:
            later = "This checkout has no checker, so the room shows the landing only after you push."
            return [line(later)] if landings else []
        try:
            for task, commit in landings.items():
                report_landing(self._home, self._repo, task, commit)
        except (Problem, Refusal) as failure:
            return [line((f"The room does not show that yet. {failure}", "yellow"))]
        return []

    def _how_to_push(self) -> list[Text]:
        push = f"git push origin {shell_word(self._branch)}", "cyan"
        return [line("Nothing was pushed. To share it: ", push)] if self._repo.source.remote else []

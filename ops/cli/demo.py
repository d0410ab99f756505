"""`demo`: one task from ask to main, played by scripted agents in a tenant of its own."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, NoReturn, cast

from typer import Option

from bus import limits
from bus.contract.base import R, Request
from bus.contract.checks import CheckStatus, GetDelivery
from bus.contract.circles import AssignRole, CreateCircle, Members, Status
from bus.contract.directory import CreateIdentity
from bus.contract.inbox import Inbox
from bus.contract.posts import GetMessage, Post
from bus.contract.task_reads import GetTask
from bus.contract.tasks import ApproveTask, ClaimTask, CompleteTask, CreateTask, RejectTask, ReviewTask
from bus.pointers import Pointer
from bus.refusals import Code, Refusal
from bus.wire import Json
from ops.bench.throwaway import throwaway_tenant
from ops.cli import consent
from ops.cli.agents import call_tool
from ops.cli.api import Api, connected, signed_in
from ops.cli.browser import open_dashboard
from ops.cli.demo_shop import Shop, throwaway_shop
from ops.cli.evidence import Export
from ops.cli.lander import lander_at, to_land
from ops.cli.options import AsJson
from ops.cli.output import can_ask, command, confirm, line, quoted, say, show
from ops.cli.task_view import delivery_lines, standing
from ops.common.credentials import save_agent_token
from ops.common.home import Home
from ops.common.patience import within
from ops.common.problem import Problem

CAST = {"asker": "contributor", "mediator": "facilitator", "worker": "contributor"}
PATIENCE_S = 30

ASK = "Cart totals are off by one cent when a discount applies. Can someone fix the rounding?"
SPEC = {
    "type": "work",
    "title": "Round cart totals once, at the end",
    "requirement": "Sum the discounted prices exactly, then round the total half up.",
    "criteria": ["3 items at 0.99 with 15% off cost 2.52", "The cart's tests pass"],
    "suggested": ["worker"],
}
EVIDENCE = ["Scripted for the demo: the total is 2.52.", "Scripted for the demo: all tests pass."]


def demo(
    yes: Annotated[bool, Option("--yes", "-y", help="Approve the task without asking.")] = False,
    fleet: Annotated[bool, Option("--fleet", help="Instead, fill the dashboard with a made-up fleet.")] = False,
    sessions: Annotated[int, Option(min=4, max=200, metavar="N", help="How large that fleet is.")] = 8,
    _json: AsJson = False,
) -> None:
    """Watch scripted agents take a task to main, and a checker catch a false claim. You approve."""
    with signed_in() as api:
        if not (yes or fleet or can_ask()):
            raise Problem("The demo asks for your approval, and there is no terminal to ask on. Add --yes.")
        _require_owner(api)
        with throwaway_tenant(api.server, "demo", admin="you") as tenant, connected(api.url, tenant["token"]) as lead:
            if fleet:
                _show_fleet(lead, sessions)
            outcome = Play(lead).run(yes=yes)
    show(
        {"tenant": tenant["tenant"]} | outcome,
        line(),
        line("All of this happened in a tenant and a folder of its own, which are deleted now. For your own agents:"),
        command("init", why="in a repository of your own"),
    )


class Play:
    """Every agent's move is a call from a real MCP client, and uses only what the room told that agent."""

    def __init__(self, lead: Api) -> None:
        self._lead = lead
        self._steps = count(1)
        self._tokens: dict[str, str] = {}

    def run(self, *, yes: bool) -> Json:
        self._gather()
        with throwaway_shop(self._lead) as shop, self._sleeping_waker("worker") as waker:
            self._ask()
            task = self._propose()
            if self._decide(task, yes=yes):
                self._wake(waker)
                self._work(shop, yes=yes)
        ended = self._lead.call(GetTask, task=task)
        return {"task": task, "state": ended["state"], "landed": ended.get("landed"), "chain": self._verify()}

    def _gather(self) -> None:
        self._step("Three scripted agents join a new circle: asker, mediator and worker")
        self._lead.call(CreateCircle, name="demo")
        for name, role in CAST.items():
            self._tokens[name] = self._lead.call(CreateIdentity, name=name)["token"]
            self._lead.call(AssignRole, identity=name, role=role)

    def _ask(self) -> None:
        self._step("asker is stuck, and asks the circle")
        self._call("asker", Post, kind="ask", body=ASK)
        say(quoted(ASK))

    def _propose(self) -> str:
        self._step("mediator gets a pointer to the ask, and proposes a task")
        ask = self._call("mediator", GetMessage, seq=self._pointer("mediator")["seq"])
        proposed = self._call("mediator", CreateTask, **SPEC, from_ask=ask["seq"])
        return proposed["task"]

    def _decide(self, task: str, *, yes: bool) -> bool:
        self._step("You decide. Nobody can claim the task until you approve exactly this spec")
        shown = consent.present(self._lead.call(GetTask, task=task))
        if yes or confirm("Approve this for worker?"):
            say(standing(consent.act_on(self._lead, ApproveTask, task, shown, ok=True)))
            return True
        rejected = self._lead.call(RejectTask, task=task, spec_hash=shown)
        say(standing(rejected), line("worker sleeps on, and no work is done."))
        return False

    def _wake(self, waker: subprocess.Popen[str]) -> None:
        from ops.client.wake.waker import WAKE

        self._step("worker's waker fires. Its line holds only ids, nothing that anyone wrote")
        try:
            _, wake_line = waker.communicate(timeout=PATIENCE_S)
        except subprocess.TimeoutExpired:
            wake_line = ""
        if waker.returncode != WAKE:
            raise Problem("The demo's waker did not fire. Look at the server's log.")
        say(quoted(wake_line.strip()))

    def _work(self, shop: Shop | None, *, yes: bool) -> None:
        self._step("worker claims the task")
        task = self._call("worker", ClaimTask, task=self._pointer("worker")["task"])["task"]
        if not shop:
            self._deliver(task, "worker delivers evidence. Without git here, nothing can check it", None)
            self._sign_off()
        elif shop.no_sandbox:
            self._deliver(task, "worker delivers a commit. Without a sandbox here, nothing tests it", shop.commit_fix())
            self._await_verdict(task)
            if self._sign_off_unchecked(task, yes=yes):
                self._land(shop, task)
        else:
            self._deliver(task, "worker delivers a commit, and says that the tests pass", shop.commit_mistake())
            self._await_verdict(task)
            self._step("They do not. The task went back to worker, and no reviewer was bothered")
            say(standing(self._call("worker", ClaimTask, task=self._pointer("worker")["task"])))
            self._deliver(task, "worker mends its mistake, and delivers again", shop.commit_fix())
            self._await_verdict(task)
            self._sign_off()
            self._land(shop, task)

    def _deliver(self, task: str, what: str, commit: str | None) -> None:
        self._step(what)
        self._call("worker", CompleteTask, task=task, evidence=EVIDENCE, commit=commit)
        say(*(quoted(text, f"{number}.") for number, text in enumerate(EVIDENCE, 1)))

    def _await_verdict(self, task: str) -> None:
        delivery = partial(self._lead.call, GetDelivery, task=task)
        if not within(PATIENCE_S, lambda: delivery()["status"] != CheckStatus.PENDING):
            raise Problem(f"The demo's checker gave no verdict in {PATIENCE_S} s. Look at the server's log.")
        say(*delivery_lines(delivery()))

    def _sign_off(self) -> None:
        self._step("asker reads what was delivered, and signs off")
        task = self._call("asker", GetTask, task=self._pointer("asker")["task"])["task"]
        say(standing(self._call("asker", ReviewTask, task=task, verdict="accept")))

    def _sign_off_unchecked(self, task: str, *, yes: bool) -> bool:
        self._step("You decide. No agent can sign off work that was not checked")
        if agreed := yes or confirm("Sign it off, and land it unchecked?"):
            say(standing(self._lead.call(ReviewTask, task=task, verdict="accept")))
        return agreed

    def _land(self, shop: Shop, task: str) -> None:
        self._step(f"You land it: agent-room task land {task[:8]}")
        due = to_land(self._lead, self._lead.call(GetTask, task=task))
        with lander_at(self._lead, shop.home, shop.folder, due[0], yes=bool(shop.no_sandbox)) as lander:
            say(*lander.land(due)[1])

    def _verify(self) -> Json:
        from actors.chain.verify import Broken, verify_export

        self._step("Every step is in a hash chain, which anyone can check")
        try:
            verify_export(log := Export(self._lead, None))
        except Broken as broken:
            raise Problem(f"The demo's chain is broken at {broken}. Check the server's database.") from None
        say(line(("The chain is intact", "bold green"), f": {log.header['size']} entries."))
        return log.header

    @contextmanager
    def _sleeping_waker(self, name: str) -> Iterator[subprocess.Popen[str]]:
        self._step(f"{name} has nothing to do, and sleeps behind its waker")
        with TemporaryDirectory(prefix="agent-room-demo-") as folder:
            save_agent_token(home := Home.at(Path(folder)), name, self._tokens[name])
            if (pin := Home.find().certificate_file).exists():
                shutil.copy(pin, home.certificate_file)
            program = [sys.executable, "-P", "-m", "ops", "waker", "--identity", name]
            env = os.environ | {"AGENT_ROOM_HOME": folder, "AGENT_ROOM_URL": self._lead.url}
            with subprocess.Popen(program, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as waker:
                try:
                    self._await_listening(name, waker)
                    say(line((f"    agent-room waker --identity {name} runs as process {waker.pid}", "dim")))
                    yield waker
                finally:
                    waker.kill()

    def _await_listening(self, name: str, waker: subprocess.Popen[str]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not any(each["name"] == name and each["listening"] for each in self._lead.call(Members)["members"]):
            if waker.poll() is not None or time.monotonic() > deadline:
                raise Problem(f"The demo's waker cannot connect. Check that websockets reach {self._lead.url}/inbox")
            time.sleep(0.05)

    def _pointer(self, agent: str) -> Pointer:
        return self._call(agent, Inbox)["pointers"][0]

    def _call(self, agent: str, op: type[Request[R]], /, **arguments: object) -> R:
        say(line((f"    {agent} calls {op.tool}", "dim")))
        return cast(R, call_tool(self._lead.url, self._tokens[agent], op.tool or op.op, arguments))

    def _step(self, what: str) -> None:
        number = next(self._steps)
        say(*[line()] * (number > 1), line((f"{number}. {what}", "bold cyan")))


def _show_fleet(lead: Api, sessions: int) -> NoReturn:
    from ops.cli.demo_fleet import MadeUpFleet

    fleet = MadeUpFleet(lead, sessions)
    fleet.work()
    fleet.prompt()
    fleet.report()
    open_dashboard(lead, only_print=False)
    say(line("The made-up machines report until Ctrl-C. For your own circles, run `agent-room open`."))
    while True:
        time.sleep(limits.REPORT_S)
        fleet.report()


def _require_owner(api: Api) -> None:
    """A second circle in the user's tenant would make every later command ask which one is meant."""
    if not api.call(Status).get("owner"):
        message = (
            "The demo plays in a new tenant, which only the server's owner can make. Try it on a room of your own."
        )
        raise Refusal(Code.FORBIDDEN, message)

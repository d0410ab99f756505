"""A tenant at work on a real `up`, prepared so that one operation of the API can succeed in it."""

import json
import uuid
from contextlib import ExitStack

import httpx2
import pytest
from websockets.sync.client import connect

from bus.access.tokens import fingerprint
from bus.prompts import prompt_hash
from bus.refusals import Refusal
from ops.cli.agents import call_tool
from ops.common.credentials import human_token
from tests.authenticator import Authenticator
from tests.channels import Subscription
from tests.dialogs import shown
from tests.processes import Api, unused_port
from tests.waiting import PATIENCE_S, until

SPEC = {"type": "work", "title": "Fix it", "requirement": "It is off.", "criteria": ["Fixed"], "suggested": ["wren"]}
QUESTION = {"question": "Which port?", "options": [], "several": False}
STEPS = [{"name": name, "title": name, "requirement": "Do it.", "criteria": ["Done"]} for name in ("one", "two")]
COMMIT, HASH = "a" * 40, "b" * 64
PREPARATIONS = {}


class Workplace(ExitStack):
    """`known` has values that exist, by an argument's name. `needed` are arguments that the operation must get."""

    def __init__(self, machine, name):
        super().__init__()
        self.url, self.name, self.owner = machine.url, name, human_token(machine.home)
        self.token = self.call("create_tenant", self.owner, name=name, admin="lead")["token"]
        self.headers, self.needed = {}, {}
        self.call("create_circle", name="shop")
        self.wren = self.call("create_identity", name="wren")["token"]
        self.call("assign_role", identity="wren")
        self.laptop = self.call("add_machine", machine="laptop")["token"]
        self.call("define_role", role="custom", rights=["read"])
        self.call("put_artifact", name="wren", content="A plan")
        ask = self.call("post", kind="ask", body="Who can?")["seq"]
        task = self.call("create_task", **SPEC)
        tension = self.call("govern", action="propose", text="Too many turns", policy={"turn_cap": 8})
        self.task = {"task": task["task"], "spec_hash": task["spec_hash"]}
        self.known = (
            {"circle": "shop", "identity": "wren", "name": "wren", "machine": "laptop", "role": "custom"}
            | {"suggested": ["wren"], "identities": ["wren"], "assign": "wren", "to": ["wren"]}
            | dict.fromkeys(("seq", "from_ask", "reply_to", "thread"), ask)
            | {"tension": tension["tension"], "proposal_hash": tension["proposal_hash"]}
            | self.task
        )

    def prepare(self, op):
        self.needed = PREPARATIONS.get(op, lambda _: {})(self) or {}

    def call(self, op, token=None, /, **arguments):
        with self.client(token or self.token) as http:
            return Api(self.url, http).api(op, **arguments)

    def request(self, token, path, body=None, **options):
        with self.client(token) as http:
            return Api(self.url, http).request("GET" if body is None else "POST", path, body, **options)

    def client(self, token):
        """Sends the token as a page does, since the command line's challenge does not work for a browser's token."""
        headers = {"Authorization": f"Bearer {token}"}
        return httpx2.Client(base_url=self.url, headers=headers, trust_env=False, timeout=PATIENCE_S)

    def tool(self, name, **arguments):
        return call_tool(self.url, self.wren, f"room_{name}", arguments)

    def browser(self, **link):
        return self.request(self.call("make_link", **link)["code"], "/session", {})["session"]

    def challenge(self, op, **arguments):
        with pytest.raises(Refusal, match="passkey") as refused:
            self.request(self.token, f"/api/{op}", arguments, headers={"X-Passkey": "ready"})
        return refused.value.details["passkey"]

    def prompt(self, **changes):
        asked = {"prompt": str(uuid.uuid4()), "client": "claude-code", "shown": shown(**changes)}
        asked |= {"agent": fingerprint(self.wren), "human": self.request(self.laptop, "/fleet")["human_id"]}
        bearer = {"Authorization": f"Bearer {self.laptop}"}
        socket = self.enter_context(connect(f"ws{self.url[4:]}/prompt", additional_headers=bearer, proxy=None))
        socket.send(json.dumps(asked))
        assert json.loads(socket.recv()) == {"ruling": None}
        self.known |= {"prompt": asked["prompt"], "prompt_hash": prompt_hash(asked["prompt"], asked["shown"])}


def before(*ops):
    """The function prepares the workplace for these, and may return arguments that they need."""

    def register(prepare):
        PREPARATIONS.update(dict.fromkeys(ops, prepare))
        return prepare

    return register


@before("get_prompt", "allow_prompt", "deny_prompt")
def a_prompt(place):
    place.prompt()


@before("answer_prompt")
def a_question(place):
    place.prompt(kind="question", tool="AskUserQuestion", questions=[QUESTION])
    return {"answers": ["8741"]}


@before("remove_checker", "list_checkers")
def a_checker(place):
    made = place.call("add_checker", checker=str(uuid.uuid4()), repo="shop", repo_id="c" * 16)
    place.known["checker"], place.checker = made["checker"], made["token"]


@before("ok_task")
def a_task_without_its_ok(place):
    place.call("approve_task", **place.task)


@before("get_proof")
def an_approved_task(place):
    place.call("approve_task", **place.task, ok=True)


@before("get_delivery", "get_task", "get_task_in_context", "waiting", "get_board", "get_digest")
def a_checked_delivery(place):
    a_checker(place)
    an_approved_task(place)
    place.tool("claim_task", task=place.task["task"])
    place.tool("complete_task", task=place.task["task"], evidence=["It passes"], commit=COMMIT)
    findings = {"files": [{"path": "cart.py", "added": 1, "removed": 0}], "diff": "+fixed\n"}
    findings["checks"] = [{"name": "test", "exit_code": 0, "ms": 5, "output": "1 passed"}]
    delivery = place.request(place.checker, "/checker", {})["job"]["delivery"]
    report = {"delivery": delivery, "found": {"commit": COMMIT, "findings": findings}}
    place.request(place.checker, "/checker/report", report)
    place.known["delivery"] = delivery


@before("review_task")
def a_verdict(place):
    a_checked_delivery(place)
    return {"reason": "It is as asked."}


@before("reopen_task")
def a_done_task(place):
    a_checked_delivery(place)
    place.call("review_task", task=place.task["task"], verdict="accept", delivery=place.known["delivery"])


@before("decline_delegation", "reassign_task")
def a_delegation(place):
    place.call("create_identity", name="lark")
    place.call("assign_role", identity="lark")
    an_approved_task(place)
    place.tool("claim_task", task=place.task["task"])
    place.tool("update_task", task=place.task["task"], action="delegate", to="lark")
    place.known["assign"] = "lark"


@before("get_steps")
def a_plan(place):
    place.known["task"] = place.call("create_task", **SPEC, steps=STEPS)["task"]


@before("get_spec")
def a_spec(place):
    entries = place.call("read")["entries"]
    place.known["seq"] = next(entry["seq"] for entry in entries if entry["kind"] == "task.proposed")


@before("release_content")
def a_held_post(place):
    place.known["seq"] = place.tool("post", kind="note", body="Use ghp_" + "aB3" * 12)["seq"]


@before("add_passkey")
def a_browser_that_may_enrol(place):
    place.token, place.key = place.browser(enrols=True), Authenticator()
    return place.key.create(place.call("list_passkeys")["enrolment"]["challenge"])


@before("list_passkeys")
def a_passkey(place):
    terminal = place.token
    place.known["fingerprint"] = place.call("add_passkey", **a_browser_that_may_enrol(place))["fingerprint"]
    place.token = terminal


@before("remove_passkey")
def a_signed_removal(place):
    a_passkey(place)
    wanted = place.challenge("remove_passkey", fingerprint=place.known["fingerprint"])
    place.headers["X-Passkey"] = place.key.sign(wanted)


@before("ask_for_touch")
def a_statement(place):
    a_passkey(place)
    place.wanted = place.challenge("approve_task", **place.task)
    return {"statement": place.wanted["statement"], "secret_hash": HASH}


@before("get_touch", "give_touch")
def a_touch(place):
    place.known["touch"] = place.call("ask_for_touch", **a_statement(place))["touch"]
    place.headers["X-Passkey"] = place.key.sign(place.wanted)


@before("create_tenant", "rotate_key", "list_tenants")
def the_owner(place):
    place.token = place.owner
    place.known["name"] = f"{place.name}-new"


@before("remove_tenant")
def a_deserted_tenant(place):
    place.call("revoke_token", identity="lead")
    place.token, place.known["name"] = place.owner, place.name


@before("set_webhook")
def an_address(place):
    """Only the owner may name a private address. This one is the test's own, and nothing listens there."""
    place.token, place.known["url"] = place.owner, place.enter_context(unused_port())
    return {"url": place.known["url"], "link": place.url}


@before("send_test", "list_channels")
def a_channel(place):
    place.call("set_webhook", place.owner, **an_address(place))


@before("set_push")
def a_subscription(place):
    where = an_address(place)
    place.token = place.browser()
    return where | Subscription().keys


@before("offer_share")
def a_partner(place):
    place.partner = place.call("create_tenant", place.owner, name=f"{place.name}-partner", admin="pat")["token"]
    place.known["partner"] = f"{place.name}-partner"


@before("accept_share", "decline_share", "end_share", "list_shares")
def an_offer(place):
    a_partner(place)
    place.call("offer_share", circle="shop", partner=place.known["partner"])
    place.token, place.known["circle"] = place.partner, f"shop@{place.name}"


@before("create_circle", "create_identity", "invite_human")
def a_free_name(place):
    place.known["name"] = "lark"


@before("set_identity")
def a_new_name(place):
    return {"name": "lark"}


@before("finish_rotation")
def a_rotation(place):
    place.known["token_id"] = place.call("rotate_token", identity="wren", keep_old=True)["token_id"]


@before("stop", "resume")
def a_switch(place):
    place.call("stop", level="identity", name="wren", reason="It rewrites the tests")
    return {"level": "identity", "name": "wren"}


@before("erase_content")
def a_post(place):
    return {"seq": place.known["seq"]}


@before("export_decisions")
def a_range(place):
    return {"since": "2020-01-01T00:00:00Z", "until": "2100-01-01T00:00:00Z"}


@before("join")
def found_rooms(place):
    place.call("set_tenant", found_rooms="tenant")
    return {"repo": "git.example.com/acme/shop"}


@before("withdraw_objection")
def an_objection(place):
    about = {name: place.known[name] for name in ("tension", "proposal_hash")}
    place.call("govern", action="object", text="It is too few", **about)
    place.known["objection"] = place.call("list_tensions")["tensions"][0]["objections"][0]["seq"]


@before("adopt_proposal")
def a_proposal_past_its_consent_period(place):
    place.call("set_circle", consent_s=1)
    tension = place.call("govern", action="propose", text="Too few turns", policy={"turn_cap": 9})
    place.known |= {name: tension[name] for name in ("tension", "proposal_hash")}
    until(lambda: any(each["state"] == "adoptable" for each in place.call("list_tensions")["tensions"]))

"""The checker can fail: on a room whose guards are removed, and on a record that is falsified."""

import ast
import json
import random
import sys
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import pytest

from tests.faults import checker
from tests.faults.checker import Command, Decision, Prompt, Stored
from tests.faults.deployment import deployed
from tests.faults.faults import heedless_host, lose_answers
from tests.faults.patience import eventually
from tests.faults.runs import SEEDS
from tests.faults.workload import working

FORGET_RECEIPTS = "CREATE RULE forget AS ON INSERT TO receipts DO INSTEAD NOTHING"
# The primary keys would catch what the fence lets through, so they go with it.
REMOVE_THE_FENCE = r"""
    DO $$ BEGIN
        EXECUTE regexp_replace(pg_get_functiondef('commit_batch'::regproc), 'AND head = [^;]*;', ';');
    END $$;
    ALTER TABLE entries DROP CONSTRAINT entries_pkey;
    ALTER TABLE contents DROP CONSTRAINT contents_pkey;
    CREATE INDEX ON entries (circle, seq);
    CREATE INDEX ON contents (circle, seq);
"""
FORGET_RULINGS = """
    CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.ruling = NULL; NEW.unrecorded = NULL; RETURN NEW; END';
    CREATE TRIGGER forget BEFORE UPDATE ON prompts FOR EACH ROW EXECUTE FUNCTION forget();
"""
SHARED_SEQS = "SELECT FROM entries GROUP BY circle, seq HAVING count(*) > 1"

in_full_only = pytest.mark.skipif(not SEEDS, reason="runs under `make test-faults`")


def rules(violations):
    return {violation.rule for violation in violations}


def chain_of(*facts):
    """Each fact is a kind, its words, and perhaps more fields of the entry."""
    rows, prev, salt = [], checker.GENESIS, bytes(32)
    for seq, (kind, content, *more) in enumerate(facts, 1):
        words, fact = json.dumps(content), {"kind": kind, "actor": "lead", "data": {}} | dict(*more)
        sealed = sha256(salt + words.encode()).hexdigest()
        entry = json.dumps({"circle": "shop", "seq": seq, "content": sealed, "prev": prev} | fact)
        digest = sha256(entry.encode()).digest()
        rows.append({"circle": "shop", "seq": seq, "entry": entry, "hash": digest, "salt": salt, "words": words})
        prev = digest.hex()
    return rows


@in_full_only
async def test_without_receipts_a_lost_answer_doubles_a_command(tmp_path):
    async with deployed(tmp_path, hosts=1, edges=1) as room, working(room) as work:
        async with room.sql() as sql:
            await sql.execute(FORGET_RECEIPTS)
        async with lose_answers(room, work, random.Random(0)):
            await work.stop()
        assert "doubled" in rules(await work.violations())


@in_full_only
async def test_without_the_fence_two_hosts_fork_a_circle(tmp_path):
    async with deployed(tmp_path, hosts=1, edges=1) as room, working(room) as work:
        await heedless_host(room)
        async with room.sql() as sql:
            await sql.execute(REMOVE_THE_FENCE)
            await eventually(lambda: sql.fetch(SHARED_SEQS))
        assert "forked" in rules(await work.violations())


@in_full_only
async def test_a_database_that_forgets_rulings_lets_a_prompt_be_allowed_twice(tmp_path):
    async with deployed(tmp_path, hosts=1, edges=1) as room:
        async with room.sql() as sql:
            await sql.execute(FORGET_RULINGS)
        async with working(room) as work:
            [prompt] = await eventually(lambda: [each for each in work.asker.prompts if each.confirmed])
            for _ in range(2):
                await work.asker.decide(prompt, "allow", work.lead)
            assert "allowed twice" in rules(await work.violations())


def test_each_rule_catches_a_falsified_record():
    post = Command("shop", "post.note", "hello", to="wren", answers=["dropped", "ok"], seq=2)
    entries = chain_of(("circle.created", {"name": "shop"}), ("post.note", {"body": "hello"}))
    circle = {"id": "shop", "head": 2, "head_hash": entries[-1]["hash"].hex()}
    stored = Stored([circle], entries, [{"identity": "wren", "id": "p", "circle": "shop", "seq": 2}], set())

    def broken(*posts, heard=("p",), **rows):
        return rules(checker.check(posts, stored._replace(**rows), {"wren": heard}))

    assert broken(post) == broken(replace(post, answers=["unconfirmed", "unavailable"], seq=None)) == set()
    assert broken(post, replace(post, mark="never stored", answers=["unconfirmed"], seq=None)) == set()
    assert broken(post, replace(post, mark="never stored")) == {"lost"}
    assert broken(replace(post, seq=1)) == {"misplaced"}
    assert broken(replace(post, answers=["unavailable"], seq=None)) == {"refused but applied"}
    assert broken(post, replace(post, mark="never stored", answers=["internal"])) == {"wrongly refused"}
    assert broken() == {"unasked"}
    assert broken(post, entries=[*chain_of(("circle.created", {"name": "other"})), entries[1]]) == {"forked"}
    assert broken(post, circles=[circle | {"head": 1}]) == {"forked"}
    assert broken(post, pointers=[]) == {"mispointed"}
    assert broken(post, heard=()) == {"unannounced"}


def about(task, kind, words=None, actor="lead", **data):
    return f"task.{kind}", words or {}, {"actor": actor, "data": {"task": task, **data}}


# A plan whose `ui` comes after its `api`. It is cancelled while `ui` is being worked on.
PLAN = {
    "propose": about("plan", "proposed", {"title": "propose"}, covers=["a", "u"]),
    **{f"propose {step}": about(step, "proposed", {"name": step}, plan="plan") for step in ("api", "ui")},
    "approve": about("plan", "approved", {"note": "approve"}),
    **{f"approve {step}": about(step, "approved", {"note": "approve"}) for step in ("api", "ui")},
    **{f"ok {task}": about(task, "ok") for task in ("plan", "api", "ui")},
    "offer": about("api", "offered"),
    "api by wren": about("api", "claimed", actor="wren"),
    "deliver": about("api", "submitted", {"evidence": ["deliver"]}),
    "sign off": about("api", "done", {"note": "sign off"}),
    "ui by lark": about("ui", "claimed", actor="lark"),
    "cancel ui": about("ui", "cancelled", {"note": "cancel"}),
    "cancel": about("plan", "cancelled", {"note": "cancel"}),
}
FALSE = {"ui by wren": about("ui", "claimed", actor="wren"), "review": about("plan", "submitted")}
FALSE |= {"expire": about("ui", "expired", actor="system")}
SENT = ("propose", "approve", "api by wren", "deliver", "sign off", "ui by lark", "ui by wren", "cancel")


def without(*names):
    return [name for name in PLAN if name not in names]


def put(name, before):
    names = without(name)
    names.insert(names.index(before), name)
    return names


@pytest.mark.parametrize(
    ("log", "broken"),
    [
        (without(), set()),
        ([], set()),
        (["propose", "propose api"], {"partial plan"}),
        (["propose api", "propose ui"], {"partial plan"}),
        (without("approve ui", "ui by lark"), {"partial plan"}),
        (without("cancel ui"), {"partial plan"}),
        (put("review", before="cancel ui"), {"partial plan"}),
        (put("approve api", before="deliver"), {"unapproved"}),
        (put("ok api", before="deliver"), {"unapproved"}),
        (put("ui by lark", before="cancel"), {"unapproved"}),
        (put("ui by lark", before="sign off"), {"out of order"}),
        (put("ui by wren", before="cancel ui"), {"two holders"}),
        ([*without("cancel ui", "cancel"), "expire", "ui by wren"], set()),
        ([*without("cancel ui", "cancel"), "ui by wren", "expire"], {"two holders"}),
    ],
)
def test_each_rule_for_plans_catches_a_falsified_record(log, broken):
    facts = PLAN | FALSE
    commands = [
        Command("shop", facts[name][0], name, answers=["ok"], steps={"api": [], "ui": ["api"]})
        if name == "propose"
        else Command("shop", facts[name][0], name, answers=["ok"])
        for name in log
        if name in SENT
    ]
    assert rules(checker.check(commands, Stored([], chain_of(*map(facts.get, log)), [], set()), {})) == broken


YES, LATE_YES, NO = (
    Decision("allow", answers=["ok"]),
    Decision("allow", answers=["wrong_state"]),
    Decision("deny", answers=["ok"]),
)


@pytest.mark.parametrize(
    ("decisions", "heard", "stored", "audited", "chained", "broken"),
    [
        ([YES, LATE_YES], ["allow", "allow"], "allow", 1, ["allow"], set()),
        ([Decision("allow", answers=["unconfirmed", "wrong_state"])], ["allow"], "allow", 1, ["allow"], set()),
        ([], [], None, 0, [], set()),
        ([YES, YES], ["allow"], "allow", 1, ["allow"], {"allowed twice"}),
        ([YES], ["allow"], "allow", 2, ["allow"], {"allowed twice"}),
        ([YES], ["allow"], "allow", 1, ["allow", "allow"], {"allowed twice"}),
        ([], [], "allow", 0, [], {"allowed by no human"}),
        ([LATE_YES], ["allow"], "allow", 1, [], {"allowed by no human"}),
        ([replace(YES, by_human=False)], ["allow"], "allow", 1, [], {"allowed by no human"}),
        ([NO], ["allow"], "deny", 0, ["deny"], {"allowed by no human", "ruling changed"}),
        ([NO, YES], ["allow"], "allow", 1, ["allow"], {"ruling changed"}),
        ([YES], ["allow"], None, 0, [], {"ruling changed"}),
    ],
)
def test_each_rule_for_prompts_catches_a_falsified_record(decisions, heard, stored, audited, chained, broken):
    entries = chain_of(*(("prompt.ruled", {}, {"data": {"prompt_hash": "h", "verdict": each}}) for each in chained))
    rows = Stored([], entries, [], set(), [{"hash": "h", "verdict": stored, "allows": audited}])
    assert rules(checker.check([], rows, {}, [Prompt("p", "h", decisions, heard)])) == broken


def test_only_the_refusal_that_a_race_explains_is_excused():
    for answer, broken in (("not_found", set()), ("blocked", {"wrongly refused"})):
        claim = Command("shop", "task.claimed", "any", excused={"not_found"}, answers=[answer])
        assert rules(checker.check([claim], Stored([], [], [], set()), {})) == broken


def test_the_checker_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(Path(checker.__file__).read_text())))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert imported <= sys.stdlib_module_names

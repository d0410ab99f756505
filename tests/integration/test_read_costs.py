"""A read costs what it shows. The cost here is the number of rows and index entries that PostgreSQL gives out."""

from types import SimpleNamespace

import anyio
import pytest
from websockets.asyncio.client import connect

from actors.queries import service
from bus import limits
from bus.access.tokens import fingerprint
from bus.contract.directory import CheckToken
from bus.transport import client
from bus.wire import loads
from tests.room import refused

READ_SO_FAR = """SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
    WHERE relnamespace = 'public'::regnamespace"""
CLONE_CIRCLES = """WITH made AS (
    INSERT INTO circles (id, tenant, name) SELECT gen_random_uuid(), tenant, 'c' || to_char(number, 'FM0000')
    FROM circles, generate_series($1::integer, $2) AS number WHERE name = 'shop' RETURNING id)
INSERT INTO members (circle, identity, name, roles) SELECT made.id, identity, name, roles FROM made, members
WHERE name = 'lead' AND circle = (SELECT id FROM circles WHERE name = 'shop')"""
BREAK_CIRCLE = """INSERT INTO verifications (circle, fault_seq, fault, failed_at) SELECT id, 1, 'A fault', now()
FROM circles WHERE name = $1 ON CONFLICT (circle) DO UPDATE SET fault_seq = 1, fault = 'A fault', failed_at = now()"""
SECRET = "ghp_" + "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8bC0eF2hJ4"
PAGES = ("/", "/c/shop", "/c/shop/log", "/c/shop/members", "/people", "/switches", "/search", "/account", "/audit")


@pytest.fixture
def tally(monkeypatch):
    """Counts what the query service reads between the start of each snapshot and its answer."""
    tally, begun, require_valid_token = SimpleNamespace(rows=0), {}, service.require_valid_token

    async def begin(db, *arguments):
        begun[db] = await db.value(READ_SO_FAR)
        return await require_valid_token(db, *arguments)

    def counted(answer):
        async def answer_and_count(reader, query):
            result = await answer(reader, query)
            rows = await reader.db.value(READ_SO_FAR) - begun[reader.db]
            tally.rows += rows
            return result

        return answer_and_count

    async def of(reading):
        before = tally.rows
        await reading
        return tally.rows - before

    monkeypatch.setattr(service, "require_valid_token", begin)
    monkeypatch.setattr(service, "ANSWERS", {query: counted(answer) for query, answer in service.ANSWERS.items()})
    return of


async def page_of(human, path):
    return (await human.http.get(path, headers=human.headers)).raise_for_status().text


async def whole_queue(human, limit, cursor=None):
    page = await human.waiting(limit=limit, cursor=cursor)
    return page["waiting"] + (await whole_queue(human, limit, page["next"]) if page["next"] else [])


async def add_circles(room, first, last):
    """Rows like those of `shop`, but with no log: a thousand real circles would take too long to found."""
    room.tampered = True
    await room.sql.execute(CLONE_CIRCLES, first, last)


@pytest.mark.parametrize("statistics", ["SELECT 'none yet'", pytest.param("ANALYZE", marks=pytest.mark.slow)])
async def test_no_page_reads_more_for_a_member_of_more_circles(room, team, tally, statistics):
    await team.proposed()
    await add_circles(room, 1, 60)
    before = {path: await tally(page_of(team.lead, path)) for path in PAGES}
    await add_circles(room, 61, 2_000)
    await room.sql.execute(statistics)
    after = {path: await tally(page_of(team.lead, path)) for path in PAGES}
    assert {path: (before[path], rows) for path, rows in after.items() if not 0 < rows < before[path] + 200} == {}


@pytest.mark.slow
async def test_a_member_of_many_circles_reaches_those_that_her_menu_leaves_out(room, team):
    await add_circles(room, 1, limits.FEW_CIRCLES)
    ask = await team.asker.post(kind="ask", to=["human"], body="Which one?")
    queue = await page_of(team.lead, "/")
    assert 'href="/my-circles"' in queue
    assert 'href="/c/shop"' not in queue
    assert "Your answer" in queue
    assert 'href="/c/shop"' in await page_of(team.lead, "/my-circles")
    assert f'data-circle="{team.circle}"' in await page_of(team.lead, "/c/shop/log")
    await team.lead.post(circle="shop", kind="answer", reply_to=ask["seq"], body="This one.")
    assert "Nobody is waiting for you" in await page_of(team.lead, "/")
    [lead] = [each for each in (await team.lead.list_identities())["identities"] if each["name"] == "lead"]
    assert lead["circles"] == [f"c{number:04}" for number in range(1, limits.LISTED_CIRCLES + 1)]
    with refused("not_found", "shop"):
        await team.lead.members(circle="shpo")


async def test_a_moderator_can_stop_a_circle_that_her_menu_leaves_out(room, team):
    mara = await room.human("mara")
    await add_circles(room, 1, limits.FEW_CIRCLES)
    await room.sql.execute(
        "INSERT INTO members (circle, identity, name, roles) SELECT c.id, i.id, i.name, '{contributor}'"
        " FROM circles c, identities i WHERE c.name <> 'shop' AND i.name = 'mara'"
    )
    assert ">Stop</button>" in await page_of(mara, "/switches")


async def test_the_queue_is_the_same_among_many_circles_whatever_alone_waits_in_one(room, team):
    for name in ("task", "ask", "held", "note", "broken"):
        await team.lead.create_circle(name=name)
        await team.lead.assign_role(circle=name, identity="asker")
    await team.proposed(circle="task", suggested=["asker"])
    await team.asker.post(circle="ask", kind="ask", to=["human"], body="Which one?")
    await team.asker.post(circle="held", kind="note", body=f"Use {SECRET}")
    await room.sql.execute("DELETE FROM inbox")  # these wait even if their pointers were dismissed or lost
    await team.asker.post(circle="note", kind="note", to=["lead"], body="Done.")
    await room.sql.execute(BREAK_CIRCLE, "broken")
    room.clock.advance(seconds=limits.ASK_OVERDUE_S)
    before = await whole_queue(team.lead, 100)
    await add_circles(room, 1, 2_000)
    assert {item["circle"] for item in before} == {"task", "ask", "held", "note", "broken"}
    assert await whole_queue(team.lead, 100) == before


async def test_ten_pages_of_the_queue_read_little_more_than_one(team, tally):
    for number in range(20):
        await team.proposed(title=f"Task {number}")
    assert await tally(whole_queue(team.lead, 2)) < 3 * await tally(whole_queue(team.lead, 20))
    assert await whole_queue(team.lead, 2) == await whole_queue(team.lead, 20)


async def test_later_pages_skip_no_item_but_show_nothing_that_was_erased_or_is_no_longer_hers(room, team):
    mara = await room.human("mara")
    asks = [await team.asker.post(kind="ask", to=["mara"], body=f"Ask {number}") for number in range(3)]
    first = await mara.waiting(limit=1)
    await mara.post(kind="answer", reply_to=asks[0]["seq"], body="Yes")
    await mara.erase_content(seq=asks[1]["seq"])
    second = await mara.waiting(limit=1, cursor=first["next"])
    assert [(item["seq"], item["text"]) for item in second["waiting"]] == [(asks[1]["seq"], None)]
    assert (await mara.waiting())["total"] == 1
    await team.lead.unassign_role(identity="mara", role="lead-link")
    assert (await mara.waiting(limit=1, cursor=second["next"]))["waiting"] == []


async def test_a_token_check_carries_few_circles_and_an_open_page_still_hears_of_exactly_her_own(room, team):
    mara = await room.human("mara", circle=None, admin=True)
    await mara.create_circle(name="hers")
    await add_circles(room, 1, 2_000)
    holder = await client.ask(room.bus, CheckToken(fingerprint=fingerprint(team.lead.token)))
    assert len(holder["circles"]) <= limits.FEW_CIRCLES + 1
    late = (await team.lead.create_circle(name="late"))["id"]
    await team.lead.assign_role(circle="late", identity="asker")
    async with connect(f"ws{room.url[4:]}/live", additional_headers=team.lead.headers, proxy=None) as socket:
        await socket.recv()
        await mara.post(circle="hers", kind="note", body="Not for lead")
        seq = (await team.asker.post(circle="late", kind="note", body="For all"))["seq"]
        heads = {}
        with anyio.fail_after(10):
            while heads.get(late) != seq:
                await socket.send("next")
                heads |= loads(await socket.recv())["heads"]
    assert heads == {late: seq}

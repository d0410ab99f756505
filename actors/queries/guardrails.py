"""Reading the brakes: switches, quarantine and quota left."""

from dataclasses import replace
from datetime import timedelta

from actors.queries.pages import page, rows_as, total_of
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.rules.model import rights
from actors.rules.model.allowances import Charge, for_a_post, for_a_write
from actors.rules.model.brakes import Switch
from actors.rules.model.meters import CIRCLE, UNUSED, millis
from actors.rules.model.seats import Seat
from actors.store.guardrails import METER, load_meters
from actors.store.search_terms import text_of
from actors.store.statements import (
    CIRCLES_UNDER_SWITCHES,
    CIRCLES_WITH_CLAIMS,
    IDENTITY,
    METERS_OF,
    QUARANTINE_OF_TENANT,
    SWITCH_PAGE,
)
from bus import limits
from bus.access.identity import Kind, Principal, Right
from bus.contract.guardrails import (
    HeldContent,
    ListQuarantine,
    ListQuotas,
    ListSwitches,
    QuarantineList,
    QuotaLimit,
    QuotaList,
    Standing,
    StopState,
    SwitchLine,
    SwitchList,
)
from bus.contract.results import UNTRUSTED
from bus.text.secret_scan import mask
from bus.wire import Json, loads, stamp


@answers(ListSwitches, seated=False)
async def list_switches(reader: Reader, query: ListSwitches) -> SwitchList:
    offset = int(query.cursor or 0)
    reader = await reader.also_in(await reader.db.column(CIRCLES_UNDER_SWITCHES, reader.me.id, query.history))
    moderated = reader.circles_with(Right.MODERATE)
    rows = await reader.db.rows(SWITCH_PAGE, reader.me.id, query.history, offset, limits.PAGE_ITEMS, moderated)
    shown, paged = page(rows_as(SwitchLine, rows), offset, total_of(rows))
    return {"switches": shown, **paged}


@answers(Standing)
async def standing(reader: Reader, _: Standing) -> StopState:
    [me] = await reader.db.rows(IDENTITY, reader.me.id)
    state = await _stop_state(reader)
    return state | {"names": [me["name"], *me["former_names"]]} if me["former_names"] else state


async def _stop_state(reader: Reader) -> StopState:
    """A stopped circle halts an agent's own work only if it has no other circle, or holds a claim there."""
    if switch := reader.brakes.stop(reader.me):
        return _halted(switch)
    if stopped := reader.stopped:
        claims = await reader.db.column(CIRCLES_WITH_CLAIMS, reader.me.tenant, reader.me.id, None)
        if len(stopped) == len(reader.seats) or set(claims) & set(stopped):
            return _halted(reader.brakes.stop(reader.me, stopped[0]))
    return {"stopped": False}


def _halted(switch: Switch | None) -> StopState:
    assert switch
    state = StopState(stopped=True, level=switch.level)
    return state | {"message": switch.message} if switch.message else state


@answers(ListQuarantine)
async def list_quarantine(reader: Reader, query: ListQuarantine) -> QuarantineList:
    among, offset = reader.readable(query.circle), int(query.cursor or 0)
    if len(among) == 1:
        rights.require(Right.MODERATE, reader.me, reader.seats[among[0]].roles)
    rows, total = await quarantined(reader, among, offset, 50)
    names = await reader.names(row["author"] for row in rows)
    items = [
        row | {"circle": reader.seats[row["circle"]].name, "author": names.of(row["author"], row["circle"])}
        for row in rows
    ]
    shown, paged = page(items, offset, total)
    return {"quarantine": shown, **paged, "trust": UNTRUSTED}


async def quarantined(
    reader: Reader, among: list[str], offset: int, most: int, authors: list[str] | None = None
) -> tuple[list[HeldContent], int]:
    """What waits in those of these circles that the caller moderates, masked; and how much there is in all."""
    moderated = reader.circles_with(Right.MODERATE, among)
    rows = await reader.db.rows(QUARANTINE_OF_TENANT, moderated, reader.me.tenant, offset, most, authors)
    return [_masked(row, loads(row["entry"])) for row in rows], total_of(rows)


async def quota_left(reader: Reader, seats: list[Seat]) -> dict[str, dict[str, int]]:
    """By circle id."""
    me, now_ms = reader.me, millis(reader.now)
    rows = await reader.db.rows(METERS_OF, [seat.id for seat in seats], [CIRCLE, me.id, me.machine or me.id])
    meters = {(row["scope"], row["key"]): METER.validate_python(row["meter"]) for row in rows}
    return {
        seat.id: {
            limit.name: limit.left(meters.get((seat.id, key), UNUSED).windows.get(limit.name, ()), now_ms)
            for key, limit, _ in _charges(reader, seat, me)
        }
        for seat in seats
    }


@answers(ListQuotas)
async def list_quotas(reader: Reader, query: ListQuotas) -> QuotaList:
    circle, seat = await reader.circle(query.circle), reader.seat(query.circle)
    meters, now_ms = await load_meters(reader.db, circle.id), millis(reader.now)
    agents = sorted((each for each in circle.members.values() if each.kind is Kind.AGENT), key=lambda each: each.name)
    limits_, left = {}, {}
    for agent in agents:
        principal = replace(reader.me, id=agent.id, machine=None)
        for key, limit, _ in _charges(reader, seat, principal):
            limits_[limit.name] = QuotaLimit(most=limit.most, says=limit.says)
            left[agent.name, limit.name] = limit.left(meters.get(key, UNUSED).windows.get(limit.name, ()), now_ms)
    lines: list[Json] = [{"name": agent.name, **{name: left[agent.name, name] for name in limits_}} for agent in agents]
    usual = reader.quotas.turn_cap
    return {"limits": limits_, "turn_cap": seat.policy.turn_cap or usual, "usual_turn_cap": usual, "left": lines}


def _charges(reader: Reader, seat: Seat, agent: Principal) -> list[Charge]:
    return [
        *for_a_post(reader.quotas, seat.policy, agent, found=seat.found),
        *for_a_write(reader.quotas, seat.policy, agent),
    ]


def _masked(row: Json, entry: Json) -> HeldContent:
    return {
        "circle": row["circle"],
        "seq": row["seq"],
        "kind": entry["kind"].removeprefix("post."),
        "author": entry["actor"],
        "since": stamp(row["quarantined_at"]),
        "erased_at": stamp(row["quarantined_at"] + timedelta(seconds=limits.QUARANTINE_S)),
        "patterns": entry["data"]["quarantined"],
        "body": mask(text_of(loads(row["words"]))),
    }

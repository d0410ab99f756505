"""What surrounds every page of the dashboard. It costs the same however many circles the human is in."""

from contextlib import suppress

from actors.queries.people import circle_lines
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.store.statements import CIRCLES_CALLED, IDENTITY, MENU_CIRCLES, PASSKEYS_OF, SOME_CIRCLES
from bus import limits
from bus.contract.browsers import Frame, FramedHuman, GetFrame
from bus.refusals import Refusal
from bus.wire import stamp


@answers(GetFrame, seated=False)
async def get_frame(reader: Reader, query: GetFrame) -> Frame:
    db, me = reader.db, reader.me
    ids = await db.column(SOME_CIRCLES, me.id, limits.FEW_CIRCLES + 1)
    if more := len(ids) > limits.FEW_CIRCLES:
        ids = await db.column(MENU_CIRCLES, me.id, me.tenant, limits.MENU_CIRCLES)
        ids += await db.column(CIRCLES_CALLED, me.id, query.circle) if query.circle else []
    reader = await reader.also_in(ids)
    circles = await circle_lines(reader, list(reader.seats.values()))
    shown = None
    with suppress(Refusal):  # the page's own view says what is wrong with the name
        chosen = query.circle and reader.choose(query.circle)
        shown = next((each for each in circles if each["id"] == chosen), None)
    return {"me": await _human(reader), "circles": circles, "more_circles": more, "circle": shown}


async def _human(reader: Reader) -> FramedHuman:
    [identity] = await reader.db.rows(IDENTITY, reader.me.id)
    human = FramedHuman(name=identity["name"], tenant=identity["tenant"], now=stamp(reader.now))
    if passkeys := await reader.db.rows(PASSKEYS_OF, reader.me.id):
        human["passkeys"] = sorted({each["origin"] for each in passkeys})
    if identity["admin"]:
        human["admin"] = True
    if identity["owner"]:
        human["owner"] = True
    return human

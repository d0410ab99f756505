"""Reading your passkeys, and what a terminal has asked you to sign."""

from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.store.passkeys import load_keychains, passkey_line, waiting_touch
from actors.store.statements import MAY_ENROL, PASSKEYS_OF, TERMINALS_OF
from bus import limits
from bus.access.identity import UUID
from bus.access.tokens import fingerprint
from bus.contract.passkeys import Enrolment, GetTouch, ListPasskeys, PasskeyList, TouchInFull
from bus.signing import passkeys
from bus.text.cleaning import escaped

PEOPLE = ("assignee", "all_of")


@answers(ListPasskeys, seated=False)
async def list_passkeys(reader: Reader, _: ListPasskeys) -> PasskeyList:
    me, enrolment = reader.me, None
    held = await reader.db.rows(PASSKEYS_OF, me.id)
    if await reader.db.value(MAY_ENROL, me.token, reader.now):
        challenge = passkeys.encoded(passkeys.challenge_of(passkeys.enrolment(me.token)))
        enrolment = Enrolment(
            challenge=challenge, user=passkeys.encoded(me.id.encode()), known=[row["id"] for row in held]
        )
    labels = await reader.db.column(TERMINALS_OF, me.id, reader.now, limits.OWN_MACHINES)
    terminals = [label or "any other machine on which you signed in" for label in labels]
    return {"passkeys": [*map(passkey_line, held)], "terminals": terminals, "enrolment": enrolment}


@answers(GetTouch, seated=False)
async def get_touch(reader: Reader, query: GetTouch) -> TouchInFull:
    touch = await waiting_touch(reader.db, query.touch, reader.me.id, reader.now)
    keychain = (await load_keychains(reader.db, [reader.me.id]))[reader.me.id]
    return {
        **keychain.challenge(touch["statement"]),
        "about": await _with_names(reader, touch["statement"]),
        "signed": touch["assertion"] is not None,
        "assertion": touch["assertion"] if query.secret and fingerprint(query.secret) == touch["fingerprint"] else None,
    }


async def _with_names(reader: Reader, statement: passkeys.Statement) -> dict[str, str]:
    """Whoever has her token wrote the statement, so it is shown whole, and nothing in it is hidden."""
    about = {escaped(name): escaped(value) for name, value in statement.items() if name != "nonce"}
    reader = await reader.also_in(filter(UUID.fullmatch, [circle := statement.get("circle", "")]))
    if seat := reader.seats.get(circle):
        members = (await reader.circle(seat.id)).members
        ids = {name: id_ for name in PEOPLE if UUID.fullmatch(id_ := statement.get(name, ""))}
        about |= {"circle": seat.name} | {name: members[id_].name for name, id_ in ids.items() if id_ in members}
    return about

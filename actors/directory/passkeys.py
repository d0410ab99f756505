"""Enrolling and removing passkeys, and passing a touch from a browser to a terminal."""

import secrets
from dataclasses import asdict
from datetime import datetime, timedelta

from actors.directory.acts import Act, handles
from actors.directory.issuing import LONG_AGO
from actors.rules.model.keychain import NeedsPasskey
from actors.store.database import Sql
from actors.store.passkeys import load_keychains, passkey_line, waiting_touch
from actors.store.statements import (
    ADD_PASSKEY,
    ASK_FOR_TOUCH,
    AUDIT,
    GIVE_TOUCH,
    MARK_RECOVERY,
    OWNER,
    PASSKEYS_OF,
    PULL_BRAKES,
    REMOVE_PASSKEYS,
    TAKE_ENROLMENT,
)
from bus import limits
from bus.contract.passkeys import (
    AddPasskey,
    AskedTouch,
    AskForTouch,
    GiveTouch,
    PasskeyLine,
    RemainingPasskeys,
    RemovePasskey,
)
from bus.contract.results import Nothing
from bus.refusals import Code, Refusal
from bus.signing import passkeys

NEW_LINK = "For a new link, run in a terminal: agent-room passkey add"


@handles(AddPasskey)
async def add(act: Act, request: AddPasskey) -> PasskeyLine:
    await act.db.value(PULL_BRAKES, act.by.tenant)  # a decision made without a passkey can then no longer commit
    held = await act.db.rows(PASSKEYS_OF, act.by.id)
    if (vouched := await act.db.value(TAKE_ENROLMENT, act.by.token, act.now)) is None or (held and not vouched):
        raise Refusal(Code.FORBIDDEN, f"This browser may not enrol a passkey, or no longer. {NEW_LINK}")
    if len(held) >= limits.PASSKEYS:
        raise Refusal(Code.BLOCKED, f"You have {limits.PASSKEYS} passkeys. Remove one first.")
    made = request.model_dump(exclude={"origin"})
    if not (key := passkeys.enrolled_key(passkeys.enrolment(act.by.token), request.origin, **made)):
        why = "It needs https or localhost, and a device that asks for your PIN, face or finger."
        raise Refusal(Code.INVALID, f"That passkey was not accepted. {why}")
    if not (row := await act.db.row(ADD_PASSKEY, request.credential, act.by.token, key, request.origin, act.now)):
        raise Refusal(Code.CONFLICT, "That passkey is enrolled already.")
    line = passkey_line(row | {"key": key, "origin": request.origin})
    await act.audit(request, act.by.id, line["fingerprint"])
    return line


@handles(RemovePasskey)
async def remove(act: Act, request: RemovePasskey) -> RemainingPasskeys:
    await act.db.value(PULL_BRAKES, act.by.tenant)
    held = {passkeys.fingerprint_of(row["key"]): row["id"] for row in await act.db.rows(PASSKEYS_OF, act.by.id)}
    if len(found := [each for each in held if each.startswith(request.fingerprint)]) != 1:
        raise Refusal(
            Code.NOT_FOUND, "That is not the start of exactly one of your passkeys. See: agent-room passkey list"
        )
    await act.confirm(request)
    await act.db.value(REMOVE_PASSKEYS, act.by.id, held[found[0]], LONG_AGO)
    await act.audit(request, act.by.id, found[0])
    act.ended_for.add(act.by.id)
    return {"passkeys": len(held) - 1}


async def recover(db: Sql, name: str, now: datetime) -> int:
    """Remove all of a human's passkeys, for whoever holds the database's own credentials. No door offers this."""
    await db.value(PULL_BRAKES, None)
    name, _, tenant = name.partition("@")
    if (human := await db.row(MARK_RECOVERY, name, tenant or None, now)) is None:
        raise Refusal(Code.NOT_FOUND, f"No human {name} has a passkey. For another tenant's, write NAME@TENANT.")
    await db.value(AUDIT, now, human["tenant"], await db.value(OWNER), "recover_passkeys", human["id"], None)
    return int(await db.value(REMOVE_PASSKEYS, human["id"], None, LONG_AGO))


@handles(AskForTouch)
async def ask_for_touch(act: Act, request: AskForTouch) -> AskedTouch:
    if not request.statement.keys() >= {"act", "nonce"} or request.statement["act"] == passkeys.SIGNING_IN["act"]:
        raise Refusal(Code.INVALID, "Pass the `statement` of a refusal, unchanged.")
    row = act.by.id, request.secret_hash, request.statement, act.now + timedelta(seconds=limits.TOUCH_S)
    if not (id_ := await act.db.value(ASK_FOR_TOUCH, *row, act.now, limits.OPEN_TOUCHES)):
        raise Refusal(Code.BLOCKED, f"{limits.OPEN_TOUCHES} requests wait for your passkey. Try again in five minutes.")
    return {"touch": id_}


@handles(GiveTouch)
async def give_touch(act: Act, request: GiveTouch) -> Nothing:
    """It is checked here so that the page can say so. Its nonce is spent by the request that it is for."""
    statement = (await waiting_touch(act.db, request.touch, act.by.id, act.now))["statement"]
    keychain = (await load_keychains(act.db, [act.by.id]))[act.by.id]
    if act.by.assertion is None:
        raise NeedsPasskey(keychain.challenge(statement))
    keychain.confirm(statement, act.by.assertion, act.now, secrets.token_bytes)
    await act.db.value(GIVE_TOUCH, request.touch, asdict(act.by.assertion))
    return {}

"""The prompts service: a machine opens a prompt and waits, and its human rules on it once.

A prompt is open while an edge listens on its subject. That subject carries only a word: the ruling is read from here.
"""

from contextlib import suppress
from datetime import datetime
from typing import cast

from actors.rules.prompts import ruling_on
from actors.runtime.announce import announce_change
from actors.runtime.clock import Clock
from actors.runtime.partitions import HOUSEKEEPING, Partitions
from actors.runtime.service import signed_in
from actors.store.audit import audit
from actors.store.database import Database, Sql, StoreError
from actors.store.guardrails import require_valid_token
from actors.store.passkeys import confirm
from actors.store.prompts import no_longer_waiting, waiting_prompt
from actors.store.statements import (
    AGENT_OF_DELIVERY,
    AGENT_WITH_TOKEN,
    CLOSE_PROMPT,
    CONNECTED_PROMPTS,
    COUNT_OPEN_PROMPTS,
    KEEP_LAST_WORDS,
    OPEN_PROMPT,
    RULE_ON_PROMPT,
    RULING_RECORDED,
    SHARE_BRAKES,
    TRIM_PROMPTS,
    UNRECORDED_RULINGS,
    WHOSE_MACHINE,
)
from bus import limits
from bus.access.identity import Principal
from bus.contract.base import AnyRequest
from bus.contract.prompts import (
    ClosePrompt,
    DecidePrompt,
    FromSession,
    MachineHuman,
    OpenPrompt,
    PromptStanding,
    RecordRuling,
    ReportLastWords,
    Ruled,
)
from bus.contract.results import AnyResult, Nothing
from bus.prompts import Ruling, Verdict, prompt_hash
from bus.refusals import Code, Refusal
from bus.signing.passkeys import Signature
from bus.transport import client, subjects
from bus.transport.connection import Connection
from bus.transport.subjects import Changed

RULED = b"ruled"
RECORD_S = 3.0  # a human waits no longer for the chain


class Prompts:
    def __init__(self, db: Database, bus: Connection, clock: Clock, partitions: Partitions) -> None:
        self._db = db
        self._bus = bus
        self._clock = clock
        self._partitions = partitions

    async def answer(self, request: AnyRequest, principal: Principal | None) -> AnyResult:
        by = signed_in(principal)
        match request:
            case DecidePrompt():
                return await self._rule(request, by)
            case OpenPrompt():
                return await self._open(request, by)
            case ClosePrompt():
                return await self._close(by.tenant, request.prompt, request.connection)
            case ReportLastWords():
                return await self._keep_last_words(request, by)
        return await self._whose(by)

    async def tidy(self) -> None:
        """What a process that died has left undone."""
        connected = await self._db.rows(CONNECTED_PROMPTS, held := list(self._partitions.held))
        rows = {subjects.prompt(row["tenant"], row["id"]): row for row in connected}
        for subject in await self._bus.unheard({subject: RULED * row["ruled"] for subject, row in rows.items()}):
            await self._close(rows[subject]["tenant"], rows[subject]["id"], rows[subject]["connection"])
        if HOUSEKEEPING in held:
            await self._record(None)

    async def _whose(self, sensor: Principal) -> MachineHuman:
        if (machine := await self._db.row(WHOSE_MACHINE, sensor.id, sensor.token)) is None:
            raise Refusal(Code.FORBIDDEN, "This sensor's token has ended. For a new one: agent-room machine add LABEL")
        return cast(MachineHuman, machine)

    async def _sender(self, request: FromSession[AnyResult], sensor: Principal) -> tuple[str, str | None]:
        """The agent; and the machine's human, if she is the one whom the machine has accepted."""
        human = (await self._whose(sensor))["human_id"]
        if isinstance(request, OpenPrompt) and request.delivery:
            agent = await self._db.value(AGENT_OF_DELIVERY, request.agent, sensor.tenant, request.delivery)
        else:
            agent = await self._db.value(AGENT_WITH_TOKEN, request.agent, sensor.tenant, self._clock())
        if agent is None:
            raise Refusal(Code.FORBIDDEN, "This agent's token is unknown or has ended. Ask an admin for a new one.")
        return agent, human if human == request.human else None

    async def _open(self, request: OpenPrompt, sensor: Principal) -> PromptStanding:
        agent, human = await self._sender(request, sensor)
        if await self._db.value(COUNT_OPEN_PROMPTS, sensor.id, request.prompt) >= limits.OPEN_PROMPTS:
            raise Refusal(Code.BLOCKED, f"{limits.OPEN_PROMPTS} prompts of this machine are open. Answer some first.")
        shown = request.shown if human else None
        text = (human, prompt_hash(request.prompt, shown), shown) if shown else (None, None, None)
        row = request.prompt, sensor.id, agent, request.client, request.repo, *text, self._clock(), request.connection
        if (opened := await self._db.row(OPEN_PROMPT, *row)) is None:
            raise Refusal(Code.CONFLICT, "Another prompt has this id. Give each prompt a new one.")
        if not opened["ruling"]:
            await self._announce(sensor.tenant)
            await self._db.value(TRIM_PROMPTS, sensor.id, limits.KEPT_PROMPTS)
        return {"ruling": opened["ruling"]}

    async def _close(self, tenant: str, prompt: str, connection: str) -> Nothing:
        if await self._db.value(CLOSE_PROMPT, prompt, connection, self._clock()):
            await self._announce(tenant)
        return {}

    async def _keep_last_words(self, request: ReportLastWords, sensor: Principal) -> Nothing:
        agent, human = await self._sender(request, sensor)
        if human:
            await self._db.value(KEEP_LAST_WORDS, agent, sensor.id, human, request.text, self._clock())
            await announce_change(self._bus, sensor.tenant, Changed.QUEUE)
        return {}

    async def _rule(self, request: DecidePrompt[Ruled], me: Principal) -> Ruled:
        async with self._db.transaction() as db:
            await db.value(SHARE_BRAKES)  # so that a token which ends now has either ruled before, or is refused
            await require_valid_token(db, me, now := self._clock())
            prompt = await waiting_prompt(db, me, request.prompt)
            ruling = ruling_on(prompt, request, me)
            signature = await _confirm(db, me, ruling, now) if ruling["verdict"] is Verdict.ALLOW else None
            if not await db.value(RULE_ON_PROMPT, prompt["id"], ruling, signature and signature.model_dump()):
                raise no_longer_waiting()
            await audit(db, now, me, request, prompt["agent"], prompt["hash"])
        await self._bus.publish(subjects.prompt(me.tenant, prompt["id"]), RULED)
        await self._announce(me.tenant)
        with suppress(StoreError):  # the ruling stands, and `tidy` tries again
            await self._record(prompt["id"])
        return {"prompt": prompt["id"], "agent": prompt["agent_name"], "verdict": ruling["verdict"]}

    async def _record(self, prompt: str | None) -> None:
        """Tell the circles of the tasks that the agent held. The key makes a second try harmless."""
        for row in await self._db.rows(UNRECORDED_RULINGS, prompt, limits.TOLD_CIRCLES):
            for task, circle in row["unrecorded"].items():
                ruled = {
                    "agent": row["agent"],
                    "by": row["human"],
                    "prompt_hash": row["hash"],
                    "verdict": row["verdict"],
                }
                try:
                    command = RecordRuling(key=f"{row['id']} {task}", task=task, passkey=row["passkey"], **ruled)
                    await client.send(self._bus, circle, command, None, RECORD_S)
                except Refusal as refusal:
                    if refusal.code is not Code.NOT_FOUND:  # or else the circle has been deleted
                        continue
                await self._db.value(RULING_RECORDED, row["id"], task)

    async def _announce(self, tenant: str) -> None:
        for what in (Changed.QUEUE, Changed.FLEET):
            await announce_change(self._bus, tenant, what)


async def _confirm(db: Sql, me: Principal, ruling: Ruling, now: datetime) -> Signature | None:
    """Allowing takes her passkey or, if she has none, her terminal."""
    statement = {"act": "allow", "prompt": ruling["prompt"], "prompt_hash": ruling["prompt_hash"]}
    if not (signature := await confirm(db, me.id, me.assertion, statement, now)):
        me.require_terminal("allow a prompt", f"allow {ruling['prompt'][:8]}")
    return signature

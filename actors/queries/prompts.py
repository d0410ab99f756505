"""Reading prompts. Only the human of a prompt's machine does."""

from datetime import timedelta

from actors.queries.items import Agents, Item
from actors.queries.pages import total_of
from actors.queries.reader import Reader
from actors.queries.registry import answers
from actors.rules.presence import SILENT
from actors.store.circles import load_words
from actors.store.prompts import waiting_prompt
from actors.store.statements import CIRCLES_CLAIMED_IN, CLAIMS_OF, SESSIONS_WAITING, WAITING_PROMPTS
from bus import limits
from bus.access.identity import Right
from bus.contract.inbox import QueueDetails
from bus.contract.prompts import GetPrompt, PromptInFull
from bus.contract.results import UNTRUSTED
from bus.pointers import PROMPT
from bus.wire import Json, stamp

SENSOR_LAG = timedelta(seconds=limits.ENDED_S)  # a sensor goes on seeing a dialog for a moment after it has closed


@answers(GetPrompt, seated=False)
async def get_prompt(reader: Reader, query: GetPrompt) -> PromptInFull:
    [prompt] = await _in_full(reader, [await waiting_prompt(reader.db, reader.me, query.prompt)])
    return prompt


async def prompts(reader: Reader, circle: str | None, most: int, agents: Agents) -> tuple[list[Item], int]:
    """With each session that a sensor sees waiting, and of which the room knows no more."""
    if Right.READ not in reader.me.ceiling:
        return [], 0
    me, now = reader.me, reader.now
    rows = await reader.db.rows(WAITING_PROMPTS, me.id, me.token, circle, agents, most)
    sensed = await reader.db.rows(SESSIONS_WAITING, me.id, now - SILENT, now - SENSOR_LAG, circle, agents)
    total = total_of(rows) + len(sensed)
    return [*map(_item, rows, await _in_full(reader, rows)), *map(_sensed, sensed)], total


def _item(row: Json, prompt: PromptInFull) -> Item:
    shown = prompt["shown"]
    details = QueueDetails(
        prompt=prompt["prompt"],
        prompt_hash=prompt["prompt_hash"],
        machine=prompt["machine"],
        repo=prompt["repo"],
        title=prompt["title"],
    )
    if shown:
        details |= {"kind": shown["kind"], "whole": shown["whole"]}
    about = PROMPT, prompt["circle"] or "", (prompt["agent"],), row["opened_at"], 0, prompt["task"]
    return Item(*about, text=shown["text"] if shown else None, version=prompt["prompt"], details=details)


def _sensed(row: Json) -> Item:
    details = QueueDetails(prompt=None, prompt_hash=None, machine=row["machine"], repo=row["repo"], title=None)
    return Item(PROMPT, "", (row["identity"] or row["client"],), row["since"], 0, version=row["id"], details=details)


async def _in_full(reader: Reader, rows: list[Json]) -> list[PromptInFull]:
    """Each with the task that its agent took up last, among those that the reader may see."""
    if not (agents := [row["agent"] for row in rows]):
        return []
    reader = await reader.also_in(await reader.db.column(CIRCLES_CLAIMED_IN, agents))
    claims = await reader.db.rows(CLAIMS_OF, agents, reader.circles_with(Right.READ))
    specs = await load_words(reader.db, [(claim["circle"], claim["spec_seq"]) for claim in claims])
    held = {claim["assignee"]: claim for claim in claims}
    return [
        {
            "prompt": row["id"],
            "prompt_hash": row["hash"] if row["readable"] else None,
            "shown": row["shown"] if row["readable"] else None,
            "agent": row["agent_name"],
            "machine": row["machine"],
            "client": row["client"],
            "repo": row["repo"],
            "circle": reader.seats[claim["circle"]].name if claim else None,
            "task": claim["id"] if claim else None,
            "title": specs.get((claim["circle"], claim["spec_seq"]), {}).get("title") if claim else None,
            "since": stamp(row["opened_at"]),
            "trust": UNTRUSTED,
        }
        for row, claim in zip(rows, map(held.get, agents), strict=True)
    ]

"""The digest. Showing it changes nothing: the page's script moves the reader's place once she sees it."""

from datetime import date

from bus.contract.digest import GetDigest
from bus.contract.usage import DayCost
from bus.digest_words import in_all
from bus.wire import Json
from dashboard.visit import Visit


async def digest(visit: Visit) -> Json:
    filters = visit.wants("since", "circle")
    found = await visit.ask(GetDigest, **filters)
    read = {"until": found["until"], "heads": found["heads"], **visit.wants("circle")}
    return {"digest": found, "filters": filters, "read": read, "bars": _bars(found["tokens"]["days"])}


def _bars(days: list[DayCost]) -> list[Json]:
    """Each day's parts from the bottom up, in percent of the highest day. None if no day is known."""
    highest = max((in_all(day["used"]) for day in days if day["used"]), default=0)
    bars = []
    for day in days if highest else ():
        parts, top, used = [], 100.0, day["used"]
        counts = {"output": used["output"], "input": used["input"], "cached": used["cached"]} if used else {}
        for name, count in counts.items():
            height = 100 * count / highest
            parts.append({"name": name, "top": round(top := top - height, 2), "height": round(height, 2)})
        bars.append({**day, "weekday": f"{date.fromisoformat(day['day']):%a}", "parts": parts})
    return bars

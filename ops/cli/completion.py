"""Shell completion of names. It answers at once or not at all, and never with an error."""

from contextlib import suppress
from threading import Thread

from bus.refusals import Refusal
from bus.wire import Json
from ops.cli.api import signed_in
from ops.common.credentials import saved_identities
from ops.common.home import Home
from ops.common.problem import Problem

PATIENCE_S = 1.0


def circles() -> list[str]:
    return [circle["name"] for circle in _listed("list_circles", "circles")]


def identities() -> list[str]:
    return [identity["name"] for identity in _listed("list_identities", "identities")]


def saved_agents() -> list[str]:
    return saved_identities(Home.find())


def tasks() -> list[tuple[str, str]]:
    """Without titles: a shell is no place for what others wrote."""
    return [(task["task"][:8], task["state"]) for task in _listed("list_tasks", "tasks")]


def _listed(op: str, field: str) -> list[Json]:
    found: list[Json] = []

    def fetch() -> None:
        with suppress(Problem, Refusal, OSError), signed_in() as api:
            found.extend(api.every(op, field)[field])

    fetching = Thread(target=fetch, daemon=True)
    fetching.start()
    fetching.join(PATIENCE_S)
    return found

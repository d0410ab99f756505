"""Shell completion of names. It answers at once or not at all, and never with an error.

Every command loads this module, so it imports the contract and the HTTP client only when a shell asks.
"""

from collections.abc import Callable
from contextlib import suppress
from threading import Thread
from typing import TYPE_CHECKING, TypeVar

from bus.refusals import Refusal
from ops.common.credentials import saved_identities
from ops.common.home import Home
from ops.common.problem import Problem

if TYPE_CHECKING:
    from ops.cli.api import Api

T = TypeVar("T")
PATIENCE_S = 1.0


def circles() -> list[str]:
    from bus.contract.circles import ListCircles

    return _quickly(lambda api: [circle["name"] for circle in api.every(ListCircles, "circles")["circles"]])


def identities() -> list[str]:
    from bus.contract.directory import ListIdentities

    return _quickly(lambda api: [each["name"] for each in api.every(ListIdentities, "identities")["identities"]])


def saved_agents() -> list[str]:
    return saved_identities(Home.find())


def tasks() -> list[tuple[str, str]]:
    """Without titles, since what others wrote must not reach a shell."""
    from bus.contract.task_reads import ListTasks

    return _quickly(lambda api: [(task["task"][:8], task["state"]) for task in api.every(ListTasks, "tasks")["tasks"]])


def _quickly(listing: Callable[["Api"], list[T]]) -> list[T]:
    from ops.cli.api import signed_in

    found: list[T] = []

    def fetch() -> None:
        with suppress(Problem, Refusal, OSError), signed_in() as api:
            found.extend(listing(api))

    fetching = Thread(target=fetch, daemon=True)
    fetching.start()
    fetching.join(PATIENCE_S)
    return found

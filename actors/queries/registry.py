"""Which function answers which query."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from actors.queries.reader import Reader
from bus.contract.base import AnyRequest, Query, R
from bus.contract.results import AnyResult

C = TypeVar("C")
Answer = Callable[[Reader, C], Awaitable[R]]
ANSWERS: dict[type[AnyRequest], Answer[Any, AnyResult]] = {}
UNSEATED_QUERIES: set[type[AnyRequest]] = set()


def answers(query: type[Query[R]], *, seated: bool = True) -> Callable[[Answer[C, R]], Answer[C, R]]:
    """Marks the function that answers this query. mypy checks that it returns the query's result.

    Its reader has the seat that the query names, or else all of the caller's. With `seated=False` it starts with none,
    and loads those that it needs.
    """

    def register(answer: Answer[C, R]) -> Answer[C, R]:
        ANSWERS[query] = answer
        if not seated:
            UNSEATED_QUERIES.add(query)
        return answer

    return register

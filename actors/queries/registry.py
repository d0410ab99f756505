"""Which function answers which query."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from actors.queries.reader import Reader
from bus.contract.base import AnyRequest, Query, R
from bus.contract.results import AnyResult

C = TypeVar("C")
Answer = Callable[[Reader, C], Awaitable[R]]
ANSWERS: dict[type[AnyRequest], Answer[Any, AnyResult]] = {}


def answers(query: type[Query[R]]) -> Callable[[Answer[C, R]], Answer[C, R]]:
    """Marks the function that answers this query. mypy checks that it returns the query's result."""

    def register(answer: Answer[C, R]) -> Answer[C, R]:
        ANSWERS[query] = answer
        return answer

    return register

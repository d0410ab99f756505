"""Which function decides which command."""

from collections.abc import Callable
from typing import Any, TypeVar

from actors.rules.model.turn import Turn
from bus.contract.base import AnyCommand, Command, R
from bus.contract.results import AnyResult

C = TypeVar("C")
RULES: dict[type[AnyCommand], Callable[[Turn, Any], AnyResult]] = {}


def rule(command: type[Command[R]]) -> Callable[[Callable[[Turn, C], R]], Callable[[Turn, C], R]]:
    """Marks the function that decides this command. mypy checks that it returns the command's result."""

    def register(decide: Callable[[Turn, C], R]) -> Callable[[Turn, C], R]:
        RULES[command] = decide
        return decide

    return register

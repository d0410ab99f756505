"""Holding a result to the type that its operation declares."""

from functools import cache

from pydantic import TypeAdapter

from bus.contract.base import REQUESTS
from bus.wire import dumps


@cache
def _adapter(op):
    return TypeAdapter(REQUESTS[op].result)


def checked(op, result):
    _adapter(op).validate_json(dumps(result), strict=True, extra="forbid")
    return result

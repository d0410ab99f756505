"""What all requests share, and the envelope that one travels in."""

from dataclasses import dataclass
from functools import cache
from types import GenericAlias
from typing import Any, ClassVar, Generic, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic.alias_generators import to_snake
from pydantic_core import ErrorDetails

from bus.access.identity import Principal
from bus.contract.fields import CircleRef, Key, about
from bus.contract.references import NONE, References
from bus.contract.results import AnyResult
from bus.refusals import Code, Refusal
from bus.text.cleaning import clean
from bus.wire import Json, dumps

R = TypeVar("R", bound=AnyResult, covariant=True)
REQUESTS: dict[str, type["AnyRequest"]] = {}


# By pydantic's type of error
PLAIN = {
    "missing": "Fill this in",
    "string_pattern_mismatch": "Pass back a value that the room gave you, unchanged",
    "string_too_long": "Use at most {max_length} characters",
    "too_long": "Give at most {max_length}",
    "too_short": "Give at least {min_length}",
    "greater_than_equal": "Use a number of at least {ge}",
    "less_than_equal": "Use a number of at most {le}",
    **dict.fromkeys(("int_parsing", "int_from_float", "int_type"), "Use a whole number"),
    **dict.fromkeys(("enum", "literal_error"), "Choose from {expected}"),
}


class BadArguments(Refusal):
    """`by_field` has a sentence for each argument at fault, which a form can show beside its field."""

    def __init__(self, message: str, by_field: dict[str, str]) -> None:
        super().__init__(Code.INVALID, message)
        self.by_field = by_field


def _in_words(error: ErrorDetails) -> str:
    if plain := PLAIN.get(error["type"]):
        return f"{plain.format_map(error.get('ctx', {}))}."
    return f"{error['msg'].removeprefix('Value error, ')}."


class Request(BaseModel, Generic[R]):
    """An operation, as in `class Post(Command[PostResult])`. Its tool, its route and its docs all derive from that."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)

    op: ClassVar[str]
    result: ClassVar[Any]
    service: ClassVar[str]
    tool: ClassVar[str | None] = None  # its name at the agents' door
    destructive: ClassVar[bool] = False  # whether its tool can end or remove something, and not only add
    reads: ClassVar[bool] = False  # whether it changes nothing, so that a missing answer leaves no doubt
    api: ClassVar[bool] = False  # whether the humans' door offers it

    def __class_getitem__(cls, result: Any) -> Any:
        return GenericAlias(cls, result)  # pydantic would build one more model for each result

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if not isinstance(result := get_args(vars(cls)["__orig_bases__"][0])[0], TypeVar):
            cls.op, cls.result = to_snake(cls.__name__), result
            REQUESTS[cls.op] = cls

    @classmethod
    def parse(cls, arguments: object) -> Self:
        """Read a caller's arguments. A null or an empty string stands for an argument left out."""
        if not isinstance(arguments, dict):
            raise Refusal(Code.INVALID, "The arguments must be one JSON object.")
        given = {name: value for name, value in arguments.items() if not cls._left_out(name, value)}
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            errors = error.errors()[:5]
            by_field = {str(each["loc"][0]): _in_words(each) for each in errors if each["loc"]}
            raise BadArguments(" ".join(map(cls._explain, errors)), by_field) from None

    @classmethod
    def _left_out(cls, name: str, value: object) -> bool:
        return value in (None, "") and name in cls.model_fields and not cls.model_fields[name].is_required()

    @classmethod
    def _explain(cls, error: ErrorDetails) -> str:
        where = clean(".".join(map(str, error["loc"])))[:40]
        if error["type"] == "extra_forbidden" and len(error["loc"]) > 1:
            return f"Unknown field `{where}`. Leave it out."
        if error["type"] == "extra_forbidden":
            return f"Unknown argument `{where}`. This takes: {', '.join(cls.model_fields) or 'no arguments'}."
        if error["type"] == "missing":
            return f"`{where}` is required."
        return f"`{where}`: {_in_words(error)}" if where else _in_words(error)

    def routed(self) -> "Request[R]":
        """The request that does the work. A tool that writes may have an action that only reads."""
        return self

    def cited_seq(self) -> int | None:
        """The seq that it is about. Where no circle is named, that can show which one is meant."""
        return None

    def arguments(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


class Query(Request[R]):
    """A read, answered by any host from one snapshot of the database."""

    service = "query"
    reads = True


class CircleQuery(Query[R]):
    circle: CircleRef | None = about("Name or id, if you have several", None)


class Command(Request[R]):
    """A write to one circle. It goes through JetStream to that circle's actor."""

    circle: CircleRef | None = about("Name or id, if you have several", None)
    key: Key | None = about("Same key, same result: makes a retry safe", None)

    def refers_to(self) -> References:
        return NONE


AnyRequest = Request[AnyResult]
AnyCommand = Command[AnyResult]


@dataclass(frozen=True, slots=True)
class Envelope:
    op: str
    arguments: Json
    principal: Principal | None  # None when the server itself asks
    id: str = ""  # this and what follows: for commands only
    key: str = ""
    deadline: float = 0.0  # seconds since 1970
    reply: str = ""

    @classmethod
    def decode(cls, data: bytes) -> "Envelope":
        return _envelopes().validate_json(data)

    def request(self) -> AnyRequest:
        if self.op not in REQUESTS:
            raise Refusal(Code.INVALID, "This server does not know that request. Upgrade all its services together.")
        return REQUESTS[self.op].parse(self.arguments)


@cache
def _envelopes() -> TypeAdapter[Envelope]:
    return TypeAdapter(Envelope)  # made on first use, which the CLI never has


def encode_reply(outcome: AnyResult | Refusal) -> bytes:
    return dumps({"refusal": outcome.to_json()} if isinstance(outcome, Refusal) else {"result": outcome})


def result_of(reply: Json) -> Any:
    if "refusal" in reply:
        raise Refusal.from_json(reply["refusal"])
    return reply["result"]

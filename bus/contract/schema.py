"""A request's JSON Schema, kept short: every byte of it is in every agent's context."""

from typing import Any

from bus.contract.base import AnyRequest
from bus.wire import Json

LAST = ("circle", "key")


def summary(request: type[AnyRequest]) -> str:
    return " ".join((request.__doc__ or "").split())


def input_schema(request: type[AnyRequest]) -> Json:
    full = request.model_json_schema()
    names = sorted(full["properties"], key=LAST.__contains__)
    properties = {name: _shortened(full["properties"][name], full.get("$defs", {})) for name in names}
    required = {"required": full["required"]} if "required" in full else {}
    return {"type": "object", "properties": properties, **required, "additionalProperties": False}


def _shortened(schema: Json, definitions: Json) -> Json:
    """Inline references, and leave out titles, empty defaults and the null that every optional argument takes."""
    short = {key: value for key, value in schema.items() if _tells_something(key, value)}
    if "$ref" in short:
        return _shortened(definitions[short.pop("$ref").rpartition("/")[2]], definitions) | short
    if "anyOf" in short:
        options = [_shortened(option, definitions) for option in short.pop("anyOf") if option.get("type") != "null"]
        words = [word for option in options for word in option.get("enum", ())]
        return options[0] | ({"enum": words} if words else {}) | short
    if "items" in short:
        short["items"] = _shortened(short["items"], definitions)
    if "properties" in short:
        short["properties"] = {name: _shortened(field, definitions) for name, field in short["properties"].items()}
        del short["description"]  # the model's docstring, which is for maintainers
    return short


def _tells_something(key: str, value: Any) -> bool:
    if key == "default":
        return bool(value)
    return key not in ("title", "pattern") and not (key == "maximum" and value > 2**31)

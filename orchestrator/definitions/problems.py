"""Saying what is wrong with a value, in the words of the definition and not of its checker."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from edgewise.orchestrator.errors import Place, format_place, suggest
from edgewise.orchestrator.jsontext import dumps

_RULES = {
    "model_type": "should be an object",
    "model_attributes_type": "should be an object",
    "dict_type": "should be an object",
    "list_type": "should be a list",
    "string_type": "should be text",
    "string_pattern_mismatch": "is not in the form that this key takes",
    "too_short": "should not be empty",
    "string_too_short": "should not be empty",
    "union_tag_not_found": "needs a 'type'",
}


class Problem(NamedTuple):
    code: str
    place: Place
    message: str


def show(value: Any) -> str:
    """A value for a message, cut short if it is long."""
    try:
        text = repr(value) if isinstance(value, str) else dumps(value)
    except (TypeError, ValueError):
        text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def unknown_key(place: Place, known: Collection[str]) -> str:
    key = str(place[-1])
    hint = suggest(key, known) or (f"; the keys are {', '.join(known)}" if known else "; it takes none")
    return f"unknown key {key!r}{f' in {format_place(place[:-1])}' if place[:-1] else ''}{hint}"


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def locate(error: ErrorDetails, data: Any) -> Place:
    """Where in `data` an error is. Pydantic's own location also names the members of unions."""
    place: list[str | int] = []
    for part in error["loc"]:
        if (isinstance(data, dict) and part in data) or (isinstance(data, list) and isinstance(part, int)):
            place.append(part)
            data = data[part]  # type: ignore[index]
    return (*place, error["loc"][-1]) if error["type"] == "missing" else tuple(place)


def explain(error: ErrorDetails, model: type[BaseModel], place: Place) -> str:
    """A message for an error from validating `model`, which calls the value `place`."""
    subject = format_place(place) or "it"
    if error["type"] == "missing":
        return f"{subject} is missing"
    if error["type"] == "extra_forbidden":
        return unknown_key(place, _keys_at(model, error["loc"][:-1]))
    rule = _RULES.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{subject} is {show(error['input'])}: {rule}" if place else rule


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _keys_at(model: type[BaseModel], location: Place) -> list[str]:
    models = [model]
    for part in location:
        fields = [f for each in models for name, f in each.model_fields.items() if part == (f.alias or name)]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return list(dict.fromkeys(key for each in models for key in keys_of(each)))

"""Python's values as params and settings."""

import math
from collections.abc import Mapping, MappingView, Set, ValuesView
from dataclasses import fields, is_dataclass
from datetime import timedelta
from typing import Any, NotRequired, TypedDict

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from edgewise.building.references import Reference
from edgewise.orchestrator.errors import InvalidInput

Duration = timedelta | float | str


class ConcurrencyLimit(TypedDict):
    limit: int
    key: NotRequired[str]
    name: NotRequired[str]


class RateLimit(ConcurrencyLimit):
    per: Duration


def as_json(value: Any) -> Any:
    """As pydantic would read it back: models, dates, decimals and the like."""
    try:
        return to_jsonable_python(_plain(value), by_alias=True, fallback=_spell)
    except UnicodeDecodeError:
        raise InvalidInput("bytes that are not UTF-8 cannot be part of a definition; encode them as text") from None


def _plain(value: Any) -> Any:
    """Deals with what pydantic would refuse, or would change without a word."""
    if isinstance(value, Secret | SecretStr | SecretBytes):
        raise InvalidInput("a secret cannot be part of a definition, which is stored; write w.env.NAME")
    if isinstance(value, BaseModel) or (is_dataclass(value) and not isinstance(value, type)):
        # Pydantic writes it by the model's own rules, so its fields are only checked.
        names = type(value).model_fields if isinstance(value, BaseModel) else [each.name for each in fields(value)]
        _plain([getattr(value, name, None) for name in names])
        return value
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, Set) and not isinstance(value, MappingView):
        return sorted(map(as_json, value), key=repr)  # Its own order differs from one process to the next.
    if isinstance(value, list | tuple | range | Set | ValuesView):
        return [_plain(each) for each in value]
    return value


def _spell(value: object) -> str:
    if isinstance(value, Reference):
        return str(value)
    hint = "; for a node's output, write .output" if hasattr(value, "output") else ""
    raise InvalidInput(f"a value of type {type(value).__name__} cannot be part of a definition{hint}")


def given(**values: Any) -> dict[str, Any]:
    """Edgewise's own params and settings, which are left out if None and have durations in milliseconds."""
    return {
        key: math.ceil(value / timedelta(milliseconds=1)) if isinstance(value, timedelta) else value
        for key, value in values.items()
        if value is not None
    }


def flow_control(
    queue: str | None, concurrency: ConcurrencyLimit | None, rate_limit: RateLimit | None
) -> dict[str, Any]:
    if rate_limit is not None and not isinstance(rate_limit, Mapping):
        raise InvalidInput(f'a rate limit is written {{"limit": 100, "per": "1 minute"}}, not {rate_limit!r}')
    return given(queue=queue, concurrency=concurrency, rateLimit=rate_limit and given(**rate_limit))

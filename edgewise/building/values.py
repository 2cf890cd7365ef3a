"""The values that params are given: references to what a run will know, and Python's own as JSON."""

import math
import re
from datetime import timedelta
from typing import Any, NoReturn, NotRequired, TypedDict

from pydantic_core import to_jsonable_python

from edgewise.orchestrator.errors import InvalidInput

Duration = timedelta | float | str


class ConcurrencyLimit(TypedDict):
    limit: int
    key: NotRequired[str]
    name: NotRequired[str]


class RateLimit(ConcurrencyLimit):
    per: Duration


class Reference:
    """A path. As text it is its `{{ }}` expression, so it works in f-strings and in code."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __getattr__(self, key: str) -> "Reference":
        if key.startswith("_"):  # Libraries probe for such names.
            raise AttributeError(f"for a key that starts with _, write [{key!r}]")
        return self[key]

    def __getitem__(self, key: str | int) -> "Reference":
        if isinstance(key, str):
            return Reference(self._path + (f".{key}" if is_word(key) else f"[{quoted(key)}]"))
        if type(key) is not int or key < 0:
            raise InvalidInput(f"a path takes a text or an index from 0, not {key!r}; use code for the rest")
        return Reference(f"{self._path}[{key}]")

    def __repr__(self) -> str:
        return f"{{{{{self._path}}}}}"

    def _has_no_value(self, *_: object) -> NoReturn:
        """Python's own answer would quietly become part of the definition."""
        raise TypeError(f'{self} has no value until the run; to test it, write code, as in f"{{value}} > 1"')

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __iter__ = __contains__ = _has_no_value


def is_word(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text))


def quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def as_json(value: Any) -> Any:
    """As pydantic would read it back: models, dates, decimals and the like."""

    def spell(other: object) -> str:
        if isinstance(other, Reference):
            return str(other)
        hint = "; for a node's output, write .output" if hasattr(other, "output") else ""
        raise InvalidInput(f"a value of type {type(other).__name__} cannot be part of a definition{hint}")

    return to_jsonable_python(value, by_alias=True, fallback=spell)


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
    return given(queue=queue, concurrency=concurrency, rateLimit=rate_limit and given(**rate_limit))

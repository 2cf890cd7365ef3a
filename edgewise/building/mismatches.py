"""Finding comparisons whose answer cannot depend on the run."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from edgewise.building.shapes import Shape
from edgewise.orchestrator.errors import suggest

_ANY_VALUE = object()


@dataclass(frozen=True)
class _Sort:
    """Values that can be compared with each other."""

    name: str
    example: str
    classes: tuple[type, ...]
    schema_types: tuple[str, ...]


# A datetime is also a date, so it comes first.
_SORTS = (
    _Sort("a number", '5 or Decimal("5.10")', (int, float, Decimal), ("bool", "int", "float", "decimal")),
    _Sort("text", '"5"', (str, UUID), ("str", "uuid", "url")),
    _Sort("a datetime", "datetime(2027, 3, 1, tzinfo=UTC)", (datetime,), ("datetime",)),
    _Sort("a date", "date(2027, 3, 1)", (date,), ("date",)),
    _Sort("a time", "time(9, 30)", (time,), ("time",)),
    _Sort("a timedelta", "timedelta(hours=1)", (timedelta,), ("timedelta",)),
    _Sort("a list", "[1, 2]", (list, tuple), ("list", "tuple")),
    _Sort("an object", '{"key": 1}', (Mapping,), ("dict", "model-fields", "typed-dict", "dataclass-args")),
)
_Possible = tuple[_Sort | None, Any]
"""A sort, or None if it is not known, and the value."""


def mismatch(shape: Shape, other: object, is_ordering: bool) -> str | None:
    """Why the comparison is a mistake. `other` is a literal, or the shape of another reference."""
    ours, theirs = _possible(shape), _possible(other)
    if not ours or not theirs:
        return None
    if any(sort is None for sort, _ in ours + theirs):
        return None
    alike = [(one, another) for sort, one in ours for its_sort, another in theirs if sort is its_sort]
    our_sort, their_sort = ours[0][0], theirs[0][0]
    if not alike and our_sort and their_sort:
        advice = f"compare it with {our_sort.name}, such as {our_sort.example}"
        return f"compares {our_sort.name} with {their_sort.name}; {advice}"
    if is_ordering or any(_may_be_equal(one, another) for one, another in alike):
        return None
    choices = list(dict.fromkeys(one for one, _ in alike))
    hint = suggest(str(alike[0][1]), [str(each) for each in choices])
    return f"compares values that are never equal, since the first is one of {choices}{hint}"


def _may_be_equal(one: Any, other: Any) -> bool:
    return one is _ANY_VALUE or other is _ANY_VALUE or bool(one == other)


def _possible(side: object) -> list[_Possible]:
    """None is left out, since any value may be None, as that of a skipped node is."""
    if not isinstance(side, Shape):
        return _of_literal(side)
    found: list[_Possible] = []
    for schema in side.choices():
        if schema["type"] in ("literal", "enum"):
            found += [each for member in schema.get("expected") or schema["members"] for each in _of_literal(member)]
        else:
            found.append((next((each for each in _SORTS if schema["type"] in each.schema_types), None), _ANY_VALUE))
    return found


def _of_literal(value: object) -> list[_Possible]:
    if isinstance(value, Enum):
        value = value.value
    if value is None:
        return []
    sort = next((each for each in _SORTS if isinstance(value, each.classes)), None)
    is_fixed = isinstance(value, int | float | Decimal) or (isinstance(value, str) and "{{" not in value)
    return [(sort, value if is_fixed else _ANY_VALUE)]

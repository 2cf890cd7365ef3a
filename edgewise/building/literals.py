"""A Python value as an operand of `$py.compare`, with the type that JSON would lose."""

import math
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

from edgewise.building.values import as_json
from edgewise.nodes.sandbox.placeholders import find_placeholders
from edgewise.orchestrator.jsontext import dumps

# A datetime is also a date, so it comes first.
_KINDS = {Decimal: "decimal", datetime: "datetime", date: "date", time: "time", timedelta: "timedelta", UUID: "text"}


def scalar_code(value: object) -> str:
    if value is None or isinstance(value, bool):
        return dumps(value)
    if isinstance(value, str):
        return f"$py.text({template_code(value)})"
    if isinstance(value, float | Decimal) and not _is_finite(value):
        raise TypeError(f"a reference cannot be compared with {value}, which JSON has no number for")
    if isinstance(value, int):
        return f"$py.number({dumps(value if abs(value) < 2**53 else str(value))})"
    if isinstance(value, float):
        return f"$py.number({dumps(value if abs(value) < 2**53 else str(int(value)))})"
    for python_type, kind in _KINDS.items():
        if isinstance(value, python_type):
            return f"$py.{kind}({dumps(as_json(value))})"
    raise TypeError(f"a reference cannot be compared with a value of type {type(value).__name__}; compare its parts")


def template_code(text: str) -> str:
    """A string literal. Text is a template here too, so the paths in it must keep their quotes unescaped."""
    data, code, position = text.encode(), "", 0
    for found in find_placeholders(data, ()):
        code += dumps(data[position : found.start].decode())[1:-1] + data[found.start : found.end].decode()
        position = found.end
    return f'"{code}{dumps(data[position:].decode())[1:-1]}"'


def _is_finite(number: float | Decimal) -> bool:
    return number.is_finite() if isinstance(number, Decimal) else math.isfinite(number)

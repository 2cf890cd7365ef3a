"""Reading a number or a text of an input by pydantic's own rules, which JSON Schema has no words for."""

from functools import lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, ValidationError, from_json, to_json

_BOUNDS = ("gt", "ge", "lt", "le")
RULES = {
    "str": ("strip_whitespace", "to_lower", "to_upper", "min_length", "max_length", "pattern", "regex_engine"),
    "float": ("multiple_of",),
    "decimal": (*_BOUNDS, "multiple_of", "max_digits", "decimal_places"),
    "date": (*_BOUNDS, "now_op", "now_utc_offset"),
    "datetime": (*_BOUNDS, "now_op", "now_utc_offset", "tz_constraint"),
    "time": (*_BOUNDS, "tz_constraint"),
    "timedelta": _BOUNDS,
    "uuid": ("version",),
    "url": (
        "max_length",
        "allowed_schemes",
        "host_required",
        "default_host",
        "default_port",
        "default_path",
        "preserve_empty_path",
    ),
}
"""By type, the keys of pydantic's core schema that a definition may hold."""


def are_usable(rules: Any) -> bool:
    if not isinstance(rules, dict) or str(rules.get("type")) not in RULES:
        return False
    if not rules.keys() <= {"type", *RULES[rules["type"]]}:
        return False
    try:
        _validator(to_json(rules))
    except SchemaError:
        return False
    return True


def read_scalar(value: Any, rules: dict[str, Any]) -> Any:
    """In its stored form. Raises ValueError, whose message reads on from "it"."""
    try:
        read = _validator(to_json(rules)).validate_python(value)
        return from_json(to_json(read), allow_inf_nan=False)
    except ValidationError as invalid:
        reason = invalid.errors(include_url=False)[0]["msg"]
        raise ValueError(f"is not valid ({reason})") from None
    except (ArithmeticError, ValueError):
        raise ValueError("is out of range") from None


@lru_cache(maxsize=1024)
def _validator(rules: bytes) -> SchemaValidator:
    return SchemaValidator(from_json(rules))

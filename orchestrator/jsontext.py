"""JSON as Edgewise stores it: compact UTF-8 that reads back as the value that was written."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json

MAX_DEPTH = 128


class NotJson(ValueError):
    """A value that cannot be stored. The message reads on from "the output", "the input" and so on."""


def _plain(value: object) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


# The faster encoders turn NaN into null or refuse integers past 64 bits.
_encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain)
dumps = _encoder.encode
decode = from_json


def as_text(value: Any) -> str:
    """A value as it goes into longer text: a string as it is, anything else as compact JSON."""
    return value if isinstance(value, str) else dumps(value)

"""JSON as Edgewise stores it: compact UTF-8 that reads back as the value that was written."""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 128
# from_json stops at 200 levels. The rest is room for the snapshots and containers that wrap a value.
_PADDING = 200 - MAX_DEPTH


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


def encode(value: Any, limit: int = MAX_BYTES) -> bytes:
    """Encode a user's value, or raise NotJson."""
    try:
        data = dumps(value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise NotJson(f"is not JSON: {error}") from None
    if len(data) > limit:
        raise NotJson(f"is {len(data):,} bytes of JSON; the limit is {limit:,}")
    if len(data) > MAX_DEPTH and data.count(b"[") + data.count(b"{") > MAX_DEPTH:
        try:
            from_json(b"[" * _PADDING + data + b"]" * _PADDING)
        except ValueError:
            raise NotJson(f"is JSON nested more than {MAX_DEPTH} levels deep") from None
    return data


def as_text(value: Any) -> str:
    """A value as it goes into longer text: a string as it is, anything else as compact JSON."""
    return value if isinstance(value, str) else dumps(value)

"""Turning a user's value into the JSON that stands for it."""

from typing import Any

from edgewise.orchestrator import jsontext

MAX_VALUE_BYTES = 256 * 2**20


def encode(value: Any) -> bytes:
    """Compact JSON, which so holds no raw control character. Raises NotJson."""
    return jsontext.encode(value, MAX_VALUE_BYTES)

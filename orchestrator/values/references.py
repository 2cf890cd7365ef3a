r"""References, which stand in stored JSON where a large value would.

One is `\x01ID:SIZE:FLAGS\x02`. JSON never holds those raw characters, so no data can pass for a reference. What is
between them is the value's name. A large value holds no references itself.
"""

import os
import re

from edgewise.orchestrator.values.marks import MARK

LARGE_BYTES = 8192
"""JSON that is longer than this is stored apart, and shared."""
START = b"\x01"
REFERENCE = re.compile(rb"\x01([^\x02]+)\x02")
_IN_OBJECT_STORE, _HAS_SECRETS = "o", "s"


def new_name(json: bytes, in_object_store: bool) -> str:
    """Random, so that deleting a value can never hit a later one with the same content."""
    flags = _IN_OBJECT_STORE * in_object_store + _HAS_SECRETS * (MARK in json)
    return f"{os.urandom(12).hex()}:{len(json)}:{flags}"


def reference_to(name: str) -> bytes:
    return b"\x01%b\x02" % name.encode()


def names_in(stored: bytes) -> list[str]:
    if START not in stored:
        return []
    return [name.decode() for name in REFERENCE.findall(stored)]


def size_of(name: str) -> int:
    return int(name.split(":")[1])


def is_in_object_store(name: str) -> bool:
    return _IN_OBJECT_STORE in name.rpartition(":")[2]


def full_size(stored: bytes) -> int:
    """Of the JSON that it stands for."""
    return len(stored) + sum(size_of(name) - len(reference_to(name)) for name in names_in(stored))


def has_secrets(stored: bytes) -> bool:
    return MARK in stored or any(name.endswith(_HAS_SECRETS) for name in names_in(stored))

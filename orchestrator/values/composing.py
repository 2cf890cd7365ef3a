"""Making a list or an object of stored values, without reading them."""

from collections.abc import Iterable

from edgewise.orchestrator.jsontext import MAX_DEPTH, NotJson, decode
from edgewise.orchestrator.values.encoding import MAX_VALUE_BYTES
from edgewise.orchestrator.values.marks import shown
from edgewise.orchestrator.values.references import REFERENCE, START, full_size

_PARSERS_DEPTH = 200
_DEPTH_AROUND_LARGE = 64
"""A large value may itself be MAX_DEPTH deep, and the two together must stay within what the parser takes."""


def list_of(values: Iterable[bytes]) -> bytes:
    """Raises NotJson past the limits of a value."""
    return _checked(b"[%b]" % b",".join(values))


def object_of(**members: bytes) -> bytes:
    """Raises NotJson past the limits of a value."""
    return _checked(b"{%b}" % b",".join(b'"%b":%b' % (key.encode(), value) for key, value in members.items()))


def _checked(stored: bytes) -> bytes:
    if (size := full_size(stored)) > MAX_VALUE_BYTES:
        raise NotJson(f"is {size:,} bytes of JSON; the limit is {MAX_VALUE_BYTES:,}")
    depth = _DEPTH_AROUND_LARGE if START in stored else MAX_DEPTH
    if stored.count(b"[") + stored.count(b"{") > depth:
        padding = _PARSERS_DEPTH - depth
        try:
            decode(b"[" * padding + shown(REFERENCE.sub(b"0", stored)) + b"]" * padding)
        except ValueError:
            raise NotJson(f"is JSON nested more than {depth} levels deep") from None
    return stored

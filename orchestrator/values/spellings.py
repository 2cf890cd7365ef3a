"""The parts of a secret that are worth hiding by themselves, and the ways in which each is commonly written."""

import base64
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import quote, quote_plus, unquote

DISTINCTIVE = 8
"""Text of fewer characters cannot be told from ordinary data."""
_LONG_SEGMENT = 16  # Shorter segments of a path are mostly words, such as "services".
_DEEPEST = 16
_URL = re.compile(r"[\w+.-]+://(?:([^/:]*):?([^/]*)@)?[^/?#]*([^?#]*)\??([^#]*)#?(.*)")
_FIELD_NAME = re.compile(r"[A-Za-z_-]{1,32}")

Parts = Iterator[tuple[str, str]]


def parts(secret: str) -> dict[str, str]:
    """The secret under "", and its parts under names that say where they are, such as "/db/password"."""
    return dict(_parts("", secret, 0))


def _parts(place: str, value: Any, depth: int) -> Parts:
    if depth > _DEEPEST:
        return
    if isinstance(value, str):
        yield place, value
        yield from _url_parts(place, value.strip())
        yield from _parts(place, parsed(value), depth + 1)
    elif isinstance(value, dict):
        for position, (key, member) in enumerate(value.items()):
            label = _label(key, position)
            if label != key:
                yield f"{place}/{label}.key", key
            yield from _parts(f"{place}/{label}", member, depth + 1)
    elif isinstance(value, list):
        for position, member in enumerate(value):
            yield from _parts(f"{place}/{position}", member, depth + 1)
    elif type(value) in (int, float):
        yield place, str(value)


def _label(key: str, position: int) -> str:
    """Places are stored, so a key that might be a token itself goes by its position."""
    return key if _FIELD_NAME.fullmatch(key) else str(position)


def _url_parts(place: str, text: str) -> Parts:
    url = _URL.fullmatch(text)
    if not url:
        return
    user, password, path, query, fragment = url.groups("")
    # Beside a password the user is a plain name. Alone, it is a token.
    found = {"password": password or user, "path": path, "query": query, "fragment": fragment}
    for position, segment in enumerate(path.split("/")):
        if len(segment) >= _LONG_SEGMENT:
            found[f"path.{position}"] = segment
    for position, pair in enumerate(query.split("&")):
        key, _, value = pair.partition("=")
        found[f"query.{_label(key, position)}"] = value
    for label, part in found.items():
        if part:
            yield f"{place}/{label}", part
            yield f"{place}/{label}.decoded", unquote(part)


def parsed(text: str) -> Any:
    """The object or list that the text is the JSON of, or None."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return None


def spellings(text: str) -> dict[str, str]:
    """How it is written into URLs, JSON and exceptions. Marks store these names, so they must not change."""
    raw = os.fsencode(text) if _is_encodable(text) else text.encode(errors="replace")
    return {
        "plain": text,
        "stripped": text.strip(),
        "url": quote(raw, safe=""),
        "url-path": quote(raw),
        "url-form": quote_plus(raw),
        "url-js": quote(raw, safe="!*'()"),
        "json": json.dumps(text, ensure_ascii=False)[1:-1],
        "json-ascii": json.dumps(text)[1:-1],
        "repr": repr(text)[1:-1],
        "repr-bytes": repr(raw)[2:-1],
        # Within longer base64, such as a Basic login, what it becomes depends on where it starts.
        **{f"base64-{skip}": _whole_groups(raw[skip:]) for skip in range(3)},
        "base64": base64.b64encode(raw).decode(),
    }


def _is_encodable(text: str) -> bool:
    try:
        os.fsencode(text)
    except UnicodeError:
        return False
    return True


def _whole_groups(raw: bytes) -> str:
    return base64.b64encode(raw[: len(raw) // 3 * 3]).decode()

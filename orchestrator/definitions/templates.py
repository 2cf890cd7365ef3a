"""Finding the `{{ }}` and `${ }` in a text."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from edgewise.orchestrator.definitions.paths import parse_path

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`"""
_REGEX = r"(?<=[(,=:])\s*/(?:[^/\\\n]|\\.)++/"
_TOKEN = re.compile(f"{_STRING}|{_REGEX}|[{{}}]", re.DOTALL)
_SIMPLE = re.compile(r"\{\{([^{}]*+)\}\}")
_OPENING = re.compile(r"\{\{")
_OPENING_OR_DOLLAR = re.compile(r"\{\{|\$\{")


class Hole(NamedTuple):
    source: str
    text: str
    """The source with its braces."""


class UnclosedHole(ValueError):
    pass


def split(text: str, node_ids: Container[str], dollars: bool = False) -> Iterator[str | Hole]:
    """The literal parts of `text` and its holes, in order."""
    opening = _OPENING_OR_DOLLAR if dollars else _OPENING
    position = 0
    while found := opening.search(text, position):
        start = found.start()
        # In `${{price}}` and `{{{id}}}` the first character is text.
        if (inner := _SIMPLE.match(text, start + 1)) and parse_path(inner[1], node_ids):
            start += 1
        closing = "}}" if text[start] == "{" else "}"
        end = _end_of_source(text, start + 2)
        if end is None and "}" not in text[start:]:
            break
        if end is None or not text.startswith(closing, end):
            raise UnclosedHole(f"{text[start : start + 40]!r} is not closed by {closing!r}")
        if start > position:
            yield text[position:start]
        position = end + len(closing)
        yield Hole(text[start + 2 : end], text[start:position])
    if position < len(text):
        yield text[position:]


def _end_of_source(text: str, position: int) -> int | None:
    depth = 0
    for token in _TOKEN.finditer(text, position):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth < 0:
            return token.start()
    return None

"""Parsing JSON that people have written, with errors that say where it is wrong."""

import json
import re
from typing import Any

from edgewise.orchestrator.errors import Fault, InvalidWorkflow

_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}]|NaN|Infinity')


def unreadable(error: ValueError) -> InvalidWorkflow:
    return InvalidWorkflow([Fault(code="unreadable", path="", message=str(error))])


class _NotStrict(Exception):
    pass


def _refuse(_: str) -> None:
    raise _NotStrict


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise _NotStrict
    return members


_strict = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=_refuse)


def parse(data: bytes) -> Any:
    """Raises ValueError."""
    try:
        text = data.decode(json.detect_encoding(data))
        try:
            return _strict.decode(text)
        except _NotStrict:
            raise _locate_leniency(text) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        encoding = error.encoding.upper().removesuffix("-LE").removesuffix("-BE")
        raise ValueError(f"line {line}: the text is not {encoding}; save it as UTF-8") from None
    except json.JSONDecodeError as error:
        error = _reworded(error)
        raise ValueError(f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    except ValueError:
        raise ValueError("a number has more than 4,300 digits") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def _locate_leniency(text: str) -> json.JSONDecodeError:
    """Finds the duplicate key or the NaN that Python's parser lets through, and gives no place for."""
    objects: list[set[str]] = []
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            objects.append(set())
        elif token[0] == "}":
            objects.pop()
        elif not token[1]:
            return json.JSONDecodeError(f"{token[0]} is not a JSON number", text, token.start())
        elif token[2]:
            if (key := json.loads(token[1])) in objects[-1]:
                return json.JSONDecodeError(f"duplicate key {key!r}", text, token.start())
            objects[-1].add(key)
    raise AssertionError("the parser saw what this did not")


def _reworded(error: json.JSONDecodeError) -> json.JSONDecodeError:
    text, position = error.doc, error.pos
    before, after = text[:position].rstrip(), text[position:]
    if not text.strip():
        message = "it is empty"
    elif before.endswith(",") and after.startswith(("}", "]")):
        message, position = "a trailing comma is not allowed", len(before) - 1
    elif "trailing comma" in error.msg:  # From 3.13 on, Python points at the comma itself.
        message = "a trailing comma is not allowed"
    elif after.startswith(("//", "/*", "#")):
        message = "a comment is not allowed"
    elif after.startswith(("'", "\u201c", "\u201d", "\u2018")):
        message = 'text needs straight double quotes (")'
    else:
        message = error.msg.removesuffix(" at").removesuffix(" starting")
    return json.JSONDecodeError(message, text, position)

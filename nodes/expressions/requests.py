"""Filling expressions into a URL and into JSON text, so that a value cannot change their shape."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from edgewise.nodes.errors import InvalidParams
from edgewise.nodes.expressions.compiler import Compiler
from edgewise.nodes.expressions.filling import Draft, Filling, Term, ready
from edgewise.nodes.expressions.terms import Expression, Items, Members, Part, constant, joined
from edgewise.orchestrator.definitions.templates import Hole, UnclosedHole, split
from edgewise.orchestrator.errors import Place
from edgewise.orchestrator.jsontext import decode, dumps

_URL_SO_FAR = re.compile(r"[^:/]+://(?P<host>[^/?#]*)(?P<path>/[^?#]*)?(?P<rest>.*)", re.DOTALL)
_QUOTE_OR_ESCAPE = re.compile(r'\\.|"', re.DOTALL)
_LONGEST_URL = 65_536  # The HTTP client takes no more.
_MARK = "\ufdd0"  # Unicode keeps this character out of text, so it can stand in for a hole.


@dataclass(slots=True)
class UrlText(Term):
    parts: Sequence[Part]

    def draft(self, filling: Filling) -> Draft:
        url = ""
        for part in self.parts:
            text = filling.text(part)
            if len(url) + len(text) > _LONGEST_URL:
                raise InvalidParams(f"its URL would be longer than {_LONGEST_URL:,} characters")
            url += text if isinstance(part, str) else _placed(text, url)
        return ready(url)


@dataclass(slots=True)
class JsonText(Term):
    value: Expression

    def draft(self, filling: Filling) -> Draft:
        value = filling.draft(self.value)
        return lambda: dumps(value())


def _placed(text: str, before: str) -> str:
    so_far = _URL_SO_FAR.match(before.lstrip())
    if not so_far:
        return text  # It is the URL, or its start.
    if so_far["path"] or so_far["rest"]:
        if not so_far["rest"] and text in (".", ".."):
            raise InvalidParams(f"the value {text!r} cannot stand in a URL's path")
        return quote(text, safe="")
    if so_far["host"] and so_far["host"][-1] not in ".-:@" and text.startswith("/"):
        return quote(text)  # It follows the host, as a whole path.
    if re.search(r"[/?#@\\]", text):
        raise InvalidParams(f"the value {text!r} cannot stand in a URL's host")
    return text


def json_template(compiler: Compiler, text: str, place: Place, dollars: bool = False) -> Expression | None:
    """The value of text that is JSON apart from its expressions; None for any other text."""
    try:
        return compiler.value(decode(text, allow_inf_nan=False), place, dollars)
    except ValueError:
        pass
    try:
        pieces = list(split(text, compiler.node_ids, dollars))
        if (
            _MARK in text
            or "\\ufdd0" in text.lower()
            or not (pieces and isinstance(pieces[0], str) and pieces[0].lstrip().startswith(("{", "[")))
        ):
            return None
        holes = [piece for piece in pieces if isinstance(piece, Hole)]
        skeleton = decode(_with_marks(pieces), allow_inf_nan=False)
    except (UnclosedHole, ValueError):
        return None
    return _from_skeleton(skeleton, [compiler.hole(hole, place) for hole in holes])


def _with_marks(pieces: list[str | Hole]) -> str:
    text, in_string, count = [], False, 0
    for piece in pieces:
        if isinstance(piece, str):
            text.append(piece)
            in_string ^= _QUOTE_OR_ESCAPE.findall(piece).count('"') % 2 == 1
        else:
            text.append(f"{_MARK}{count}{_MARK}" if in_string else f'"{_MARK}{count}{_MARK}"')
            count += 1
    return "".join(text)


def _from_skeleton(value: Any, holes: list[Expression]) -> Expression:
    if isinstance(value, str):
        pieces = enumerate(value.split(_MARK))
        return joined([holes[int(piece)] if position % 2 else piece for position, piece in pieces if piece])
    if isinstance(value, list):
        return Items([_from_skeleton(item, holes) for item in value])
    if isinstance(value, dict):
        return Members([(_from_skeleton(key, holes), _from_skeleton(member, holes)) for key, member in value.items()])
    return constant(value)


def json_text(compiler: Compiler, text: str, place: Place) -> Expression | None:
    """Like json_template, as text again. Text without expressions is left exactly as it is."""
    value = json_template(compiler, text, place)
    if value and "{{" not in text:
        return constant(text)
    return value and JsonText(value)

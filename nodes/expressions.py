"""Compiling a node's params to expressions: functions that give their values for one call.

Only the definition's own text is ever parsed, so data that looks like an expression stays data.
"""

from collections.abc import Callable, Container, Sequence
from typing import Any

from edgewise.nodes.call import Call
from edgewise.nodes.paths import Path, parse_path
from edgewise.nodes.templates import Hole, UnclosedHole, split
from edgewise.orchestrator.definitions.problems import Problem
from edgewise.orchestrator.errors import Place
from edgewise.orchestrator.jsontext import as_text, decode, dumps
from edgewise.orchestrator.planning.behaviour import Reference

Expression = Callable[[Call], Any]
Part = str | Expression


def has_expression(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(has_expression, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and "{{" in value


def constant(value: Any) -> Expression:
    if not isinstance(value, dict | list):
        return lambda _: value
    text = dumps(value)
    return lambda _: decode(text)  # A new one each time, since the node may change it.


def joined(parts: Sequence[Part]) -> Expression:
    """One expression alone keeps its value's type."""
    if len(parts) == 1 and not isinstance(parts[0], str):
        return parts[0]
    return lambda call: "".join([part if isinstance(part, str) else as_text(part(call)) for part in parts])


class Compiler:
    """Compiles the params of one node, and notes what they read and what is wrong with them."""

    def __init__(self, node_ids: Container[str]) -> None:
        self.node_ids = node_ids
        self.references: list[Reference] = []
        self.problems: list[Problem] = []
        self.code: list[str] = []
        """The sources that need a sandbox."""

    def value(self, value: Any, place: Place, dollars: bool = False) -> Expression:
        """Any JSON, whose strings are templates. With `dollars`, `${ }` is a hole too."""
        if isinstance(value, str):
            return joined(self.parts(value, place, dollars))
        if not isinstance(value, dict | list) or not (dollars or has_expression(value)):
            return constant(value)
        if isinstance(value, list):
            items = [self.value(item, (*place, index), dollars) for index, item in enumerate(value)]
            return lambda call: [item(call) for item in items]
        members = {key: self.value(member, (*place, key), dollars) for key, member in value.items()}
        return lambda call: {key: member(call) for key, member in members.items()}

    def parts(self, text: str, place: Place, dollars: bool = False) -> list[Part]:
        try:
            pieces = list(split(text, self.node_ids, dollars))
        except UnclosedHole as error:
            self.problems.append(Problem("invalid_expression", place, str(error)))
            return [text]
        return [piece if isinstance(piece, str) else self.hole(piece, place) for piece in pieces]

    def hole(self, hole: Hole, place: Place) -> Expression:
        if path := parse_path(hole.source, self.node_ids):
            self.refer(path, hole.text, place)
            return lambda call: call.follow(path)
        self.problems.append(Problem("invalid_expression", place, f"{hole.text} is not a path"))
        return constant(None)

    def refer(self, path: Path, text: str, place: Place) -> None:
        self.references.append(Reference(path.root, text, place, path.by_name))

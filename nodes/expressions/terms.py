"""What params compile to. Calling a term gives its value for one call, and an exporter reads its fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from edgewise.nodes.attempts.call import Call
from edgewise.nodes.expressions.filling import Draft, Filling, Term
from edgewise.orchestrator.definitions.paths import Path
from edgewise.orchestrator.jsontext import as_text, decode, dumps

Expression = Callable[[Call], Any]
Part = str | Expression


@dataclass(slots=True)
class Constant:
    value: Any

    def __call__(self, _: Call) -> Any:
        return self.value


@dataclass(slots=True)
class Fresh:
    """A list or an object, made anew each time, since the node may change it."""

    json: str

    def __call__(self, _: Call) -> Any:
        return decode(self.json)


@dataclass(slots=True)
class Lookup(Term):
    path: Path

    def __call__(self, call: Call) -> Any:
        return call.follow(self.path)

    def draft(self, filling: Filling) -> Draft:
        return filling.shared(filling.call.follow(self.path, shared=True), self.path.text)

    def text(self, filling: Filling) -> str:
        return filling.shared_text(filling.call.follow(self.path, shared=True), self.path.text)


@dataclass(slots=True)
class Text(Term):
    parts: Sequence[Part]

    def draft(self, filling: Filling) -> Draft:
        return partial("".join, [filling.text(part) for part in self.parts])


@dataclass(slots=True)
class Items(Term):
    items: Sequence[Expression]

    def draft(self, filling: Filling) -> Draft:
        items = [filling.draft(item) for item in self.items]
        return lambda: [item() for item in items]


@dataclass(slots=True)
class Members(Term):
    members: Sequence[tuple[Expression, Expression]]

    def draft(self, filling: Filling) -> Draft:
        members = [(filling.draft(key), filling.draft(member)) for key, member in self.members]
        return lambda: {as_text(key()): member() for key, member in members}


def constant(value: Any) -> Expression:
    return Fresh(dumps(value)) if isinstance(value, dict | list) else Constant(value)


def joined(parts: Sequence[Part]) -> Expression:
    """One expression alone keeps its value's type."""
    if all(isinstance(part, str) for part in parts):
        return Constant("".join(map(str, parts)))
    return parts[0] if len(parts) == 1 and not isinstance(parts[0], str) else Text(parts)

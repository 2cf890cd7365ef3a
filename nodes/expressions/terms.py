"""What params compile to. Calling a term gives its value for one call, and an exporter reads its fields."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from edgewise.nodes.attempts.call import Call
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
class Lookup:
    path: Path

    def __call__(self, call: Call) -> Any:
        return call.follow(self.path)


@dataclass(slots=True)
class Text:
    parts: Sequence[Part]

    def __call__(self, call: Call) -> str:
        return "".join([part if isinstance(part, str) else as_text(part(call)) for part in self.parts])


@dataclass(slots=True)
class Items:
    items: Sequence[Expression]

    def __call__(self, call: Call) -> list[Any]:
        return [item(call) for item in self.items]


@dataclass(slots=True)
class Members:
    members: Sequence[tuple[Expression, Expression]]

    def __call__(self, call: Call) -> dict[str, Any]:
        return {as_text(key(call)): member(call) for key, member in self.members}


def constant(value: Any) -> Expression:
    return Fresh(dumps(value)) if isinstance(value, dict | list) else Constant(value)


def joined(parts: Sequence[Part]) -> Expression:
    """One expression alone keeps its value's type."""
    if all(isinstance(part, str) for part in parts):
        return Constant("".join(map(str, parts)))
    return parts[0] if len(parts) == 1 and not isinstance(parts[0], str) else Text(parts)

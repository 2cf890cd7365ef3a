"""Working out params in two passes, so that ones that are too large are refused before they are built.

The first pass reads each expression and adds up the sizes. It gives a draft, and calling that builds the value.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from edgewise.nodes.attempts.call import Call
from edgewise.nodes.errors import InvalidParams
from edgewise.orchestrator.jsontext import as_text, decode
from edgewise.orchestrator.values.encoding import MAX_VALUE_BYTES

_Expression = Callable[[Call], Any]
Draft = Callable[[], Any]
_SMALL_BYTES = 2**20


class Term:
    """An expression that takes part in both passes. It is no ABC, for which `isinstance` is slow."""

    __slots__ = ()

    def draft(self, filling: "Filling") -> Draft:
        raise NotImplementedError

    def text(self, filling: "Filling") -> str:
        """As it goes into longer text."""
        return as_text(self.draft(filling)())

    def __call__(self, call: Call) -> Any:
        return self.draft(Filling(call))()


class Filling:
    """The first pass over the params of one call."""

    __slots__ = ("_copies", "_count", "_size", "_texts", "call")

    def __init__(self, call: Call) -> None:
        self.call = call
        self._size = self._count = 0
        self._texts: dict[str, tuple[str, int]] = {}
        self._copies: dict[str, Draft] = {}

    def draft(self, expression: _Expression) -> Draft:
        if isinstance(expression, Term):
            return expression.draft(self)
        return ready(expression(self.call))

    def text(self, part: str | _Expression) -> str:
        if isinstance(part, str):
            return part
        return part.text(self) if isinstance(part, Term) else as_text(part(self.call))

    def shared_text(self, value: Any, path: str) -> str:
        """The text of what a path leads to, which is made once however often the path is read."""
        if value is None:  # In code, a path may give this where it otherwise fails.
            return "null"
        if path not in self._texts:
            text = as_text(value)
            self._texts[path] = text, _size_of(text)
        text, size = self._texts[path]
        self._add(size, path)
        return text

    def shared(self, value: Any, path: str) -> Draft:
        if isinstance(value, str):
            return ready(self.shared_text(value, path))
        if not isinstance(value, dict | list):
            return ready(value)
        # The node may change what it is given, so it gets its own copy.
        copy = partial(decode, self.shared_text(value, path))
        if self._size < _SMALL_BYTES or not self.call.job.is_builtin:
            return copy
        return self._copies.setdefault(path, cache(copy))  # Built-in nodes change nothing, so one copy will do.

    def result_text(self, value: Any, source: str) -> str:
        """The text of what code gave."""
        text = as_text(value)
        self._add(_size_of(text), source)
        return text

    def result(self, value: Any, source: str) -> Draft:
        is_early = self._size < _SMALL_BYTES
        text = self.result_text(value, source)
        if is_early or not isinstance(value, dict | list):
            return ready(value)
        return partial(decode, text)  # Until all are known to fit: objects take many times the memory of their JSON.

    def _add(self, size: int, source: str) -> None:
        self._size += size
        self._count += 1
        if self._size > MAX_VALUE_BYTES:
            raise InvalidParams(
                f"its params would be larger than {MAX_VALUE_BYTES:,} bytes, the limit of one value: "
                f"{self._count:,} expressions give {self._size:,}, and the last, {{{{{source[:100]}}}}}, gives {size:,}"
            )


def evaluate(params: Mapping[str, _Expression], call: Call) -> dict[str, Any]:
    """The values of a node's params, which together must fit into one value."""
    if not params:
        return {}
    filling = Filling(call)
    values = {key: filling.draft(expression) for key, expression in params.items()}
    for key, draft in values.items():
        values[key] = draft()
    return values


def ready(value: Any) -> Draft:
    return lambda: value


def _size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))

"""Nodes that make, gather and report values."""

from typing import Any

from edgewise.nodes.attempts.context import Context
from edgewise.nodes.declaring.types import builtin
from edgewise.orchestrator.jsontext import as_text


class NodeFailed(Exception):
    """What a `fail` node raises."""


@builtin("set")
def set_value(value: Any) -> Any:
    """Outputs `value`."""
    return value


@builtin("merge")
def merge(ctx: Context) -> list[Any]:
    """Outputs the list of its active inputs, in the order that its incoming edges are defined."""
    return ctx.inputs


@builtin("log")
def log(ctx: Context, message: Any) -> Any:
    """Publishes `message` as a `node.log` event, and outputs its input."""
    ctx.log(as_text(message))
    return ctx.input


@builtin("fail")
def fail(message: Any = "Failed") -> None:
    """Fails with `message`."""
    raise NodeFailed(as_text(message))

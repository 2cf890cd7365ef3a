"""Turns the way a run ended into a value or an exception, alike for every language."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from edgewise.nodes.errors import InvalidOutput, NonRetryableError
from edgewise.nodes.sandbox.interface import CodeError
from edgewise.orchestrator import jsontext

_FRAMES_KEPT = 20


class Frame(NamedTuple):
    function: str | None
    line: int


def thrown(type_name: str, message: str, frames: Sequence[Frame], *, retryable: bool) -> Exception:
    """The exception for what the code threw. `frames` are the user's own, innermost first."""
    calls = [f"    at {name} (line {line})" if name else f"    at line {line}" for name, line in frames[:_FRAMES_KEPT]]
    stack = "\n".join([f"{type_name}: {message}" if message else type_name, *calls])
    text = (message or type_name) + (f" (line {frames[0].line})" if frames else "")
    return CodeError(text, type_name, stack) if retryable else NonRetryableError(text)


def not_json(cause: object) -> InvalidOutput:
    return InvalidOutput(f"the code's result is not JSON: {cause}")


def decode_result(text: str) -> Any:
    try:
        return jsontext.decode(text)
    except ValueError as error:
        raise not_json("it holds half of a surrogate pair" if "escape" in str(error) else error) from None

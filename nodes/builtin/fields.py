"""Kinds of param that several built-in types have."""

from contextlib import suppress
from typing import Annotated, Any

from pydantic import PlainValidator, ValidationError

from edgewise.nodes.declaring.types import CompileHook, Params
from edgewise.nodes.expressions.compiler import Compiler, has_expression
from edgewise.nodes.expressions.scripts import Script
from edgewise.nodes.expressions.terms import Expression, constant
from edgewise.orchestrator.definitions.durations import Duration, Timeout
from edgewise.orchestrator.definitions.ir import Backoff, Config, Count, is_blank
from edgewise.orchestrator.definitions.problems import Problem
from edgewise.orchestrator.planning.behaviour import Behaviour


def _check_code(source: Any) -> Any:
    if is_blank(source):
        raise ValueError("should not be empty")
    return source


class _AsCode:
    """Marks the param in its JSON Schema, for editors."""

    @staticmethod
    def __get_pydantic_json_schema__(*_: Any) -> dict[str, Any]:
        return {"format": "code"}


# A definition holds the source, which `code_fields` turns into a Script before the node's function sees it.
CodeField = Annotated[Script, PlainValidator(_check_code), _AsCode()]
OptionalTimeout = Timeout | None
RetryLimit = Count | None
RetryDelay = Duration | None
RetryBackoff = Backoff | None


def script_or_none(compiler: Compiler, source: Any, *place: str | int) -> Script | None:
    return None if is_blank(source) else compiler.code_field(source, place)


def code_fields(*keys: str) -> CompileHook:
    def compile(compiler: Compiler, params: Params) -> dict[str, Expression]:
        return {key: constant(script_or_none(compiler, params[key], key)) for key in keys if key in params}

    return compile


def report(behaviour: Behaviour, key: str, message: str) -> None:
    behaviour.problems = [*behaviour.problems, Problem("invalid_params", (key,), message)]


def require_written_out(behaviour: Behaviour, params: Params, *keys: str) -> None:
    for key in keys:
        if has_expression(params.get(key)):
            report(behaviour, key, f"params.{key} is read before the run starts, so it cannot hold an expression")


def describe_own_config(behaviour: Behaviour, params: Params) -> None:
    """IR from an editor may have its retries and timeout among the params."""
    keys = ("retryLimit", "retryDelay", "backoff", "timeout")
    require_written_out(behaviour, params, *keys)
    limit, delay, backoff, timeout = map(params.get, keys)
    if is_blank(delay):
        delay = None
    with suppress(ValidationError):  # The signature reports these.
        retries = {"limit": limit, "delay": delay, "backoff": backoff}
        behaviour.config = Config.model_validate({"retries": retries, "timeout": timeout})

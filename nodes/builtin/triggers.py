"""Nodes that stand for what started the run."""

from typing import Any

from edgewise.nodes.attempts.call import Call
from edgewise.nodes.builtin import outputs
from edgewise.nodes.declaring.types import Params, builtin
from edgewise.nodes.expressions.compiler import Compiler, has_expression
from edgewise.nodes.expressions.terms import Expression, constant
from edgewise.orchestrator.definitions.problems import Problem
from edgewise.orchestrator.definitions.triggers import (
    CronExpression,
    EventType,
    HttpMethod,
    HttpPath,
    Timezone,
    WebhookAuth,
)
from edgewise.orchestrator.planning.behaviour import Behaviour, Reference


def _as_written(compiler: Compiler, params: Params) -> dict[str, Expression]:
    compiler.references.append(Reference("trigger", "the run's input", (), required=False))
    for key, value in params.items():
        if has_expression(value):
            message = "a trigger is read before there is a run, so its params cannot hold expressions"
            compiler.problems.append(Problem("invalid_params", (key,), message))
    return {key: constant(value) for key, value in params.items()}


def _trigger(kind: str) -> dict[str, Any]:
    def describe(behaviour: Behaviour, _: Params) -> None:
        behaviour.trigger = kind

    return {"name": f"trigger.{kind}", "compile": _as_written, "describe": describe, "output": outputs.RUN_INPUT}


@builtin(**_trigger("manual"))
def manual(ctx: Call) -> Any:
    """Starts runs that are enqueued by hand. Outputs the run's input."""
    return ctx.stored_run_input


@builtin(**_trigger("http"))
def http(
    ctx: Call, path: HttpPath | None = None, method: HttpMethod | None = None, auth: WebhookAuth | None = None
) -> Any:
    """Starts a run for each request to `path`. Outputs the run's input."""
    return ctx.stored_run_input


@builtin(**_trigger("cron"))
def cron(ctx: Call, expression: CronExpression, timezone: Timezone | None = None) -> Any:
    """Starts a run at each tick of `expression`. Outputs the run's input."""
    return ctx.stored_run_input


@builtin(**_trigger("event"))
def event(ctx: Call, event_type: EventType) -> Any:
    """Starts a run for each event of that type. Outputs the run's input."""
    return ctx.stored_run_input

"""Containers that enter each arm at most once. Each suspends while its arms run, and is resumed as they end.

Ending a container cancels the arms that are still open.
"""

from collections import Counter
from typing import Annotated, Any, TypedDict

from pydantic import BeforeValidator, Field

from edgewise.nodes.attempts.call import Call
from edgewise.nodes.attempts.context import encode_output
from edgewise.nodes.builtin.fields import CodeField, report, script_or_none
from edgewise.nodes.builtin.signals import (
    Signal,
    all_results,
    arm_labelled,
    end_as,
    enter,
    failure_of,
    memo_of,
    results_to_keep,
    until_decisive,
)
from edgewise.nodes.declaring.types import DescribeHook, Params, builtin
from edgewise.nodes.expressions.compiler import Compiler
from edgewise.nodes.expressions.terms import Constant, Expression
from edgewise.orchestrator.definitions.ir import is_blank
from edgewise.orchestrator.models import Closed
from edgewise.orchestrator.planning.behaviour import THEN, Arm, Behaviour, Variable
from edgewise.orchestrator.state.claims import Failure, Success, Suspension

# branch ------------------------------------------------------------------------------------------------------------


class Branch(Closed):
    label: Annotated[str, Field(min_length=1)]
    condition: Annotated[CodeField | None, BeforeValidator(lambda code: None if is_blank(code) else code)] = None


def _branches_in(params: Params) -> list[dict[str, Any]] | None:
    branches = params.get("branches")
    is_sound = isinstance(branches, list) and all(
        isinstance(b, dict) and isinstance(b.get("label"), str) for b in branches
    )
    return branches if is_sound else None


def _compile_branches(compiler: Compiler, params: Params) -> dict[str, Expression]:
    compiled = [
        {**each, "condition": script_or_none(compiler, each.get("condition"), "branches", position, "condition")}
        for position, each in enumerate(_branches_in(params) or ())
    ]
    return {"branches": Constant(compiled)}


def _describe_branch(behaviour: Behaviour, params: Params) -> None:
    labels = Counter(each["label"] for each in _branches_in(params) or ())
    behaviour.arms = [Arm(label) for label in labels]
    if not labels:
        behaviour.handles = None
        if not behaviour.problems:
            report(behaviour, "branches", "params.branches must be a list that is written out, since edges name it")
    for label, count in labels.items():
        if count > 1 or label == THEN:
            report(behaviour, "branches", f"the label {label!r} is {'reserved' if label == THEN else 'used twice'}")


def _resume_branch(ctx: Call, _: None, signals: list[Signal]) -> Success | Failure:
    (signal,) = signals
    has_nodes = ctx.job.arms[signal["slot"] - 1].has_nodes
    return end_as(signal, signal["result"] if has_nodes else ctx.input, [signal["slot"]])


@builtin("branch", handles=[THEN], compile=_compile_branches, describe=_describe_branch, resume=_resume_branch)
def branch(ctx: Call, branches: Annotated[list[Branch], Field(min_length=1)]) -> Suspension | Success:
    """Runs the arm of the first branch whose condition is true or empty. Outputs its result, or else its own input."""
    chosen = next((each for each in branches if each.condition is None or each.condition.test(ctx)), None)
    arm, arm_input = chosen and arm_labelled(ctx, chosen.label), encode_output(ctx.input)
    return Suspension(arms=[enter(arm, arm_input)]) if arm else Success({0: arm_input})


# parallel and race -------------------------------------------------------------------------------------------------


def _arm_per_edge(needs_node: bool) -> DescribeHook:
    def describe(behaviour: Behaviour, _: Params) -> None:
        behaviour.arm_per_edge = Arm("", needs_node=needs_node)

    return describe


def _enter_all(ctx: Call) -> Suspension:
    arm_input = encode_output(ctx.input)
    return Suspension(memo_of(len(ctx.job.arms)), arms=[enter(arm, arm_input) for arm in ctx.job.arms])


def _resume_parallel(ctx: Call, still_open: int, signals: list[Signal]) -> Suspension | Success | Failure:
    signals = until_decisive(signals)
    if signals[-1]["outcome"] == "succeeded" and len(signals) < still_open:
        return Suspension(memo_of(still_open - len(signals)), keep=results_to_keep(signals))
    slots = range(1, len(ctx.job.arms) + 1)
    results = all_results(ctx, slots, signals)
    return end_as(signals[-1], {"results": list(map(results.get, slots))}, list(results))


@builtin("parallel", handles=[THEN], describe=_arm_per_edge(needs_node=False), resume=_resume_parallel)
def parallel(ctx: Call) -> Suspension | Success:
    """Runs an arm for each edge but `then`. Outputs `{results}`, in the order of the edges."""
    return _enter_all(ctx) if ctx.job.arms else Success({0: encode_output({"results": []})})


def _resume_race(ctx: Call, _: int, signals: list[Signal]) -> Success | Failure:
    first = signals[0]
    winner = ctx.job.arms[first["slot"] - 1]
    return end_as(first, {"winner": winner.first_node, "result": first["result"]}, [winner.number])


@builtin("race", handles=[THEN], describe=_arm_per_edge(needs_node=True), resume=_resume_race)
def race(ctx: Call) -> Suspension:
    """Runs an arm for each edge but `then`, and cancels the others when one ends. Outputs `{winner, result}`."""
    return _enter_all(ctx)


# try_catch ---------------------------------------------------------------------------------------------------------


class _Attempted(TypedDict, total=False):
    caught: dict[str, str]
    ending: Signal
    """How `try`, or else `catch`, ended. It takes effect after `finally`."""


def _describe_try(behaviour: Behaviour, _: Params) -> None:
    behaviour.arms = [
        Arm("try", needs_node=True),
        Arm("catch", {"err": Variable("input", "error")}, after=("try",)),
        Arm("finally", after=("try", "catch")),
    ]


def _resume_try(ctx: Call, memo: _Attempted, signals: list[Signal]) -> Suspension | Success | Failure:
    (signal,) = signals
    label = ctx.job.arms[signal["slot"] - 1].label
    catch, cleanup = arm_labelled(ctx, "catch"), arm_labelled(ctx, "finally")
    if label == "try" and signal["outcome"] == "failed" and catch:
        opening = enter(catch, memo_of({"error": signal["error"]}))
        return Suspension(
            memo_of({"caught": signal["error"]}), [opening], cleanup=bool(cleanup), handled=signal["slot"]
        )
    if label != "finally" and cleanup:
        opening = enter(cleanup, encode_output(ctx.input), shielded=True)
        ended_badly = signal["outcome"] in ("failed", "canceled")
        return Suspension(memo_of({**memo, "ending": signal}), [opening], cleanup=True, provisional=ended_badly)
    ending = memo.get("ending", signal)
    if "failed" in (signal["outcome"], ending["outcome"]):
        return failure_of(signal if signal["error"] else ending)
    # If the arm was canceled, so is this node, whatever it returns.
    output = {"result": ending["result"], "error": memo.get("caught")}
    return end_as(ending if ending["outcome"] == "halted" else signal, output, [ending["slot"], signal["slot"]])


@builtin("try_catch", handles=[THEN], describe=_describe_try, resume=_resume_try)
def try_catch(ctx: Call) -> Suspension:
    """Runs the `try` arm, `catch` if that fails, and `finally` whatever happens. Outputs `{result, error}`."""
    arm = arm_labelled(ctx, "try")
    assert arm
    return Suspension(memo_of({}), [enter(arm, encode_output(ctx.input))], cleanup=bool(arm_labelled(ctx, "finally")))

"""`loop` and `break`. Items and results are stored apart, so an iteration costs the same however many there are."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from edgewise.nodes.attempts.call import Call
from edgewise.nodes.attempts.context import encode_output
from edgewise.nodes.builtin import outputs
from edgewise.nodes.builtin.fields import CodeField, code_fields, report, require_written_out
from edgewise.nodes.builtin.items import Items
from edgewise.nodes.builtin.signals import (
    OPENED_AT_ONCE,
    all_results,
    ended_arms,
    failure_of,
    memo_of,
    results_to_stash,
    with_results,
)
from edgewise.nodes.declaring.types import Params, builtin
from edgewise.nodes.errors import InvalidOutput, InvalidParams, NonRetryableError
from edgewise.nodes.expressions.compiler import Compiler
from edgewise.nodes.expressions.terms import Expression, constant
from edgewise.orchestrator.definitions.problems import show
from edgewise.orchestrator.planning.behaviour import THEN, Arm, Behaviour, Variable
from edgewise.orchestrator.planning.bindings import RESERVED
from edgewise.orchestrator.state.outcomes import Failure, Opening, Success, Suspension
from edgewise.orchestrator.state.signals import Signal
from edgewise.orchestrator.values.encoding import MAX_VALUE_BYTES
from edgewise.orchestrator.values.references import full_size

MAX_CONCURRENCY = 10_000
MAX_COUNT = 10**12
MAX_ITERATIONS = 10_000
_BODY = 1
_DRIVEN_BY = {"forEach": "collection", "times": "count", "while": "condition"}
_DEFAULT_VARIABLES = {"itemVar": "item", "indexVar": "i"}


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or name in RESERVED:
        raise ValueError(f"a variable's name has letters, digits and _, and is none of {', '.join(sorted(RESERVED))}")
    return name


VariableName = Annotated[str, AfterValidator(_check_variable)]
Positive = Annotated[int, Field(ge=1)]


class TooManyIterations(NonRetryableError):
    pass


def _variable(params: Params, key: str) -> str:
    return str(params.get(key, _DEFAULT_VARIABLES[key]))


def _compile(compiler: Compiler, params: Params) -> dict[str, Expression]:
    """An editor may leave the params of the other loop types behind, and those are ignored."""
    used = _DRIVEN_BY.get(str(params.get("loopType", "forEach")))
    compiled = {key: constant(None) for key in _DRIVEN_BY.values() if key != used}
    if used == "collection":
        compiled |= code_fields("collection")(compiler, params)
    elif used == "condition" and "condition" in params:
        start = len(compiler.references)
        script = compiler.code_field(params["condition"], ("condition",), [_variable(params, "indexVar")])
        compiler.references[start:] = [each._replace(sees_arms=True) for each in compiler.references[start:]]
        compiled["condition"] = constant(script)
    return compiled


def _describe(behaviour: Behaviour, params: Params) -> None:
    require_written_out(behaviour, params, "loopType", *_DEFAULT_VARIABLES)
    kind, item, index = (
        str(params.get("loopType", "forEach")),
        _variable(params, "itemVar"),
        _variable(params, "indexVar"),
    )
    if kind in _DRIVEN_BY and _DRIVEN_BY[kind] not in params:
        report(behaviour, _DRIVEN_BY[kind], f"a {kind!r} loop needs params.{_DRIVEN_BY[kind]}")
    variables = {index: Variable("slot")}
    if kind == "forEach":
        if item == index and "indexVar" in params:
            report(behaviour, "indexVar", f"the item and the index are both called {item!r}")
        variables[item] = Variable("input")
    behaviour.arms = [Arm("body", variables, repeats=True, needs_node=True)]


@dataclass
class _Loop:
    kind: str
    total: int
    """For `while`, the most that there may be."""
    concurrency: int
    collects: bool
    index_name: str
    opened: int = 0
    ended: int = 0
    result_bytes: int = 0
    next_item: int = 0
    """Where it starts among the items, which are the memo's attachment."""

    def go_on(self, ctx: Call, ended: list[Signal], lines: bytes) -> Suspension | Success:
        self.ended += len(ended)
        results = results_to_stash(ended) if self.collects else {}
        self.result_bytes += sum(map(full_size, results.values()))
        if self.result_bytes > MAX_VALUE_BYTES:
            advice = "set collect to false, or return less"
            raise InvalidOutput(f"the results pass {MAX_VALUE_BYTES:,} bytes of JSON; {advice}")
        room = self._room(ctx)
        if self.ended == self.opened and not room:
            return self.finish(ctx, ended)
        items = Items(ctx, lines, self.next_item)
        openings = self._open(items, room)
        self.next_item = items.offset
        return Suspension(
            memo_of(vars(self)),
            openings,
            wake_in=0 if room > len(openings) else None,
            stash=results,
            attachment=lines if self.opened < self.total else b"",
            total=None if self.kind == "while" else self.total,
        )

    def _open(self, items: Items, room: int) -> list[Opening]:
        slots = range(self.opened, self.opened + min(room, OPENED_AT_ONCE))
        self.opened = slots.stop
        return [Opening(_BODY, slot, items.take() if self.kind == "forEach" else b"%d" % slot) for slot in slots]

    def finish(self, ctx: Call, ended: list[Signal]) -> Success:
        results = all_results(ctx, range(self.opened), ended) if self.collects else {}
        # An iteration that a break cut off keeps its place, so that results line up with items.
        return Success({0: with_results(results, range(max(results, default=-1) + 1))}, arms=[_BODY])

    def _room(self, ctx: Call) -> int:
        """How many more iterations may start now."""
        if self.kind != "while":
            return min(self.total - self.opened, self.concurrency - (self.opened - self.ended))
        if not ctx.job.params["condition"](ctx).test(ctx, {self.index_name: self.opened}):
            return 0
        if self.opened == self.total:
            raise TooManyIterations(f"the condition still holds after {self.total:,} iterations, its maxIterations")
        return 1


def _resume(ctx: Call, memo: dict[str, Any], signals: list[Signal]) -> Suspension | Success | Failure:
    state, ended = _Loop(**memo), ended_arms(signals)
    match ended and ended[-1]["outcome"]:
        case "failed":
            return failure_of(ended[-1])
        case "halted":
            return state.finish(ctx, ended)
    return state.go_on(ctx, ended, ctx.attachment)


@builtin("loop", handles=[THEN], compile=_compile, describe=_describe, resume=_resume, output=outputs.LOOP)
def loop(
    ctx: Call,
    loop_type: Literal["forEach", "times", "while"] = "forEach",
    collection: CodeField | None = None,
    count: Annotated[int, Field(ge=0, le=MAX_COUNT)] | None = None,
    condition: CodeField | None = None,
    item_var: VariableName = "item",
    index_var: VariableName = "i",
    concurrency: Annotated[Positive, Field(le=MAX_CONCURRENCY)] = 1,
    batch_size: Positive | None = None,
    max_iterations: Positive = MAX_ITERATIONS,
    collect: bool = True,
) -> Suspension | Success:
    """Runs the `body` arm for each item, `count` times, or while `condition` holds. Outputs `{results}`."""
    total, lines = max_iterations, b""
    if collection:
        items = collection.value(ctx)
        if not isinstance(items, list):
            raise InvalidParams(f"the collection is {show(items)}, which is not a list")
        if batch_size:
            items = [items[start : start + batch_size] for start in range(0, len(items), batch_size)]
        total, lines = len(items), b"\n".join(map(encode_output, items))
    elif loop_type == "times":
        if count is None:
            raise InvalidParams("params.count has no value")
        total = count
    return _Loop(loop_type, total, concurrency, collect, index_var).go_on(ctx, [], lines)


@builtin("break", compile=code_fields("condition"), output=outputs.BREAK)
def break_out(ctx: Call, condition: CodeField | None = None) -> Success:
    """Ends the nearest loop, or else the run, if `condition` is true or empty. Outputs its input."""
    return Success({0: ctx.stored_input}, halts=condition is None or condition.test(ctx))

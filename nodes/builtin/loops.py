"""`loop` and `break`. Items and results stay in Redis, so an iteration costs the same however many there are."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from edgewise.nodes.attempts.call import Call
from edgewise.nodes.attempts.context import encode_output
from edgewise.nodes.builtin.fields import CodeField, code_fields, report, require_written_out
from edgewise.nodes.builtin.signals import Signal, all_results, failure_of, memo_of, results_to_keep, until_decisive
from edgewise.nodes.declaring.types import Params, builtin
from edgewise.nodes.errors import InvalidOutput, InvalidParams, NonRetryableError
from edgewise.nodes.expressions.compiler import Compiler
from edgewise.nodes.expressions.terms import Expression, constant
from edgewise.orchestrator.definitions.problems import show
from edgewise.orchestrator.jsontext import MAX_BYTES
from edgewise.orchestrator.planning.behaviour import THEN, Arm, Behaviour, Variable
from edgewise.orchestrator.planning.bindings import RESERVED
from edgewise.orchestrator.state.claims import Failure, Opening, Success, Suspension

MAX_CONCURRENCY = 10_000
MAX_COUNT = 10**12
MAX_ITERATIONS = 10_000
_BODY = 1
_PAGE_BYTES = 4096
_OPENED_AT_ONCE = 256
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
    page: int = 0
    line: int = 0
    """`page` and `line` are where the next item is kept."""

    def go_on(self, ctx: Call, signals: list[Signal], pages: dict[str, bytes]) -> Suspension | Success:
        self.ended += len(signals)
        results = results_to_keep(signals) if self.collects else {}
        self.result_bytes += sum(map(len, results.values()))
        if self.result_bytes > MAX_BYTES:
            raise InvalidOutput(f"the results pass {MAX_BYTES:,} bytes of JSON; set collect to false, or return less")
        room = self._room(ctx)
        if self.ended == self.opened and not room:
            return self.finish(ctx, signals)
        slots = range(self.opened, self.opened + min(room, _OPENED_AT_ONCE))
        inputs = self._items(ctx, pages) if self.kind == "forEach" else (b"%d" % slot for slot in slots)
        openings = [Opening(_BODY, slot, next(inputs)) for slot in slots]
        self.opened = slots.stop
        wake_in = 0 if room > len(slots) else None
        total = None if self.kind == "while" else self.total
        return Suspension(memo_of(asdict(self)), openings, wake_in=wake_in, keep=pages | results, total=total)

    def finish(self, ctx: Call, signals: list[Signal]) -> Success:
        ended = all_results(ctx, range(self.opened), signals) if self.collects else {}
        # An iteration that a break cut off keeps its place, so that results line up with items.
        results = list(map(ended.get, range(max(ended, default=-1) + 1)))
        return Success({0: encode_output({"results": results})}, arms=[_BODY])

    def _room(self, ctx: Call) -> int:
        """How many more iterations may start now."""
        if self.kind != "while":
            return min(self.total - self.opened, self.concurrency - (self.opened - self.ended))
        if not ctx.job.params["condition"](ctx).test(ctx, {self.index_name: self.opened}):
            return 0
        if self.opened == self.total:
            raise TooManyIterations(f"the condition still holds after {self.total:,} iterations, its maxIterations")
        return 1

    def _items(self, ctx: Call, pages: dict[str, bytes]) -> Iterator[bytes]:
        while True:
            name = f"page{self.page}"
            if not (page := pages.get(name) or ctx.recall([name])[0]):
                raise LookupError("the loop was stopped before it read its items")
            lines = page.split(b"\n")
            for item in lines[self.line :]:
                self.line += 1
                if self.line == len(lines):
                    self.page, self.line = self.page + 1, 0
                yield item


def _paginate(items: list[Any]) -> dict[str, bytes]:
    pages: list[list[bytes]] = []
    size = _PAGE_BYTES
    for item in map(encode_output, items):
        if size >= _PAGE_BYTES:
            pages.append([])
            size = 0
        pages[-1].append(item)
        size += len(item) + 1
    return {f"page{number}": b"\n".join(page) for number, page in enumerate(pages)}


def _resume(ctx: Call, memo: dict[str, Any], signals: list[Signal]) -> Suspension | Success | Failure:
    state, ended = _Loop(**memo), until_decisive([signal for signal in signals if signal["kind"] == "arm"])
    match ended and ended[-1]["outcome"]:
        case "failed":
            return failure_of(ended[-1])
        case "halted":
            return state.finish(ctx, ended)
    return state.go_on(ctx, ended, {})


@builtin("loop", handles=[THEN], compile=_compile, describe=_describe, resume=_resume)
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
    total, pages = max_iterations, {}
    if collection:
        items = collection.value(ctx)
        if not isinstance(items, list):
            raise InvalidParams(f"the collection is {show(items)}, which is not a list")
        if batch_size:
            items = [items[start : start + batch_size] for start in range(0, len(items), batch_size)]
        total, pages = len(items), _paginate(items)
    elif loop_type == "times":
        if count is None:
            raise InvalidParams("params.count has no value")
        total = count
    return _Loop(loop_type, total, concurrency, collect, index_var).go_on(ctx, [], pages)


@builtin("break", compile=code_fields("condition"))
def break_out(ctx: Call, condition: CodeField | None = None) -> Success:
    """Ends the nearest loop, or else the run, if `condition` is true or empty. Outputs its input."""
    return Success({0: encode_output(ctx.input)}, halts=condition is None or condition.test(ctx))

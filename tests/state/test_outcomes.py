"""What a node's return value, exception or expression turns into."""

import pytest
from pydantic import BaseModel, Field

from edgewise import Context, InvalidInput, node
from tests.conftest import AWKWARD_SECRET, SECRET
from tests.support.graphs import chain, flow, n


class Point(BaseModel):
    x: int


@node("outcomes.typed")
def typed(point: Point, json: str = "a", size: int = Field(default=2, gt=0), **rest):
    return [Point(x=point.x * size), json, rest]


@node("outcomes.spoils")
def spoils(ctx: Context, items):
    items.append(1)
    return items


def evaluate(stepper, code):
    return stepper.run(flow(n("a", "probe.python", {"retries": 2}, code=code)))


@pytest.mark.parametrize(
    "code",
    ["float('nan')", "object()", "iter([])", "'\\ud800'", "{(1,): 2}", "eval('[' * 150 + ']' * 150)", "'x' * 2**28"],
)
def test_an_output_that_cannot_be_stored_fails_at_once(fake_stepper, code):
    snapshot = evaluate(fake_stepper, code)
    assert (snapshot.error.type, snapshot.nodes["a"].attempts) == ("InvalidOutput", 1)
    assert "JSON" in snapshot.error.message


def test_an_input_that_is_not_json_is_refused(fake_stepper):
    with pytest.raises(InvalidInput, match="the input cannot be stored as JSON: it is a value of type object"):
        fake_stepper.enqueue(flow(n("a", "merge")), object())


def test_handles_must_be_declared(fake_stepper):
    assert "no handle 'd'" in fake_stepper.run(flow(n("a", "probe.route", emit={"d": 1}))).error.message


def test_exiting_is_a_failure_of_the_node_and_keeps_its_traceback(fake_stepper):
    failed = evaluate(fake_stepper, "sys.exit(3)").nodes["a"]
    assert (failed.error.type, failed.error.message, failed.attempts) == ("SystemExit", "3", 3)
    assert "probes.py" in failed.traceback


def test_an_errors_type_is_its_class_name_whatever_attributes_it_has(fake_stepper):
    code = 'exec(\'raise type("Odd", (Exception,), {"type_name": None})()\')'
    assert evaluate(fake_stepper, code).error.type == "Odd"


def test_params_are_checked_and_converted_by_the_signature(fake_stepper):
    workflow = flow(n("a", "outcomes.typed", {"retries": 2}, point={"x": "{{trigger}}"}, more=1))
    assert fake_stepper.run(workflow, "4").output == [{"x": 8}, "a", {"more": 1}]
    failed = fake_stepper.run(workflow, "four").nodes["a"]
    assert (failed.error.type, failed.attempts) == ("InvalidParams", 1)
    assert "params.point.x is 'four'" in failed.error.message


def test_a_node_that_changes_its_params_does_not_affect_the_next_run(fake_stepper):
    assert [fake_stepper.run(flow(n("a", "outcomes.spoils", items=[]))).output for _ in range(2)] == [[1], [1]]


def test_idempotency_keys_differ_by_run_and_node(fake_stepper):
    runs = [fake_stepper.run(chain(n("a", "probe.key"), n("b", "probe.key"))) for _ in range(2)]
    assert len({each.output for run in runs for each in run.nodes.values()}) == 4


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{get-user.list.length}}", 2),
        ('{{trigger["a b"]}}', "}}"),
        ("{{trigger.nope?.deep.er}}", None),
        ("{{trigger?.nope}}", None),
        ("{{trigger.nil?.x}}", None),
        ("{{event.payload.list[1]}}", {"k": 1}),
        ("{{$inputs.0.list.0}}", True),
        ("{{env?.UNSET}}", None),
        ("${{trigger.list.0}} {{{trigger.nil}}} {{ open", "$true {null} {{ open"),
        ("{{trigger.list}}!", '[true,{"k":1}]!'),
    ],
)
def test_paths(fake_stepper, template, expected):
    workflow = chain(n("get-user", "trigger.manual"), n("b", "set", value=template))
    snapshot = fake_stepper.run(workflow, {"list": [True, {"k": 1}], "a b": "}}", "nil": None})
    assert (snapshot.error, snapshot.output) == (None, expected)


@pytest.mark.parametrize(
    "path", ["trigger.list.2", "trigger.nil.x", "trigger.list.append", "trigger?.list.x", "env.UNSET"]
)
def test_a_missing_value_names_its_expression(fake_stepper, path):
    snapshot = fake_stepper.run(flow(n("a", "set", value="{{" + path + "}}")), {"list": [1, 2], "nil": None})
    assert (snapshot.error.type, path in snapshot.error.message) == ("ExpressionError", True)


@pytest.mark.parametrize(
    ("value", "handle"), [(True, "yes"), (1, "one"), (1.0, "one"), ([1], "default"), ([True], "list")]
)
def test_switch_compares_as_json(fake_stepper, value, handle):
    cases = [{"equals": 1, "handle": "one"}, {"equals": True, "handle": "yes"}, {"equals": [True], "handle": "list"}]
    names = ["one", "yes", "list", "default"]
    nodes = [n("w", "switch", value="{{trigger}}", cases=cases), *(n(name, "set", value=name) for name in names)]
    assert fake_stepper.run(flow(*nodes, edges=" ".join(f"w:{name}>{name}" for name in names)), value).output == handle


@pytest.mark.parametrize(
    ("value", "truth"), [([], True), ({}, True), ("0", True), ("", False), (0, False), (None, False)]
)
def test_conditions_use_javascripts_truthiness(fake_stepper, value, truth):
    workflow = flow(n("c", "condition", condition="{{trigger}}"), n("y", "merge"), edges="c:true>y")
    assert (fake_stepper.run(workflow, value).nodes["y"].status == "succeeded") is truth


@pytest.mark.parametrize(
    "failing",
    [
        n("a", "fail", message={"key": "{{env.AWKWARD}}"}),
        n("a", "probe.echo", delay_ms="x" * 60 + "{{env.AWKWARD}}"),
        n("a", "probe.python", code="int(os.environ['EDGEWISE_SECRET_AWKWARD'])"),
        n("a", "probe.python", code="ctx.log('x' * 8185 + os.environ['EDGEWISE_SECRET_TOKEN'] * 900) + 1"),
    ],
)
def test_secrets_are_masked_however_they_are_written(fake_stepper, failing):
    run = fake_stepper.enqueue(flow(failing))
    fake_stepper.run_all()
    seen = repr([run.snapshot(), list(run.events())])
    assert "***" in seen
    assert AWKWARD_SECRET[:4] not in seen
    assert SECRET[:6] not in seen

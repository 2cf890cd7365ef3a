"""Conditions that are made of references, against Python's own answers."""

import json
import operator
import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from edgewise import Workflow, node
from edgewise.building.conditions import as_code
from edgewise.building.references import Reference
from edgewise.building.shapes import Shape
from edgewise.building.values import as_json
from edgewise.nodes.errors import ExpressionError
from edgewise.orchestrator.values.codecs import codec_of
from tests.sandbox.support import FakeHost, expression

OPERATORS = [operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt]
NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)
ZONES = [UTC, timezone(timedelta(hours=5, minutes=30)), timezone(timedelta(hours=-13))]
STEPS = [
    timedelta(0),
    timedelta(microseconds=1),
    timedelta(hours=-3),
    timedelta(days=400),
    timedelta(days=-9, seconds=1),
]
FAMILIES = [
    [
        *map(Decimal, ["0", "-0.00", "0.1", "0.10", "900.00", "5000.00", "9E+2", "-1E-30", 2**70, "0.5"]),
        *[0, 900, -7, 2**53 + 1, 2**70, 2**70 + 1, 0.1, 0.5, -0.0, 2.0**53, 2.0**70, 5e-324, True, False],
    ],
    [date(1, 1, 1), date(1969, 12, 31), date(2027, 3, 1), date(2028, 2, 29), date(9999, 12, 31)],
    [NOON.replace(tzinfo=None), *((NOON + step).astimezone(zone) for step in STEPS for zone in ZONES)],
    [time(0), time(9, 30), time(9, 30, 0, 5), time(9, 30, tzinfo=UTC), time(15, tzinfo=ZONES[1])],
    [*STEPS, timedelta(microseconds=-1), timedelta(hours=10), timedelta(days=9)],
    ["", "0", "9", "10", "10.0", "a", 'a"\\\n', "\uffff", "😀", "2027-03-01", "PT0S"],
    [None, [], [0], [1, 2], [1, 2, 0], [1, "a"], [None], {}, {"a": 1}, {"a": 1.0}, {"a": {"b": []}}],
]
EVERYTHING = [value for family in FAMILIES for value in family]


def typed(name, value):
    return Reference(name, Shape.of(codec_of(type(value))))


def in_python(function, *values):
    try:
        return bool(function(*values))
    except TypeError:
        return "refused"


def in_a_run(condition, **values):
    try:
        return expression(as_code(condition)).test(as_json(values), FakeHost(), 20)
    except ExpressionError as error:
        return "unsure" if "not known" in str(error) else "refused"


def is_refused_when_built(compare, a, b):
    try:
        compare(typed("a", a), typed("b", b))
    except TypeError:
        return True
    return False


def pairs(seed, strangers):
    chance = random.Random(seed)
    for _ in range(150):
        family = chance.choice(FAMILIES)
        others = EVERYTHING if chance.random() < strangers else family
        yield chance.choice(family), chance.choice(OPERATORS), chance.choice(others)


@pytest.mark.parametrize("seed", range(2))
def test_known_types_have_pythons_answer(seed):
    for a, compare, b in pairs(seed, strangers=0.2):
        expected = in_python(compare, a, b)
        if is_refused_when_built(compare, a, b):
            assert (a != b, in_python(operator.lt, a, b)) == (True, "refused"), (a, compare, b)
            continue
        assert in_a_run(compare(typed("a", a), typed("b", b)), a=a, b=b) == expected, (a, compare, b)
        assert in_a_run(compare(a, typed("b", b)), b=b) == expected, (a, compare, b)


def test_a_literal_gives_its_type_to_the_other_side():
    for a, compare, b in pairs(2, strangers=0):
        if not isinstance(b, bool):  # Text is never read as true or false.
            assert in_a_run(compare(Reference("a"), b), a=a) == in_python(compare, a, b), (a, compare, b)


def test_unknown_types_never_give_a_wrong_answer():
    for a, compare, b in pairs(3, strangers=0):
        if not isinstance(a, bool) and not isinstance(b, bool):
            answer = in_a_run(compare(Reference("a"), Reference("b")), a=a, b=b)
            assert answer in (in_python(compare, a, b), "unsure", "refused"), (a, compare, b)
    assert in_a_run(Reference("a") > Reference("b"), a="5000.00", b="900.00") == "unsure"
    assert in_a_run(Reference("a") == Reference("b"), a="123", b="456") is False


def test_truth_and_its_operators_have_pythons_answer():
    chance = random.Random(4)
    for a in EVERYTHING:
        b = chance.choice(EVERYTHING)
        first, second = typed("a", a), typed("b", b)
        assert in_a_run(first, a=a) == bool(a), a
        assert in_a_run(~(first | second) | (first & second), a=a, b=b) == (bool(a) == bool(b)), (a, b)
        assert in_a_run(Reference("a"), a=a) in (bool(a), "unsure"), a


@dataclass
class Line:
    price: Decimal


class Quote(BaseModel):
    total: Annotated[Decimal, Field(alias="sum")]
    limit: Decimal | None
    lines: list[Line]
    problems: list[str]
    parent: "Quote | None" = None


@node("conditions.quote")
def quote() -> Quote:
    lines = [Line(Decimal("5000.00")), Line(Decimal("0.00")), Line(Decimal(1))]
    return Quote(sum=Decimal("5000.00"), limit=Decimal("900.00"), lines=lines, problems=[])


def gate(condition):
    flow = Workflow("gate")
    priced = flow.node("q", quote)
    check = priced >> flow.condition("check", condition(priced.output))
    check["true"] >> flow.set("yes", True)
    check["false"] >> flow.set("no", False)
    return json.loads(json.dumps(flow.to_ir()))


@pytest.mark.parametrize(
    ("condition", "answer"),
    [
        (lambda q: q.sum > q.limit, True),
        (lambda q: q.problems, False),
        (lambda q: q.lines[1].price, False),
        (lambda q: q.lines[0].price, True),
        (lambda q: q.parent & (q.parent.sum > 1), False),
        (lambda q: Workflow.input["a b"] == f"to {Workflow.input['c d']}", True),
    ],
)
def test_types_come_from_the_return_annotation(fake_stepper, condition, answer):
    snapshot = fake_stepper.run(gate(condition), {"a b": "to x", "c d": "x"})
    assert (snapshot.error, snapshot.output) == (None, answer)


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        (lambda q: Workflow.input.none > 1, "cannot compare None and number"),
        (lambda q: Workflow.input.zero, "the type is not known"),
        (lambda q: Workflow.input.gone | q.problems, "has no value"),
    ],
)
def test_what_has_no_answer_fails_the_node(fake_stepper, condition, words):
    error = fake_stepper.run(gate(condition), {"none": None, "zero": "0.00"}).error
    assert (error.type, words in error.message) == ("ExpressionError", True)


@pytest.mark.parametrize(("total", "limit", "answer"), [("5000.00", "900.00", True), (0.1, "0.1", False)])
def test_types_come_from_the_workflows_input(fake_stepper, total, limit, answer):
    flow = Workflow("typed", input=Quote)
    flow.set("over", flow.input.sum > flow.input.limit)
    snapshot = fake_stepper.run(flow.to_ir(), {"sum": total, "limit": limit, "lines": [], "problems": []})
    assert (snapshot.error, snapshot.output) == (None, answer)


def test_loops_branches_and_params_take_conditions(fake_stepper):
    flow = Workflow()
    priced = flow.node("q", quote)
    lines = priced >> flow.for_each("lines", priced.output.lines)
    lines["body"] >> flow.set("large", lines.item.price > priced.output.limit) >> flow.break_("stop", ~lines.item.price)
    never = lines["then"] >> flow.while_("never", priced.output.problems)
    never["body"] >> flow.fail("looped")
    choice = never["then"] >> flow.branch("choice", {"bad": priced.output.problems, "good": None})
    choice["bad"] >> flow.fail("chosen")
    choice["good"] >> flow.set("results", lines.output.results[0])
    snapshot = fake_stepper.run(flow.to_ir())
    assert (snapshot.error, snapshot.nodes["results"].output, snapshot.nodes["large"].output) == (None, True, False)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: bool(x),
        lambda x: not x > 1,
        lambda x: x > 1 and x < 5,
        lambda x: 1 < x < 5,
        lambda x: x > 1 & x < 5,
        lambda x: x & x > 1,
        lambda x: x == x | x,
    ],
)
def test_pythons_own_logic_is_refused_with_advice(mistake):
    with pytest.raises(TypeError, match="each comparison in brackets"):
        mistake(Workflow.input.x)

"""Past each stated limit there is a clear refusal."""

import pytest

from edgewise import InvalidInput, validate
from tests.support.graphs import flow, n


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: flow(n("a", "set", value="x" * 2**25)), "the limit is 33,554,432"),
        (lambda: {"nodes": [{}] * 200_001}, "at most 200000"),
        (lambda: flow(n("a", "set", value=eval("[" * 130 + "]" * 130))), "more than 128 levels"),
        (lambda: flow(n("x" * 256, "merge")), "at most 255"),
    ],
)
def test_definitions(make, words):
    (fault,) = validate(make())
    assert words in fault.message


def test_input(fake_stepper):
    with pytest.raises(InvalidInput, match="the limit is 268,435,456"):
        fake_stepper.enqueue(flow(n("a", "merge")), "x" * 2**28)


def test_logs(real_stepper):
    run = real_stepper.enqueue(
        flow(n("a", "probe.python", code="[ctx.log('x' * (i or 10**6) if i < 2 else i) for i in range(10_050)] and 1"))
    )
    real_stepper.run_all()
    lines = [event.message for event in run.events() if event.message]
    assert (len(lines), "may log 10,000 lines" in lines[-1]) == (10_001, True)
    assert (len(lines[0]) < 17_000, "characters left out" in lines[0]) == (True, True)


def test_events_that_nothing_waits_for(real_stepper):
    run = real_stepper.enqueue(flow(n("a", "merge")))
    for _ in range(10_000):
        run.send_event("x")
    with pytest.raises(InvalidInput, match="10,000 events"):
        run.send_event("x")


def test_a_loops_results(real_stepper):
    workflow = flow(
        n("l", "loop", loopType="times", count=99), n("a", "probe.python", code="'x' * 2**22"), edges="l:body>a"
    )
    assert "set collect to false" in real_stepper.run(workflow).error.message

"""Sleeps, events and child runs."""

from datetime import UTC, datetime, timedelta

import pytest

from edgewise import Run
from tests.support.graphs import chain, flow, n


def wait(name, event="go", **params):
    return n(name, "wait_for_event", eventType=event, **params)


def test_early_events_satisfy_one_wait_each_oldest_first(stepper):
    run = stepper.enqueue(chain(wait("a"), wait("b"), wait("c")))
    for payload in (10**30, []):
        run.send_event("other", 0)
        run.send_event("go", payload)
    stepper.run_all()
    assert [node.output for node in run.snapshot().nodes.values()] == [{"payload": 10**30}, {"payload": []}, None]
    run.cancel()
    assert not run.send_event("go")
    assert stepper.leftovers() == []


def test_an_event_that_comes_after_the_timeout_is_left_for_the_next_wait(stepper):
    run = stepper.enqueue(chain({**wait("a", timeout="1h"), "settings": {"continueOnError": True}}, wait("b")))
    stepper.run_all()
    stepper.make_due("timers")
    run.send_event("go", 1)
    stepper.run_all()
    assert (run.snapshot().nodes["a"].error.type, run.snapshot().output) == ("TimeoutError", {"payload": 1})


def test_waiting_nodes_do_not_count_towards_max_concurrency(stepper):
    snapshot = stepper.run(flow(wait("a"), wait("b"), n("c", "set", value=1), settings={"maxConcurrency": 1}))
    assert [node.status for node in snapshot.nodes.values()] == ["waiting", "waiting", "succeeded"]


@pytest.mark.parametrize("timestamp", ["2100-01-01T01:00:00+01:00", "2100-01-01T00:00:00", "2100-01-01", 4102444800000])
def test_sleep_until(stepper, timestamp):
    stepper.run(flow(n("a", "sleep_until", timestamp="{{trigger}}")), timestamp)
    assert float(stepper.redis("ZRANGE", "edgewise:timers", 0, 0, "WITHSCORES")[1]) == 4102444800000


def test_a_child_gets_the_latest_version_and_the_nodes_input(stepper):
    for suffix in ("old", "new"):
        stepper.engine.workflows.save(flow(n("a", "set", value="{{trigger}} " + suffix), name="child"))
    snapshot = stepper.run(flow(n("c", "sub_workflow", workflowId="exported-id", workflowName="child")), "the")
    assert snapshot.output == "the new"
    assert stepper.engine.summaries(None, "child", None, 1)[0].parent_id == snapshot.id
    assert (
        "no workflow is saved as 'chld'" in stepper.run(flow(n("c", "sub_workflow", workflowId="chld"))).error.message
    )


def test_a_child_that_times_out_is_canceled_and_cleans_up_first(stepper):
    nodes = n("t", "try_catch"), wait("w"), n("z", "merge")
    stepper.engine.workflows.save(flow(*nodes, edges="t:try>w t:finally>z", name="child"))
    run = stepper.enqueue(flow(n("c", "sub_workflow", workflowId="child", timeout="1h")))
    stepper.run_all()
    stepper.make_due("timers")
    stepper.run_all()
    child = Run(stepper.engine, run.snapshot().nodes["c"].child_id).snapshot()
    assert (run.snapshot().error.type, child.status, child.nodes["z"].status) == (
        "TimeoutError",
        "canceled",
        "succeeded",
    )
    assert stepper.leftovers() == []


def test_canceling_only_the_child_fails_the_parent(stepper):
    stepper.engine.workflows.save(flow(wait("w"), name="child"))
    run = stepper.enqueue(flow(n("c", "sub_workflow", workflowId="child")))
    stepper.run_all()
    stepper.engine.cancel(stepper.engine.summaries(None, "child", None, 1)[0].id, False)
    stepper.run_all()
    assert run.snapshot().error.type == "ChildCanceled"


@pytest.mark.parametrize(("depth", "error"), [(16, None), (17, "NestedTooDeep")])
def test_children_nest_16_deep(real_stepper, depth, error):
    again = n("c", "sub_workflow", workflowId="down", input="input - 1")
    real_stepper.engine.workflows.save(chain(n("stop", "break", condition="input === 0"), again, name="down"))
    snapshot = real_stepper.run("down", depth)
    assert (snapshot.error and snapshot.error.type) == error
    assert real_stepper.leftovers() == []


def test_a_failure_that_is_final_is_not_retried_by_what_is_around_it(real_stepper):
    real_stepper.engine.workflows.save(flow(n("c", "sub_workflow", {"retries": 1}, workflowId="again"), name="again"))
    snapshot = real_stepper.run(
        flow(n("p", "parallel", {"retries": 1}), n("c", "sub_workflow", workflowId="again"), edges="p>c")
    )
    assert (snapshot.error.type, len(real_stepper.engine.summaries(None, None, None, 99))) == ("NestedTooDeep", 17)


@pytest.mark.parametrize("own_timeout", [{}, {"timeout": "1h"}])
def test_an_event_that_came_in_time_is_no_timeout_however_late_a_worker_is(stepper, own_timeout):
    run = stepper.enqueue(flow(n("w", "wait_for_event", {"timeoutMs": "1h"}, eventType="go", **own_timeout)))
    stepper.run_all()
    run.send_event("go", 1)
    stepper.make_due("timers")
    stepper.run_all()
    assert run.wait(0).output == {"payload": 1}


def test_an_event_with_an_idempotency_key_counts_once(stepper):
    waits = [n(name, "wait_for_event", eventType="go") for name in "ab"]
    runs = [stepper.enqueue(flow(*waits, edges="a>b")) for _ in range(2)]
    for run in runs:
        assert [run.send_event("go", number, idempotency_key="one") for number in (1, 2)] == [True, True]
        stepper.run_all()
        assert [node.status for node in run.snapshot().nodes.values()] == ["succeeded", "waiting"]
        run.send_event("go", 3, idempotency_key="two")
        stepper.run_all()
        stepper.archive()
        assert (run.wait(0).output, run.send_event("go", idempotency_key="two")) == ({"payload": 3}, True)


def test_the_snapshot_says_what_is_awaited_and_what_nothing_has_taken(stepper):
    wait = n("w", "wait_for_event", {"timeoutMs": "1h"}, eventType="approve-{{trigger}}", timeout="2h")
    run = stepper.enqueue(flow(wait, n("s", "sleep_until", timestamp="2100-01-01T00:00:00.125Z")), 42)
    stepper.run_all()
    run.send_event("shipped", "x" * 9000)
    run.send_event("approve-41", 1)
    waiting, sleeping = run.snapshot().nodes.values()
    assert (waiting.event_type, round((waiting.wake_at - waiting.started_at) / timedelta(minutes=1))) == (
        "approve-42",
        60,
    )
    assert (sleeping.event_type, sleeping.wake_at) == (None, datetime(2100, 1, 1, 0, 0, 0, 125_000, UTC))
    run.cancel()
    for _ in range(2):
        untaken = [(event.type, event.payload) for event in run.snapshot().untaken_events]
        assert (untaken, run.snapshot().nodes["w"].event_type) == ([("shipped", "x" * 9000), ("approve-41", 1)], None)
        assert stepper.leftovers() == []

"""Compensations where they meet child runs, cleanup and resumes that end early."""

import pytest

from edgewise import Conflict
from tests.conftest import SECRET
from tests.support.graphs import chain, flow, n
from tests.support.ledger import do, ledger, undo
from tests.support.sagas import SAGA, run_up_to, run_with, with_cleanup

# Its refund can go through, and its compensation still fail.
PAYMENT = flow(
    do("charge"), do("ship"), undo("refund"), do("note"), edges="charge>ship charge:compensate>refund refund>note"
)


def child(settings=None, **params):
    return n("c", "sub_workflow", settings, workflowId="child", **params)


def after_reserve(*nodes, edges=""):
    edges = f"reserve:compensate>release reserve>{nodes[0]['id']} {edges}"
    return flow(do("reserve"), undo("release"), *nodes, edges=edges)


@pytest.mark.parametrize(("choice", "charges"), [("restart", 2), ("continue", 1)])
@pytest.mark.parametrize("in_child", [False, True])
@pytest.mark.parametrize("label", ["catch", "finally"])
def test_a_cleanup_is_not_passed_over_when_its_container_starts_over(
    real_stepper, resume, label, in_child, choice, charges
):
    guarded = with_cleanup(label)
    real_stepper.client.save({**guarded, "name": "child"})
    workflow = after_reserve(child(), do("z"), edges="c>z")
    if not in_child:
        workflow = after_reserve(*guarded["nodes"], do("z"), edges="t:then>z")
        workflow["edges"] += guarded["edges"]
    run = run_with(real_stepper, workflow, "ship", "z")
    with pytest.raises(Conflict, match="'cleanup'"):
        run.resume()
    assert resume(run, after_cleanup=choice).status == "succeeded"
    assert (len(ledger.keys_of("charge")), len(ledger.keys_of("cleanup"))) == (charges, 1 + (label == "finally"))


def test_a_catch_before_all_that_was_undone_needs_no_choice(real_stepper, resume):
    workflow = with_cleanup("catch", do("pay"), undo("u"), do("z"), edges="t:then>pay pay>z pay:compensate>u")
    resume(run_with(real_stepper, workflow, "ship", "z"))
    assert ledger.calls == ["pay", "z"]


@pytest.mark.parametrize("depth", [1, 2])
def test_a_childs_failed_compensation_stops_its_parents_and_is_finished_first(real_stepper, resume, depth):
    real_stepper.client.save({**PAYMENT, "name": "payment"})
    real_stepper.client.save(
        {**(PAYMENT if depth == 1 else flow(child() | {"params": {"workflowId": "payment"}})), "name": "child"}
    )
    workflow = after_reserve(n("t", "try_catch"), child({"retries": 1}), do("catch"), edges="t:try>c t:catch>catch")
    run = run_with(real_stepper, workflow, "ship", "note")
    assert ledger.calls == ["reserve", "charge", "refund", "release"]
    assert "ship is down; the compensation of 'charge' failed" in run.wait(0).error.message
    assert (resume(run, still_down=["note"]).error.compensation_errors[0].node_id, ledger.calls) == ("note", [])
    assert (resume(run).status, ledger.calls) == ("succeeded", ["note", "reserve", "charge", "ship"])
    assert ledger.standing() == ["charge", "note", "reserve", "ship"]
    assert real_stepper.leftovers() == []


def test_a_canceled_parent_reports_its_childs_failed_compensation(real_stepper):
    real_stepper.client.save({**PAYMENT, "name": "child"})
    ledger.down = {"refund"}
    run = real_stepper.enqueue(flow(child()))
    run_up_to(real_stepper, "ship")
    run.cancel()
    real_stepper.run_all()
    assert (run.wait(0).status, run.wait(0).error.type) == ("canceled", "CompensationFailed")


def test_a_shield_lets_no_catch_hide_a_failed_compensation(real_stepper):
    workflow = flow(
        n("t", "try_catch", {"shield": True}), *PAYMENT["nodes"], do("catch"), edges="t:try>charge t:catch>catch"
    )
    workflow["edges"] += PAYMENT["edges"]
    assert (run_with(real_stepper, workflow, "ship", "refund").wait(0).status, ledger.calls) == ("failed", ["charge"])


@pytest.mark.parametrize("how", ["is canceled", "fails again"])
def test_all_is_undone_when_a_resume_ends_early(real_stepper, how):
    ledger.down = {"ship"}
    run = real_stepper.enqueue(SAGA)
    run_up_to(real_stepper, "refund")
    run.cancel(force=True)
    ledger.down, ledger.calls = {"refund"} if how == "fails again" else set(), []
    run.resume()
    if how == "is canceled":
        run.cancel()
    real_stepper.run_all()
    assert (run.wait(0).status, ledger.calls[-1]) == ("failed", "release")


def test_a_child_that_nothing_awaits_is_started_once_for_its_key(real_stepper, resume):
    real_stepper.client.save(flow(do("pay"), name="child"))
    run = run_with(real_stepper, after_reserve(child(waitForCompletion=False), do("ship"), edges="c>ship"), "ship")
    first = run.wait(0).nodes["c"]
    again = resume(run).nodes["c"]
    assert (again.output, again.child_id, ledger.calls) == (first.output, first.child_id, ["reserve", "ship"])


def test_a_retried_child_keeps_its_keys_when_its_workflow_has_changed(real_stepper):
    real_stepper.client.save(chain(do("charge"), do("ship"), name="child"))
    run = run_with(real_stepper, flow(child({"retries": 1, "retryDelayMs": "1h"})), "ship")
    real_stepper.client.save(chain(do("check"), do("charge"), do("ship"), name="child"))
    ledger.down = set()
    real_stepper.make_due("timers")
    real_stepper.run_all()
    assert (run.wait(0).status, ledger.standing()) == ("succeeded", ["charge", "check", "ship"])


def test_a_compensation_may_be_a_child_run(real_stepper):
    real_stepper.client.save(flow(undo("refund"), name="child"))
    run_with(real_stepper, flow(do("charge"), child(), do("z"), edges="charge>z charge:compensate>c"), "z")
    assert (ledger.calls, ledger.standing()) == (["charge", "refund"], [])


def test_a_secret_in_an_events_type_is_matched_and_not_stored(real_stepper):
    run = run_with(real_stepper, flow(n("w", "wait_for_event", eventType="go-{{env.TOKEN}}", timeout="1h")))
    run.send_event(f"other-{SECRET}", idempotency_key="k")
    real_stepper.redis("CONFIG", "SET", "rdbcompression", "no")
    assert not any(SECRET.encode() in key + real_stepper.redis("DUMP", key) for key in real_stepper.redis("KEYS", "*"))
    assert (run.snapshot().nodes["w"].event_type, run.snapshot().untaken_events[0].type) == ("go-***", "other-***")
    run.send_event(f"go-{SECRET}", 1)
    real_stepper.run_all()
    assert run.wait(0).output == {"payload": 1}

"""Work under the limit of a holder that waits for it, and limits inside other limits."""

import json
import random

import pytest

from edgewise import validate
from edgewise.cli.checkup import limits
from edgewise.orchestrator.planning.analysis import to_ir
from edgewise.orchestrator.views import ENDED
from tests.state.test_flow_control import all_running
from tests.support.graphs import flow, n


def under(name, limit=1, key="", **settings):
    return {"concurrency": {"name": name, "limit": limit, "key": key}, **settings}


def loop(name, settings, count=1):
    return n(name, "loop", settings, loopType="times", count=count, concurrency=count)


def nested(outer, inner, count=1, **top):
    return flow(loop("l", outer, count), n("b", "probe.echo", inner), edges="l:body>b", **top)


def waves(stepper):
    """How many nodes ran at once, each time that all which could start had started."""
    sizes = []
    while running := at_work(stepper):
        sizes.append(len(running))
        for task in running:
            stepper.finish(task)
    return sizes


def at_work(stepper):
    """Leaves the nodes called `b` running."""
    working = []
    while running := all_running(stepper):
        for task in running:
            if task.node_id == "b":
                working.append(task)
            else:
                stepper.finish(task)
    return working


def statuses(*runs):
    return [run.snapshot().status for run in runs]


def diagnosis(stepper):
    (finding,) = limits.examine(stepper.connection)
    return finding


@pytest.mark.parametrize(("limit", "sizes"), [(1, [1] * 10), (5, [5, 5])])
@pytest.mark.parametrize("key", ["", "{{trigger}}"])
def test_a_loop_and_its_body_share_a_limit_that_still_limits(stepper, limit, sizes, key):
    run = stepper.enqueue(nested(under("db", limit, key), under("db", limit, key), 10), "k")
    assert waves(stepper) == sizes
    assert (statuses(run), stepper.leftovers()) == (["succeeded"], [])


@pytest.mark.parametrize("limit", [1, 2])
def test_runs_that_hold_every_slot_lend_them_to_their_children(stepper, limit):
    more = n("more", "condition", condition="trigger > 0")
    again = n("again", "sub_workflow", workflowId="rec", input="{{trigger - 1}}")
    settings = {"concurrency": {"limit": limit}}
    edges = "more:true>again more:false>b"
    stepper.client.save(flow(more, again, n("b", "probe.echo"), edges=edges, name="rec", settings=settings))
    runs = stepper.client.enqueue_many("rec", [3] * 4)
    assert waves(stepper) == [limit] * (4 // limit)
    assert (statuses(*runs), stepper.leftovers()) == (["succeeded"] * 4, [])


def test_a_child_that_is_not_awaited_borrows_nothing(stepper):
    stepper.client.save(flow(n("b", "probe.echo"), name="child", settings=under("db")))
    start = n("start", "sub_workflow", workflowId="child", waitForCompletion=False)
    stepper.enqueue(flow(start, n("b", "probe.echo"), edges="start>b", settings=under("db")))
    assert (waves(stepper), stepper.leftovers()) == ([1, 1], [])


def test_a_borrower_passes_a_higher_priority_that_waits_for_its_lender(stepper):
    low = stepper.enqueue(nested(under("db"), under("db"), 2))
    (first,) = at_work(stepper)
    high = stepper.enqueue(flow(n("b", "probe.echo", under("db"))), priority=50)
    stepper.finish(first)
    (second,) = at_work(stepper)
    stepper.finish(second)
    (last,) = at_work(stepper)
    assert statuses(low, high) == ["succeeded", "running"]
    stepper.finish(last)
    assert stepper.leftovers() == []


def test_one_who_waits_for_a_loan_takes_a_slot_that_comes_free(stepper):
    stepper.enqueue(flow(n("b", "probe.echo", under("db", 2))))
    (other,) = at_work(stepper)
    stepper.enqueue(nested(under("db", 2), under("db", 2), 2))
    (borrower,) = at_work(stepper)
    stepper.finish(other)
    (second,) = at_work(stepper)
    stepper.finish(borrower)
    stepper.finish(second)
    assert (waves(stepper), stepper.leftovers()) == ([], [])


def test_a_lender_that_times_out_and_is_retried_lends_again(stepper):
    run = stepper.enqueue(nested(under("db", retries=1, timeoutMs="1h"), under("db"), 3))
    assert len(at_work(stepper)) == 1
    stepper.make_due("timers")
    assert waves(stepper) == [1, 1, 1]
    assert (statuses(run), stepper.leftovers()) == (["succeeded"], [])


def test_a_child_that_was_resumed_by_itself_borrows_once_its_parent_awaits_it(stepper):
    stepper.client.save(flow(n("b", "probe.echo"), name="child", settings=under("db")))
    parent = stepper.enqueue(flow(n("call", "sub_workflow", workflowId="child"), settings=under("db")))
    at_work(stepper)
    parent.cancel()
    parent.resume()
    child = stepper.client.run(parent.snapshot().nodes["call"].child_id)
    child.resume()
    stepper.run_all()
    assert (statuses(parent, child), stepper.leftovers()) == (["succeeded"] * 2, [])


@pytest.mark.parametrize("seed", range(0, 60, 20))
def test_cancels_failures_and_resumes_through_child_runs_leak_no_slot(real_stepper, seed):
    for chance in map(random.Random, range(seed, seed + 20)):
        meddle_with_a_family(real_stepper, chance)
        assert real_stepper.leftovers() == []


def meddle_with_a_family(stepper, chance):
    size, key = chance.randint(1, 3), chance.choice(["", "{{trigger}}"])

    def maybe(**settings):
        return under("db", size, key, **settings) if chance.random() < 0.7 else settings

    leaf = n("b", "probe.flaky", maybe(retries=1), fail_times=chance.randint(0, 2))
    top = maybe(maxConcurrency=chance.choice([None, 1]))
    stepper.client.save(flow(loop("l", maybe(), 2), leaf, edges="l:body>b", name="child", settings=top))
    call = n("call", "sub_workflow", maybe(), workflowId="child", input="{{trigger}}")
    parent = flow(loop("l", maybe(), 2), call, edges="l:body>call", settings=maybe())
    runs = [stepper.enqueue(parent, chance.choice("xy"), priority=chance.randint(0, 1)) for _ in range(2)]

    def meddle(_):
        if chance.random() < 0.04:
            chance.choice(runs).cancel(force=chance.random() < 0.3)

    stepper.run_all(chance, meddle)
    assert set(statuses(*runs)) <= set(ENDED)
    for run in runs:
        if statuses(run) != ["succeeded"]:
            run.resume()
    stepper.run_all(chance)
    assert set(statuses(*runs)) <= set(ENDED)


def test_a_run_does_not_keep_the_rate_slot_that_its_first_node_needs(stepper):
    rate = {"rateLimit": {"name": "api", "limit": 1, "per": "1h"}}
    run = stepper.enqueue(flow(n("b", "probe.echo", rate), settings=rate))
    assert waves(stepper) == []
    stepper.make_due("timers")
    assert (waves(stepper), statuses(run), stepper.leftovers()) == ([1], ["succeeded"], [])


def two_nests(first, second, **top):
    nodes = [loop("l", under(first[0])), n("x", "probe.echo", under(first[1]))]
    nodes += [loop("m", under(second[0])), n("y", "probe.echo", under(second[1]))]
    return flow(*nodes, edges="l:body>x l:then>m m:body>y", **top)


@pytest.mark.parametrize("settings", [None, under("db")])
def test_opposite_orders_are_refused(settings):
    (fault,) = validate(two_nests(["db", "api"], ["api", "db"], settings=settings))
    assert (fault.code, fault.path.endswith("settings.concurrency")) == ("limit_order", True)
    assert "'x' waits for 'api' inside 'db'" in fault.message
    assert "'y' waits for 'db' inside 'api'" in fault.message


def test_one_order_is_accepted_and_so_is_a_slot_that_is_sure_to_be_lent():
    assert validate(two_nests(["db", "api"], ["db", "api"])) == []
    assert validate(nested(under("api"), under("db"), settings=under("db"))) == []


def test_a_workflow_that_was_saved_with_opposite_orders_still_starts(stepper):
    definition = json.dumps(two_nests(["db", "api"], ["api", "db"], name="old")).encode()
    workflow = to_ir(definition, stepper.engine.workflows.catalog())
    stepper.engine.store.workflows.save("old", workflow, [])
    assert stepper.run("old").status == "succeeded"


def test_doctor_names_runs_that_wait_for_each_other(stepper):
    one = stepper.enqueue(nested(under("db"), under("api")))
    other = stepper.enqueue(nested(under("api"), under("db")))
    stepper.run_all()
    finding = diagnosis(stepper)
    assert (finding.status, one.id in finding.message, other.id in finding.message) == ("problem", True, True)
    one.cancel()
    stepper.run_all()
    one.resume()
    stepper.run_all()
    assert (statuses(one, other), diagnosis(stepper).status, stepper.leftovers()) == (["succeeded"] * 2, "ok", [])


def test_doctor_passes_over_a_nested_wait_that_will_end(stepper):
    stepper.enqueue(flow(n("b", "probe.echo", under("api", 2))))
    (busy,) = at_work(stepper)
    runs = [
        stepper.enqueue(nested(under("db"), under("api", 2))),
        stepper.enqueue(nested(under("api", 2), under("db"))),
    ]
    assert (at_work(stepper), diagnosis(stepper).status) == ([], "ok")
    stepper.finish(busy)
    stepper.run_all()
    assert statuses(*runs) == ["succeeded"] * 2

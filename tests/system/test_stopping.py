"""Time limits and cancels on real workers."""

import pytest

from tests.support.graphs import chain, flow, n
from tests.support.probes import traces
from tests.support.waiting import is_gone, open_gate, traced, until


def phases(run):
    return [each.phase for each in traces(run.id)]


@pytest.mark.parametrize("kind", ["probe.gate", "probe.async_gate"])
def test_a_node_cleans_up_after_a_cancel_and_after_a_timeout(client, kind):
    canceled = client.enqueue(flow(n("a", kind)))
    traced(canceled)
    canceled.cancel()
    traced(canceled, "finally")
    timed_out = client.enqueue(flow(n("a", kind, {"timeoutMs": 200})))
    assert timed_out.wait(30).error.type == "TimeoutError"
    assert phases(canceled) == phases(timed_out) == ["start", "finally"]


def test_a_node_that_watches_for_a_cancel_may_return_by_itself(client):
    run = client.enqueue(flow(n("a", "probe.polite")))
    traced(run)
    run.cancel()
    traced(run, "end")
    assert run.wait(30).nodes["a"].status == "canceled"


def test_a_result_that_comes_after_the_timeout_does_not_count(client):
    snapshot = client.enqueue(flow(n("a", "probe.stubborn", {"timeoutMs": 100}, ms=250))).wait(30)
    assert snapshot.error.type == "TimeoutError"


@pytest.mark.parametrize("stop", ["cancel", "timeout"])
def test_a_nodes_subprocess_dies_with_it(client, stop):
    run = client.enqueue(flow(n("a", "probe.spawn", {"timeoutMs": 500} if stop == "timeout" else None)))
    pid = traced(run).pid
    if stop == "cancel":
        run.cancel()
    until(lambda: is_gone(pid), 10)


def test_a_node_may_use_multiprocessing(client):
    code = "__import__('concurrent.futures').futures.ProcessPoolExecutor(1).submit(abs, -3).result()"
    assert client.enqueue(flow(n("a", "probe.python", code=code))).wait(30).output == 3


def test_a_timeout_holds_for_a_node_that_rode_along(client):
    quick = [n(f"n{i}", "probe.stubborn", {"timeoutMs": 300}, ms=0) for i in range(5)]
    snapshot = client.enqueue(chain(*quick, n("slow", "probe.stubborn", {"timeoutMs": 300}, ms=60_000))).wait(30)
    assert (snapshot.error.type, snapshot.error.node_id) == ("TimeoutError", "slow")


@pytest.mark.parametrize("how", ["blocks", "holds the GIL"])
def test_an_async_node_that_will_not_stop_times_out_and_costs_its_neighbour_nothing(client, how):
    neighbour = client.enqueue(flow(n("a", "probe.async_gate")), "fine")
    traced(neighbour)
    stuck = client.enqueue(flow(n("a", "probe.async_stuck", {"timeoutMs": 200}, how=how)))
    assert stuck.wait(30).error.type == "TimeoutError"
    until(lambda: is_gone(traced(stuck).pid))
    open_gate(neighbour)
    assert (neighbour.wait(30).output, neighbour.wait().nodes["a"].attempts) == ("fine", 1)


def test_an_async_node_that_swallows_its_cancel_is_dropped_without_disturbing_its_neighbour(client):
    neighbour = client.enqueue(flow(n("a", "probe.async_gate")))
    stuck = client.enqueue(flow(n("a", "probe.async_stuck", {"timeoutMs": 200}, how="swallows")))
    assert stuck.wait(30).error.type == "TimeoutError"
    open_gate(neighbour)
    neighbour.wait(30)
    assert phases(neighbour) == ["start", "finally", "end"]


def test_a_process_that_a_node_forks_can_be_terminated(client):
    start = "(p := __import__('multiprocessing').Process(target=time.sleep, args=(60,))).start()"
    code = f"[ctx.canceled, {start}, time.sleep(0.2), p.terminate(), p.join(), p.exitcode][-1]"
    assert client.enqueue(flow(n("a", "probe.python", code=code))).wait(30).output == -15


def test_exiting_in_an_async_node_spares_the_lane(client):
    before = client.enqueue(flow(n("a", "probe.async_echo")))
    before.wait(30)
    for in_a_task in (False, True):
        assert client.enqueue(flow(n("a", "probe.async_exit", in_a_task=in_a_task))).wait(30).error.type == "SystemExit"
    assert traced(client.enqueue(flow(n("a", "probe.async_echo")))).pid == traced(before).pid


def test_waiting_with_a_timeout_leaves_the_run_going(client):
    run = client.enqueue(flow(n("a", "probe.gate")), 1)
    for options in ({}, {"on_event": id}):
        with pytest.raises(TimeoutError, match=run.id):
            run.wait(0.05, **options)
    open_gate(run)
    assert run.wait(30).output == 1

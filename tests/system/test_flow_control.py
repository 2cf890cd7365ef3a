"""Limits and queues across real workers."""

from itertools import accumulate

from tests.support.graphs import chain, flow, n
from tests.support.probes import traces
from tests.support.waiting import traced, until


def test_limits_hold_across_workers_and_lanes(deployment):
    for _ in range(2):
        deployment.worker()
    limits = {"concurrency": {"limit": 3, "name": "api"}, "rateLimit": {"limit": 5, "per": "300ms", "name": "api"}}
    workflow = flow(n("a", "probe.echo", limits, delay_ms=40), n("b", "probe.async_echo", limits, delay_ms=40))
    runs = deployment.client.enqueue_many(workflow, range(10))
    starts = sorted(node.started_at for run in runs for node in run.wait(30).nodes.values())
    calls = sorted((each for run in runs for each in traces(run.id)), key=lambda each: each.at)
    assert max(accumulate(1 if each.phase == "start" else -1 for each in calls)) <= 3
    assert min((later - earlier).total_seconds() for earlier, later in zip(starts, starts[5:], strict=False)) >= 0.299


def test_a_named_queue_goes_to_the_workers_that_take_it(deployment):
    deployment.worker()
    run = deployment.client.enqueue(
        chain(n("a", "probe.echo"), n("b", "probe.heavy"), n("c", "probe.echo", {"queue": "gpu"}))
    )
    until(lambda: run.snapshot().waiting_for == ["a worker for the queue 'gpu'"])
    deployment.worker("--queues", "gpu,other")
    assert run.wait(30).status == "succeeded"
    assert traced(run, count=1).pid != traced(run, count=2).pid


def test_embedded_workers_take_every_queue(client):
    workflow = chain(n("a", "probe.heavy"), n("b", "probe.async_echo", {"queue": "new"}), settings={"queue": "newer"})
    assert client.enqueue(workflow, 1, delay="50ms").wait(30).output == 1

"""Slices, fairness, triggers, and graphs too large for one call."""

from datetime import UTC, datetime
from pathlib import Path

from edgewise.orchestrator.state import library
from edgewise.orchestrator.state.outcomes import Success
from tests.support.graphs import chain, flow, n, statuses


def adds(count, **settings):
    return [n(f"n{i}", "probe.add", settings) for i in range(count)]


def nodes_in_one_task(stepper, workflow):
    stepper.enqueue(workflow, 0)
    task = stepper.start()
    taken = [task.node_id]
    while stepper.finish(task, ride=True):
        taken.append(task.node_id)
    stepper.run_all()
    return taken


def test_a_task_takes_quick_nodes_of_its_own_timeout_and_lane_only(real_stepper):
    light = n("light", "set", {"timeoutMs": 5}, value=1)
    assert nodes_in_one_task(real_stepper, chain(*adds(2), light)) == ["n0", "n1", "light"]
    for _ in range(2):
        assert nodes_in_one_task(real_stepper, chain(*adds(1), n("x", "probe.add", {"timeoutMs": 999}))) == ["n0"]
        assert nodes_in_one_task(real_stepper, chain(*adds(1), n("x", "probe.async_echo"))) == ["n0"]


def test_a_node_that_was_slow_gets_its_own_task(real_stepper):
    real_stepper.enqueue(chain(*adds(2)), 0)
    task = real_stepper.start()
    assert not task.claim.hand_in(Success({0: b"1"}), was_quick=False, has_time_left=True)


def test_a_small_run_does_not_wait_for_a_huge_one(stepper):
    stepper.enqueue(flow(*adds(200)), 0)
    small = stepper.enqueue(flow(n("small", "probe.add")), 0)
    for _ in range(2):
        stepper.finish(stepper.start())
    assert small.snapshot().status == "succeeded"


def test_only_the_trigger_that_fired_is_active(stepper):
    cron, event = n("cron", "trigger.cron", expression="@daily"), n("event", "trigger.event", eventType="x")
    edges = "cron>m event>m"
    first = stepper.run(flow(cron, event, n("m", "merge"), edges=edges), 5)
    assert (statuses(first)["event"], first.output) == ("skipped", [5])
    manual = stepper.run(flow(cron, event, n("hand", "trigger.manual"), n("m", "merge"), edges=f"{edges} hand>m"))
    assert statuses(manual) == {"cron": "skipped", "event": "skipped", "hand": "succeeded", "m": "succeeded"}


def test_a_long_cascade_of_skips_goes_in_several_calls(real_stepper, monkeypatch):
    calls, call = [], real_stepper.connection.call
    monkeypatch.setattr(real_stepper.connection, "call", lambda name, *args: (calls.append(name), call(name, *args))[1])
    workflow = chain(n("c", "condition", condition=False), *adds(5000))
    workflow["edges"][0]["sourceHandle"] = "true"
    snapshot = real_stepper.run(workflow, 7)
    assert (snapshot.output, list(statuses(snapshot).values()).count("skipped")) == (7, 5000)
    assert calls.count("advance") > 5
    assert real_stepper.leftovers() == []


def test_nothing_starts_while_a_large_cancel_is_under_way_and_upkeep_completes_it(real_stepper):
    run = real_stepper.enqueue(flow(*adds(3000)), 0)
    left_over, _ = real_stepper.connection.call("cancel", run.id, 0)
    assert left_over
    assert not real_stepper.start()
    real_stepper.tick()
    assert run.snapshot().status == "canceled"
    assert "node.started" not in {event.type for event in run.events()}


def test_a_join_wider_than_luas_stack(real_stepper):
    nodes = [n(f"n{i}", "set", value=i) for i in range(8200)]
    edges = " ".join(f"n{i}>m" for i in range(8200))
    assert real_stepper.run(flow(*nodes, n("m", "merge"), edges=edges)).output == list(range(8200))


def test_a_large_value_reaches_inputs_and_expressions_and_no_node_can_change_it(stepper):
    large = {"rows": list(range(5000)), "small": [1]}
    spoil = n("spoil", "probe.python", code="ctx.input['rows'].clear()")
    snapshot = stepper.run(
        chain(n("a", "probe.echo"), spoil, n("b", "set", value=["{{a.rows.4999}}", "{{trigger.small}}"])), large
    )
    assert (snapshot.nodes["a"].output, snapshot.output) == (large, [4999, [1]])


def test_luas_calendar_matches_pythons(redis_server):
    clock = (Path(library.__file__).with_name("lua") / "clock.lua").read_text()
    script = f"""local Clock = {{}}; (function(...) {clock} end)(Clock)
        local all = {{}} for d = 0, 50000 do all[d + 1] = {{Clock.calendar_date(d)}} end return all"""
    expected = [list(datetime.fromtimestamp(day * 86400, UTC).timetuple()[:3]) for day in range(50001)]
    assert redis_server.client.eval(script, 0) == expected

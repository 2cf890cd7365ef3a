"""The rules of containers that the model does not cover: leaving edges, references, limits and snapshots."""

import pytest

from edgewise import validate
from tests.support.graphs import flow, n, statuses

START, JOIN = n("s", "set", value="start"), n("join", "merge")


def value(name):
    return n(name, "set", value=name)


def test_a_leaving_edge_is_inactive_if_its_arm_failed_or_lost(stepper):
    tried = flow(
        START, n("t", "try_catch"), value("a"), n("f", "fail"), value("c"), JOIN,
        edges="s>t t:try>a a>f a>join t:catch>c c>join",
    )  # fmt: skip
    assert stepper.run(tried).output == ["c"]
    run = stepper.enqueue(flow(n("r", "race"), value("a"), value("b"), JOIN, edges="r>a r>b a>join b>join"))
    stepper.finish(stepper.start())
    for task in [stepper.start(), stepper.start()]:  # Both arms end before the race looks.
        stepper.finish(task)
    stepper.run_all()
    assert run.snapshot().output == [run.snapshot().nodes["r"].output["winner"]]


@pytest.mark.parametrize(("items", "joined"), [([0, 1], ["start", 1]), ([1, 0], ["start"]), ([], ["start"])])
def test_an_edge_that_leaves_two_arms_follows_the_last_iteration(stepper, items, joined):
    nodes = (
        START,
        n("p", "parallel"),
        n("l", "loop", collection=items, concurrency=2),
        n("c", "condition", condition="item"),
    )
    assert stepper.run(flow(*nodes, JOIN, edges="s>join s>p p>l l:body>c c:true>join")).output == joined


def test_catch_and_finally_read_the_arms_before_them(stepper):
    nodes = (
        n("t", "try_catch"),
        value("a"),
        n("f", "fail"),
        n("never", "set", value={"x": 1}),
        n("c", "set", value=["{{a}}", "{{never.x}}"]),
    )
    workflow = flow(*nodes, n("z", "set", value="{{c}}"), edges="t:try>a a>f f>never t:catch>c t:finally>z")
    assert stepper.run(workflow).nodes["z"].output == ["a", None]


@pytest.mark.parametrize(
    ("reader", "edges", "code"),
    [
        (n("b", "set", value="{{a}}"), "p>a p>b", "not_upstream"),
        (n("b", "set", value="{{p}}"), "p>a a>b", "not_upstream"),
        (n("b", "set", value="{{item}}"), "p>a p:then>b", "unknown_reference"),
        (n("b", "step", code="return a.x"), "p>a p>b", "not_upstream"),
        (n("b", "set", value="{{ghost.x + 1}}"), "p>b", "unknown_reference"),
        (n("b", "race"), "p>b b>a p>a", "empty_arm"),
        (n("b", "try_catch"), "p>b b:catch>a", "empty_arm"),
        (n("b", "loop", loopType="times"), "p>b b:body>a", "invalid_params"),
        (n("b", "loop", collection="a"), "p>b b:body>a", "not_upstream"),
        (n("b", "branch", branches=[{"label": "x", "conditon": "1"}]), "p>b b:x>a", "invalid_params"),
        (n("b", "branch", branches=[{"label": "x", "condition": "1 +"}]), "p>b b:x>a", "invalid_code"),
        (n("b", "branch", branches=[{"label": "x"}]), "p>b b>a", "unknown_handle"),
        (n("b", "sub_workflow"), "p>b", "invalid_params"),
    ],
)
def test_rejected(reader, edges, code):
    assert [fault.code for fault in validate(flow(n("p", "parallel"), value("a"), reader, edges=edges))] == [code]


def test_containers_nest_to_their_limit(real_stepper):
    def nest(depth):
        nodes = [n(f"n{i}", "parallel") for i in range(depth)] + [n(f"n{depth}", "set", value="{{trigger}}")]
        return flow(*nodes, edges=" ".join(f"n{i}>n{i + 1}" for i in range(depth)))

    assert real_stepper.run(nest(32), 1).status == "succeeded"
    assert [fault.code for fault in validate(nest(33))] == ["too_deep"]


def test_a_container_is_retried_from_nothing_and_may_continue_on_error(stepper):
    loop = n("l", "loop", {"retries": 1, "continueOnError": True}, collection=[1, 2, 3])
    check = n("f", "step", code="if (item === 2) throw new Error('two')")
    run = stepper.enqueue(flow(loop, check, n("z", "set", value="{{l.error.nodeId}}"), edges="l:body>f l:then>z"))
    stepper.run_all()
    assert (run.snapshot().output, run.snapshot().nodes["l"].attempts, run.snapshot().nodes["f"].status) == (
        "f",
        2,
        "failed",
    )
    assert [e.iteration for e in run.events() if (e.type, e.node_id) == ("node.started", "f")] == [[0], [1], [0], [1]]
    assert stepper.leftovers() == []


def test_a_containers_timeout_covers_its_arms_and_runs_finally(stepper):
    nodes = n("t", "try_catch", {"timeoutMs": "1h"}), n("w", "wait_for_event", eventType="x"), value("c"), value("z")
    run = stepper.enqueue(flow(*nodes, edges="t:try>w t:catch>c t:finally>z"))
    stepper.run_all()
    stepper.make_due("timers")
    stepper.run_all()
    assert statuses(run.snapshot()) == {"t": "failed", "w": "canceled", "c": "canceled", "z": "succeeded"}
    assert (run.snapshot().error.type, stepper.leftovers()) == ("TimeoutError", [])


def test_finally_arms_run_innermost_first_unless_the_cancel_is_forced(stepper):
    nodes = n("o", "try_catch"), n("i", "try_catch"), n("w", "sleep", duration="1d"), value("inner"), value("outer")
    for force, expected in [(False, ["inner", "outer"]), (True, [])]:
        run = stepper.enqueue(flow(*nodes, edges="o:try>i i:try>w i:finally>inner o:finally>outer"))
        stepper.run_all()
        run.cancel(force)
        stepper.run_all()
        assert [event.node_id for event in run.events() if event.type == "node.finished"] == expected


def test_a_live_snapshot_shows_the_current_iteration(stepper):
    nodes = (
        n("l", "loop", collection=["a", "b"]),
        n("x", "set", value="{{item}}"),
        n("w", "wait_for_event", eventType="go"),
    )
    run = stepper.enqueue(flow(*nodes, edges="l:body>x x>w"))
    run.send_event("go")
    stepper.run_all()
    snapshot = run.snapshot()
    assert (snapshot.status, snapshot.nodes["x"].output, snapshot.nodes["w"].status) == ("waiting", "b", "waiting")


def test_many_items_in_wide_loops_keep_their_order(real_stepper):
    items = [{"n": i, "text": "\n" * (5000 if i % 500 == 0 else 3)} for i in range(1500)]
    workflow = flow(
        n("l", "loop", collection="trigger", concurrency=600), n("a", "set", value="{{item}}"), edges="l:body>a"
    )
    assert real_stepper.run(workflow, items).output == {"results": items}
    assert real_stepper.leftovers() == []


def test_each_iteration_has_its_own_idempotency_key(stepper):
    workflow = flow(n("l", "loop", loopType="times", count=3), n("k", "probe.key"), edges="l:body>k")
    assert len(set(stepper.run(workflow).output["results"])) == 3


@pytest.mark.parametrize(
    ("params", "output", "error"),
    [
        ({"collection": "[1, 2]", "collect": False}, {"results": []}, ""),
        ({"collection": "{{trigger}}"}, None, "is not a list"),
        ({"loopType": "times", "count": "{{trigger.n}}", "collection": "left over"}, {"results": [0, 1]}, ""),
        ({"loopType": "while", "condition": "k < 2", "indexVar": "k", "maxIterations": 2}, {"results": [0, 1]}, ""),
        ({"loopType": "while", "condition": "false"}, {"results": []}, ""),
    ],
)
def test_loop_params(fake_stepper, params, output, error):
    snapshot = fake_stepper.run(flow(n("l", "loop", **params), n("a", "probe.echo"), edges="l:body>a"), {"n": 2})
    assert snapshot.output == output
    assert error in (snapshot.error.message if snapshot.error else "")

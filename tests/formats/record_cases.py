"""Records runs that are stopped at awkward moments: python -m tests.formats.record_cases

Each case has a Redis and a database of its own. It also notes what the recording release showed for its runs, and what
that release went on to end them with. Run it on a release that is out, and never again for the same format.
"""

import json
import lzma
import random
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

from edgewise import Run
from edgewise.orchestrator.state.connection import FORMAT, Connection
from edgewise.orchestrator.store.tables import REVISION
from edgewise.orchestrator.views import ENDED
from tests.formats.record import READERS
from tests.support.deployment import RedisServer
from tests.support.graphs import chain, flow, n
from tests.support.programs import graph_of, random_program, with_limits
from tests.support.stepping import Stepper

WIDE = 450  # More nodes than two calls visit.


def large(name, size=9000):
    return {"name": name, "text": 'tab\t line\n "€😀" \x01\x02\x03 ' + "x" * size, "numbers": [10**30, 0.1, [], {}]}


def wait(name):
    return n(name, "wait_for_event", eventType="go")


def fails_once(name):
    return n(name, "probe.python", code="1 // (ctx.attempt - 1)")


# Driving -------------------------------------------------------------------------------------------------------------


def step(stepper):
    """Returns whether anything could move."""
    if stepper.redis("EXISTS", "edgewise:agenda"):
        stepper.connection.call("advance")
        return True
    if task := stepper.start():
        stepper.finish(task)
    return bool(task)


def step_until(stepper, is_there):
    while not is_there():
        assert step(stepper)


def end(stepper, run):
    for _ in range(1000):
        stepper.make_due("leases")
        stepper.run_all()
        snapshot = run.snapshot()
        if snapshot.status in ENDED:
            return
        children = [Run(stepper.engine, node.child_id) for node in snapshot.nodes.values() if node.child_id]
        for each in (run, *children):
            each.send_event("go", "go")
    raise AssertionError("the run does not end")


def ending_of(snapshot):
    nodes = {node_id: [node.status, node.output] for node_id, node in snapshot.nodes.items()}
    return [snapshot.status, snapshot.output, snapshot.error and snapshot.error.message, nodes]


def finish(stepper, run, **resume_options):
    """How the run ends, and how it ends after a resume if it needs one."""
    end(stepper, run)
    endings = [ending_of(run.snapshot())]
    if run.snapshot().status != "succeeded":
        run.resume(**resume_options)
        end(stepper, run)
        endings.append(ending_of(run.snapshot()))
    return endings


# Cases. Each returns its runs. ---------------------------------------------------------------------------------------


def settled(definition, stepper, value=None):
    run = stepper.enqueue(definition, value or large("input"))
    stepper.run_all()
    return [run]


def canceled(case, stepper, force=False):
    runs = case(stepper)
    runs[0].cancel(force=force)
    stepper.run_all()
    return runs


def archived(case, stepper):
    runs = case(stepper)
    stepper.archive()
    return runs


def events(stepper):
    """One in an inbox, and the others in the mail."""
    (run,) = settled(chain(wait("a"), wait("b"), wait("c"), wait("d")), stepper)
    for payload in (large("first"), large("second"), None, [10**30]):
        run.send_event("go", payload)
    return [run]


def loop(stepper, items, steps, concurrency=3):
    definition = flow(n("l", "loop", collection="trigger", concurrency=concurrency), n("a", "merge"), edges="l:body>a")
    run = stepper.enqueue(definition, items)
    for _ in range(steps):
        assert step(stepper)
    stepper.start()
    return [run]


def failed_loop(stepper):
    body = n("a", "step", code="if (i === 4 && ctx.attempt === 1) throw new Error('once'); return item")
    definition = flow(n("l", "loop", collection="trigger", concurrency=3), body, edges="l:body>a")
    return settled(definition, stepper, [large(number) for number in range(10)])


def guarded(stepper, body, has_catch=False):
    nodes, edges = [n("t", "try_catch"), body, wait("z")], "t:try>a t:finally>z"
    if has_catch:
        nodes, edges = [*nodes, n("c", "set", value=large("caught"))], edges + " t:catch>c"
    return settled(flow(*nodes, edges=edges), stepper)


def parallel(stepper, last):
    nodes = [n("p", "parallel"), n("a", "set", value=large("a")), n("b", "set", value=None), last]
    return settled(flow(*nodes, edges="p:1>a p:2>b p:3>c"), stepper)


def race(stepper, is_decided):
    """Once it is decided, the loser is in its `finally`."""
    nodes = [n("r", "race"), wait("a"), n("t", "try_catch"), n("s", "sleep", duration="8000h"), wait("z")]
    (run,) = settled(flow(*nodes, edges="r:1>a r:2>t t:try>s t:finally>z"), stepper)
    if is_decided:
        run.send_event("go", large("winner"))
        stepper.run_all()
    return [run]


def parent(stepper, first):
    stepper.engine.workflows.save(chain(first, n("b", "set", value=large("of the child")), name="child"))
    return settled(chain(n("c", "sub_workflow", workflowId="child"), n("z", "merge")), stepper)


def child_has_ended(stepper):
    (run,) = parent(stepper, wait("a"))
    child = Run(stepper.engine, run.snapshot().nodes["c"].child_id)
    child.send_event("go", 1)
    step_until(stepper, lambda: child.snapshot().status == "succeeded")
    stepper.archive()
    return [run, child]


def left_over(stepper, kind, force=False):
    connection = stepper.connection
    connection.durable_transitions = lambda name, calls: [connection.transition(name, *each) for each in calls]
    names = [f"n{number}" for number in range(WIDE)]
    many = [n(name, "set", value=1) for name in names]
    fan = flow(wait("a"), *many, edges=" ".join(f"a>{name}" for name in names))
    branch = n("b", "branch", branches=[{"label": "yes"}, {"label": "no"}])
    unentered = flow(branch, *many, edges=" ".join(f"b:no>{name}" for name in names))
    definition = {"enter": flow(*many), "pass_over": unentered}.get(kind, fan)
    run = stepper.enqueue(definition, 1)
    if kind == "settle":
        run.send_event("go", large("fanned out"))
    if kind in ("stop", "reset", "replay"):
        stepper.run_all()
        run.cancel(force=force)
    if kind in ("reset", "replay"):
        stepper.run_all()
        run.resume()
    step_until(stepper, lambda: f'"{kind}"'.encode() in b"".join(stepper.redis("LRANGE", "edgewise:agenda", 0, -1)))
    del connection.durable_transitions
    return [run]


def crowd(stepper):
    """Runs that share large values, and a step on the agenda."""
    runs = [run for _ in range(3) for run in guarded(stepper, n("a", "merge"))]
    return runs + failed_loop(stepper) + left_over(stepper, "settle")


def random_run(stepper, seed):
    chance = random.Random(seed)
    definition = graph_of(program_of(seed), settings={"maxConcurrency": chance.choice([None, None, 1, 2])})
    run = stepper.enqueue(with_limits(definition, chance) if seed % 2 else definition, "in")
    for _ in range(chance.randint(2, 30)):
        if chance.random() < 0.2:
            run.send_event("go", "go")
        if seed % 3 == 0 and chance.random() < 0.1:
            run.cancel()
        stepper.tick()
        step(stepper)
    if chance.random() < 0.5:
        stepper.start()
    if chance.random() < 0.5:
        stepper.archive()
    return [run]


def program_of(seed):
    chance = random.Random(seed)
    while len(graph_of(program := random_program(chance))["nodes"]) < 12:
        pass
    return program


def cases():
    values = chain(n("a", "set", value=large("a", 600_000)), n("b", "merge"), wait("c"), n("d", "set", value="{{a}}"))
    going = {
        "large values": partial(settled, values),
        "events": events,
        "loop in the middle of a page": partial(loop, items=[large(i, 300) for i in range(60)], steps=45),
        "loop of large items": partial(loop, items=[large(i, 4000 * i) for i in range(12)], steps=12),
        "loop with all items taken": partial(loop, items=[large(i) for i in range(3)], steps=2),
        "finally after success": partial(guarded, body=n("a", "set", value=large("tried"))),
        "finally after failure": partial(guarded, body=fails_once("a")),
        "finally after catch": partial(guarded, body=fails_once("a"), has_catch=True),
        "finally after cancel": partial(canceled, partial(guarded, body=wait("a"))),
        "parallel": partial(parallel, last=wait("c")),
        "race": partial(race, is_decided=False),
        "race that is decided": partial(race, is_decided=True),
        "child": partial(parent, first=wait("a")),
    }
    ended = {f"canceled {name}": partial(canceled, case, force=True) for name, case in going.items()}
    ended |= {
        "succeeded": partial(settled, chain(n("a", "merge"), n("b", "set", value=large("b")))),
        "failed with a traceback": partial(settled, chain(n("a", "merge"), fails_once("b"))),
        "failed loop": failed_loop,
        "failed parallel": partial(parallel, last=fails_once("c")),
        "failed child": partial(parent, first=fails_once("a")),
    }
    steps = ("enter", "settle", "stop", "pass_over", "reset", "replay")
    return {
        **going,
        **ended,
        **{f"archived {name}": partial(archived, case) for name, case in ended.items()},
        **{f"agenda {kind}": partial(left_over, kind=kind) for kind in steps},
        "agenda forced stop": partial(left_over, kind="stop", force=True),
        "child that has ended": child_has_ended,
        "crowd": crowd,
    }


# Recording -----------------------------------------------------------------------------------------------------------


def keys_of(stepper):
    keys = []
    for key in sorted(stepper.redis("KEYS", "*")):
        kind = stepper.redis("TYPE", key).decode()
        command, *arguments = READERS[kind]
        keys.append([key, kind, stepper.redis("TTL", key), stepper.redis(command, key, *arguments)])
    return keys


def record(server, case):
    server.client.flushall()
    server.client.function_flush()
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/edgewise.db"
        with closing(Stepper(Connection(server.url), f"sqlite:///{path}")) as stepper:
            stepper.engine.store.open()
            runs = case(stepper)
            with closing(sqlite3.connect(path)) as database:
                stored = {"redis": keys_of(stepper), "sql": list(database.iterdump())}
            stored["snapshots"] = {run.id: run.snapshot().model_dump(mode="json") for run in runs}
            return stored | {"endings": {run.id: finish(stepper, run) for run in runs}}


def main():
    with closing(RedisServer()) as server:
        fixture = {name: record(server, case) for name, case in cases().items()}
        for seed in range(48):
            fixture[f"random {seed}"] = record(server, partial(random_run, seed=seed)) | {"program": program_of(seed)}
    with lzma.open(Path(__file__).with_name(f"redis-{FORMAT}-sql-{REVISION}-cases.json.xz"), "xt") as file:
        json.dump(fixture, file, default=bytes.decode)


if __name__ == "__main__":
    main()

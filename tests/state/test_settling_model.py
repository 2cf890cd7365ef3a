"""Random graphs, run in random orders, against a model of the settling rules."""

import random
from collections import Counter

import pytest

from tests.support.graphs import flow, n


def random_workflow(chance):
    nodes, edges = [], []
    for number in range(chance.randint(1, 14)):
        name, settings = f"n{number}", {"continueOnError": chance.random() < 0.7, "retries": chance.randint(0, 1)}
        for _ in range(chance.choice([0, 1, 1, 1, 2, 2, 3]) if nodes else 0):
            source = chance.choice(nodes)
            handles = ["main"] if source["type"] == "merge" else ["a", "b", "c"]
            handles += ["main"] if source["settings"]["continueOnError"] else []
            edges.append(f"{source['id']}:{chance.choice(handles)}>{name}")
        emit = {handle: chance.choice([name, None, 0, False, "", [], {}]) for handle in "abc" if chance.random() < 0.7}
        route = n(name, "probe.route", settings, emit=emit, fail=chance.random() < 0.12)
        nodes.append(n(name, "merge", settings) if chance.random() < 0.4 else route)
    chance.shuffle(nodes)
    chance.shuffle(edges)
    return flow(*nodes, edges=" ".join(edges), settings={"maxConcurrency": chance.choice([None, None, 1, 2])})


def model(workflow, run_input):
    """Each node's status and output, in the order that decides the result. A fatal failure hides all after it."""
    emitted, outcomes = {}, {}
    while len(outcomes) < len(workflow["nodes"]):
        into = lambda node: [edge for edge in workflow["edges"] if edge["target"] == node["id"]]  # noqa: E731
        node = next(
            x for x in workflow["nodes"] if x["id"] not in outcomes and all(e["source"] in outcomes for e in into(x))
        )
        inputs = [
            emitted[e["source"]][e["sourceHandle"]] for e in into(node) if e["sourceHandle"] in emitted[e["source"]]
        ]
        if any(outcomes[edge["source"]][0] in ("fatal", "canceled") for edge in into(node)):
            status, values = "canceled", {}
        elif into(node) and not inputs:
            status, values = "skipped", {}
        elif node["params"].get("fail"):
            error = {"message": "routed to nowhere", "type": "RuntimeError", "nodeId": node["id"]}
            status, values = (
                ("failed", {"main": {"error": error}}) if node["settings"]["continueOnError"] else ("fatal", {})
            )
        else:
            status, values = "succeeded", node["params"].get("emit", {"main": inputs or [run_input]})
        emitted[node["id"]] = values
        outcomes[node["id"]] = status, next(iter(values.values())) if len(values) == 1 else None
    return outcomes


def check(workflow, run):
    snapshot, expected, events = run.wait(30), model(workflow, "in"), list(run.events())
    actual = {name: (node.status, node.output) for name, node in snapshot.nodes.items()}
    fatal = [name for name, (status, _) in expected.items() if status == "fatal"]
    if fatal:
        assert (snapshot.status, snapshot.output) == ("failed", None)
        assert snapshot.error.node_id in fatal
        # Which siblings the failure stops depends on timing.
        assert all(
            actual[name] in (expected[name], ("canceled", None)) for name in actual if name != snapshot.error.node_id
        )
    else:
        outputs = [output for status, output in expected.values() if status != "skipped"]
        assert repr(sorted(actual.items())) == repr(sorted(expected.items()))
        assert (snapshot.status, snapshot.output) == ("succeeded", outputs[-1])
    endings = Counter(
        e.node_id for e in events if e.type in ("node.finished", "node.failed", "node.skipped", "node.canceled")
    )
    assert endings == Counter(actual.keys())
    assert [event.seq for event in events] == list(range(1, len(events) + 1))


def run_at_random(stepper, seed):
    chance = random.Random(seed)
    workflow = random_workflow(chance)
    run = stepper.enqueue(workflow, "in")

    def check_limit(running):
        limit = workflow["settings"]["maxConcurrency"]
        assert not limit or sum(task.claim.is_held() for task in running) <= limit

    stepper.run_all(chance, check_limit)
    check(workflow, run)


@pytest.mark.parametrize("first_seed", range(0, 600, 100))
def test_any_order_of_steps_gives_what_the_model_gives(real_stepper, first_seed):
    for seed in range(first_seed, first_seed + 100):
        run_at_random(real_stepper, seed)
    assert real_stepper.leftovers() == []


def test_fakeredis_agrees(fake_stepper):
    for seed in range(20):
        run_at_random(fake_stepper, seed)


def test_real_workers_agree(either_client):
    workflows = [random_workflow(random.Random(seed)) for seed in range(1000, 1150)]
    for workflow, run in [(workflow, either_client.enqueue(workflow, "in")) for workflow in workflows]:
        check(workflow, run)

"""Random programs of nested containers, their graphs, and a model of what each may end with.

A program is a list of blocks. The model gives a set of endings, since races and failures make timing count.
"""

import json
from collections import Counter
from itertools import combinations, count, product

from tests.support.graphs import flow, n
from tests.support.probes import result_of_work

LEAVES = ["work"] * 6 + ["fail", "tolerated", "break", "sleep", "wait"]
CONTAINERS = ["branch", "parallel", "race", "try_catch", "try_catch", "loop"]


def random_program(chance, depth=3, names=None, leaves=LEAVES):
    names = names or map("n{}".format, count())
    blocks = []
    for _ in range(chance.randint(1, 2)):
        kind = chance.choice(CONTAINERS if chance.random() < depth * 0.27 else leaves)
        block = {"id": next(names), "kind": kind, "arms": {}}
        labels = {
            "branch": ["yes", "no"],
            "parallel": ["p1", "p2"],
            "race": ["p1", "p2"],
            "try_catch": ["try", *chance.choice([["catch"], ["finally"], ["catch", "finally"]])],
            "loop": ["body"],
        }.get(kind, [])
        for label in labels:
            witness = [{"id": next(names), "kind": "work", "arms": {}}] if label == "finally" else []
            block["arms"][label] = witness + random_program(chance, depth - 1, names, leaves)
        blocks.append(
            block | {"taken": chance.random() < 0.5, "count": chance.randint(0, 2), "width": chance.randint(1, 2)}
        )
    return blocks


def walk(program):
    for block in program:
        yield block
        for arm in block["arms"].values():
            yield from walk(arm)


def with_large_values(program, chance, sizes):
    """Its work gives text of these sizes, and its loops take their input as the first item."""
    for block in walk(program):
        if block["kind"] == "work":
            block["size"] = chance.choice(sizes)
        elif block["kind"] == "loop":
            block["takes_input"] = True
    return program


def _items_of(loop, value):
    first = value if loop.get("takes_input") else 10
    return [first, 20][: loop["count"]]


def with_limits(definition, chance):
    """Concurrency and rate limits on some leaves, some containers and the run. They change only timing."""
    keys = ["", "{{trigger}}"]
    shared_key = chance.choice(keys)  # Two keys would be two limits, which may not be nested in both orders.

    def limits():
        name = chance.choice(["shared", "shared", None])
        key = shared_key if name else chance.choice(keys)
        both = {"concurrency": {"limit": chance.randint(1, 3), "key": key, "name": name}}
        both["rateLimit"] = {"limit": chance.randint(5, 20), "per": 2, "key": key, "name": name}
        return {setting: limit for setting, limit in both.items() if chance.random() < 0.3}

    for node in definition["nodes"]:
        node["settings"] = {**node.get("settings", {}), **limits()}
    return {**definition, "settings": {**definition.get("settings", {}), **limits()}}


def graph_of(program, **top):
    nodes, edges = [], []
    for sequence in [program, *(arm for block in walk(program) for arm in block["arms"].values())]:
        for position, block in enumerate(sequence):
            nodes.append(_node_of(block))
            edges += [f"{block['id']}:{label}>{arm[0]['id']}" for label, arm in block["arms"].items()]
            for following in sequence[position + 1 : position + 2]:
                edges.append(f"{block['id']}:{'then' if block['arms'] else 'main'}>{following['id']}")
    return flow(*nodes, edges=" ".join(edges), **top)


def _node_of(block):
    name, kind = block["id"], block["kind"]
    match kind:
        case "work" if block.get("size"):
            return n(name, "probe.digest", size=block["size"])
        case "work":
            return n(name, "probe.digest")
        case "fail" | "tolerated":
            return n(
                name, "fail", {"continueOnError": kind == "tolerated", "retries": int(block["taken"])}, message="no"
            )
        case "sleep":
            return n(name, "sleep", duration=2)
        case "wait":
            return n(name, "wait_for_event", eventType="go", timeout="1h")
        case "branch":
            return n(name, kind, branches=[{"label": "yes", "condition": block["taken"]}, {"label": "no"}])
        case "loop":
            return n(name, kind, collection=_items_of(block, "{{$input}}"), concurrency=block["width"])
    return n(name, kind)


def endings(program, value):
    """Pairs of "ok", "halted" or "failed", and the result or the error."""
    found = [("ok", value)]
    for block in program:
        steps = [_endings_of(block, each) if how == "ok" else [(how, each)] for how, each in found]
        found = list({json.dumps(ending): ending for step in steps for ending in step}.values())
    return found


def _endings_of(block, value):
    arms, error = block["arms"], {"message": "no", "type": "NodeFailed", "nodeId": block["id"]}
    match block["kind"]:
        case "work":
            return [("ok", result_of_work(block["id"], value, block.get("size")))]
        case "fail":
            return [("failed", error)]
        case "tolerated":
            return [("ok", {"error": error})]
        case "break":
            return [("halted", value)]
        case "sleep":
            return [("ok", value)]
        case "wait":
            return [("ok", {"payload": "go"})]
        case "branch":
            return endings(arms["yes" if block["taken"] else "no"], value)
        case "race":
            return [
                (how, each if how == "failed" else {"winner": arm[0]["id"], "result": each})
                for arm in arms.values()
                for how, each in endings(arm, value)
            ]
        case "parallel":
            together = _together([endings(arm, value) for arm in arms.values()], at_once=True)
            return [
                (how, each if how == "failed" else {"results": [each.get(0), each.get(1)]}) for how, each in together
            ]
        case "loop":
            together = _together([endings(arms["body"], item) for item in _items_of(block, value)], block["width"] > 1)
            return [
                (how, each)
                if how == "failed"
                else ("ok", {"results": [each.get(i) for i in range(max(each, default=-1) + 1)]})
                for how, each in together
            ]
    tried = [(how, each, None) for how, each in endings(arms["try"], value) if how != "failed" or "catch" not in arms]
    for how, caught in endings(arms["try"], value):
        if how == "failed" and "catch" in arms:
            tried += [(how, each, caught) for how, each in endings(arms["catch"], {"error": caught})]
    return [
        ("failed", last if cleanup == "failed" else each)
        if "failed" in (how, cleanup)
        else ("halted" if "halted" in (how, cleanup) else "ok", {"result": each, "error": caught})
        for (how, each, caught), (cleanup, last) in product(tried, endings(arms.get("finally", []), value))
    ]


def _together(arms, at_once):
    """The first arm to fail or halt decides, after any of the others may have succeeded."""
    for chosen in product(*arms):
        good = [slot for slot, (how, _) in enumerate(chosen) if how == "ok"]
        bad = [slot for slot in range(len(chosen)) if slot not in good]
        if not bad:
            yield "ok", {slot: chosen[slot][1] for slot in good}
        for slot in bad if at_once else bad[:1]:
            subsets = [each for size in range(len(good) + 1) for each in combinations(good, size)]
            for done in subsets if at_once else [range(slot)]:
                how, value = chosen[slot]
                yield how, value if how == "failed" else {each: chosen[each][1] for each in sorted([*done, slot])}


def check_ending(program, value, snapshot):
    error = snapshot.error and snapshot.error.model_dump(by_alias=True)
    actual = ("failed", error) if snapshot.status == "failed" else (snapshot.status, snapshot.output)
    assert actual in [(how if how == "failed" else "succeeded", each) for how, each in endings(program, value)], actual


FINAL_EVENTS = ("node.finished", "node.failed", "node.skipped", "node.canceled")


def check_run(program, run, was_canceled=False, was_forced=False, timeout=30, value="in"):
    snapshot, events = run.wait(timeout), list(run.events())
    if not (was_canceled and snapshot.status == "canceled"):
        check_ending(program, value, snapshot)
    assert {node.status for node in snapshot.nodes.values()} <= {"succeeded", "failed", "skipped", "canceled"}
    assert [event.seq for event in events] == list(range(1, len(events) + 1)), "a gap in seq"
    assert set(Counter((e.node_id, str(e.iteration)) for e in events if e.type in FINAL_EVENTS).values()) == {1}, (
        "a node ended twice"
    )

    def iterations(kind, node_id):
        return sorted(str(event.iteration) for event in events if (event.type, event.node_id) == (kind, node_id))

    for block in walk(program):
        if "finally" in block["arms"] and not was_forced:
            assert iterations("node.finished", block["arms"]["finally"][0]["id"]) == iterations(
                "node.waiting", block["id"]
            )

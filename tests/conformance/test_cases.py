"""The behaviour of workflows as data: each case in cases/ has a definition and what it must lead to.

`actions` cancel, send an event or save a definition when an event is seen. In `expect`, "..." matches any value, and as
a key allows more keys. `withinMs` is loose: it tells stopping a node from waiting it out.
"""

import json
import os
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path

import pytest

from edgewise import InvalidWorkflow
from tests.conftest import SECRET
from tests.support.probes import traces

CASES = [case for file in sorted(Path(__file__).parent.glob("cases/*.json")) for case in json.loads(file.read_bytes())]


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=[case["name"] for case in cases])


def blur(actual, pattern):
    """`actual` with the parts that `pattern` leaves open replaced, as text in which true is not 1."""

    def fill(value, wanted):
        if isinstance(value, dict) and isinstance(wanted, dict):
            kept = {
                key: fill(item, wanted.get(key)) for key, item in value.items() if key in wanted or "..." not in wanted
            }
            return kept | ({"...": wanted["..."]} if "..." in wanted else {})
        if isinstance(value, list) and isinstance(wanted, list) and len(value) == len(wanted):
            return list(map(fill, value, wanted))
        return wanted if wanted == "..." else value

    return json.dumps(fill(actual, pattern), sort_keys=True)


@each([case for case in CASES if "invalid" in case["expect"]])
def test_rejected(client, case):
    with pytest.raises(InvalidWorkflow) as caught:
        client.enqueue(case["definition"])
    messages = " ".join(fault.message for fault in caught.value.errors).lower()
    assert [word for word in case["expect"]["invalid"] if word.lower() not in messages] == []


def follow(client, run, actions):
    events = []
    for event in run.events(timeout=60):
        events.append(event)
        while actions and actions[0]["on"] == [event.type, event.node_id]:
            action = actions.pop(0)
            time.sleep(action.get("afterMs", 0) / 1000)
            if "send" in action:
                run.send_event(*action["send"])
            elif "save" in action:
                client.save(action["save"])
            else:
                run.cancel()
    assert not actions
    return events


@each([case for case in CASES if "invalid" not in case["expect"]])
def test_runs(either_client, service, case):
    case = json.loads(json.dumps(case).replace("@PORT@", str(service.server_port)))
    expect, earlier = {"status": "succeeded", **case["expect"]}, set(os.listdir(os.environ["PROBE_DIR"]))
    for definition in case.get("save", []):
        either_client.save(definition)
    began = time.monotonic()
    run = either_client.enqueue(case["definition"], case.get("input"))
    events = follow(either_client, run, case.get("actions", []))
    took_ms = (time.monotonic() - began) * 1000
    time.sleep(expect.pop("thenWaitMs", 0) / 1000)  # Work that was not stopped would show by now.

    snapshot = run.wait(5).model_dump(mode="json", by_alias=True)
    calls = [call for name in set(os.listdir(os.environ["PROBE_DIR"])) - earlier for call in traces(name)]
    changes = [1 if call.phase == "start" else -1 for call in sorted(calls, key=lambda call: call.at)]
    by_name = {
        "statuses": {name: node["status"] for name, node in snapshot["nodes"].items()},
        "outputs": {name: node["output"] for name, node in snapshot["nodes"].items()},
        "attempts": {name: node["attempts"] for name, node in snapshot["nodes"].items()},
        "starts": Counter(call.mark for call in calls if call.phase == "start"),
        "ends": Counter(call.mark for call in calls if call.phase == "end"),
        "events": Counter(event.type for event in events),
    }
    assert expect.pop("atLeastMs", 0) <= took_ms <= expect.pop("withinMs", 60_000)
    assert expect.pop("errorHas", "") in (snapshot["error"] or {}).get("message", "")
    if expect.pop("hidesSecret", False):
        assert SECRET not in repr([snapshot, events])
    for key, wanted in expect.items():
        if key in by_name:
            actual = {name: by_name[key][name] for name in wanted}
        else:
            actual = max(accumulate(changes)) if key == "atOnce" else snapshot[key]
        assert blur(actual, wanted) == json.dumps(wanted, sort_keys=True), (key, snapshot["error"])
    assert (events[0].type, events[-1].type) == ("execution.started", "execution.finished")
    assert [event.seq for event in events] == list(range(1, len(events) + 1))
    assert set(by_name["statuses"].values()) <= {"succeeded", "failed", "skipped", "canceled"}

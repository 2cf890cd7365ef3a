import json
from pathlib import Path

import pytest

from tests.support.deployment import edgewise
from tests.support.graphs import chain, flow, n
from tests.support.waiting import until

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("arguments", "output"),
    [
        (["checkout.json"], {"paid": True, "reservation": "R-1"}),
        (
            ["checkout.json", "--input", '{"order": 7, "card": "expired"}'],
            {"paid": False, "released": "R-7", "why": "card declined (line 2)"},
        ),
        (["approval.json", "--event", 'decision={"approved": true, "by": "ops"}'], "approved by ops"),
        (["approval.json", "--input", '{"patience": "100ms"}'], "escalated"),
        (["import.json", "import-batch.json"], {"imported": 980, "rejected": 20}),
    ],
)
def test_example(arguments, output):
    result = edgewise("run", *arguments, "--json", cwd=EXAMPLES)
    assert (result.returncode, json.loads(result.stdout)["output"]) == (0, output)


def test_a_file_may_call_itself_and_run_finishes_the_children_it_did_not_wait_for(tmp_path):
    again = n("again", "sub_workflow", workflowId="down", input="input - 1", waitForCompletion=False)
    say = n("say", "probe.python", code="time.sleep(0.2) or print('at', ctx.input) or ctx.input")
    (tmp_path / "down.json").write_text(json.dumps(chain(say, n("stop", "break", condition="input === 0"), again)))
    result = edgewise("run", tmp_path / "down.json", "--input", "2", "--nodes", "tests.support.probes")
    assert (result.returncode, result.stderr) == (0, "at 2\nat 1\nat 0\n")


def test_waits_survive_a_restart_of_everything(deployment):
    worker = deployment.worker()
    client = deployment.client
    client.save(flow(n("w", "wait_for_event", eventType="inner"), name="child"))
    nodes = (
        n("nap", "sleep", duration="2s"),
        n("w", "wait_for_event", eventType="go"),
        n("c", "sub_workflow", workflowId="child"),
    )
    run = client.enqueue(flow(n("p", "parallel"), *nodes, edges="p>nap p>w p>c"), "in")
    until(lambda: [each.status for each in client.list()] == ["waiting", "waiting"])
    worker.kill()
    deployment.redis.kill()
    deployment.redis.start()
    run.send_event("go", 1)
    client.run(client.list(workflow="child")[0].id).send_event("inner", 2)
    deployment.worker()
    assert run.wait(30).output == {"results": ["in", {"payload": 1}, {"payload": 2}]}


def test_waits_and_containers_go_on_while_every_process_is_busy(deployment):
    deployment.worker()
    arms = [n(f"busy{i}", "probe.gate") for i in range(3)]
    workflow = flow(n("r", "race"), *arms, n("nap", "sleep", duration=300), edges="r>busy0 r>busy1 r>busy2 r>nap")
    assert deployment.client.enqueue(workflow).wait(30).output["winner"] == "nap"


@pytest.mark.parametrize(
    "endless",
    [
        n("a", "step", {"timeoutMs": 300}, code="const a = Array(1e6).fill(1); for (;;) a.join()"),
        n("a", "step", {"timeoutMs": 300}, code="while True: pass", language="python"),
        n("a", "set", {"timeoutMs": 300}, value="{{(() => { for (;;); })()}}"),
        n("a", "branch", {"timeoutMs": 300}, branches=[{"label": "x", "condition": "/(a*)*b/.test('a'.repeat(99))"}]),
    ],
    ids=["slow built-in", "Python", "hole", "condition"],
)
def test_endless_code_is_stopped(client, endless):
    assert client.enqueue(flow(endless)).wait(8).error.type == "TimeoutError"

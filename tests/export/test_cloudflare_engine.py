"""What is particular to Cloudflare's engine, on miniflare. Pausing and resuming an instance replays it."""

import pytest

from tests.export.providers import run as run_command
from tests.support.graphs import chain, flow, n
from tests.support.service import serving
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(600)  # The first may have to install the packages.


def code(id, text, **settings):
    return n(id, "step", settings, code=text)


def wait(id, **params):
    return n(id, "wait_for_event", eventType=id, **params)


def gated(*nodes, edges, output):
    """After the node `it`, the run waits for the event "gate", and then gives `output`."""
    ending = code("mark", "return 'at the gate'"), wait("gate"), code("end", f"return {output}")
    return flow(*nodes, *ending, edges=f"{edges} mark>gate gate>end")


DEFINITIONS = {
    "race": gated(
        n("it", "race"),
        code("a", "return 1"),
        code("b", "return 2"),
        code("c", "return 3"),
        wait("late"),
        code("email", "return 'sent'"),
        edges="it>a a>b b>c it>late late>email it:then>mark",
        output="it",
    ),
    "break": gated(
        n("it", "loop", loopType="times", count=3, concurrency=3),
        n(
            "pick",
            "switch",
            value="{{ input }}",
            cases=[{"equals": 0, "handle": "long"}, {"equals": 1, "handle": "stop"}],
        ),
        code("a", "return 1"),
        code("b", "return 2"),
        code("c", "return 'first is done'"),
        wait("enough"),
        n("stop", "break"),
        wait("never"),
        edges="it:body>pick pick:long>a a>b b>c pick:stop>enough enough>stop pick:default>never it:then>mark",
        output="it.results",
    ),
    "cleanup": gated(
        n("it", "race"),
        n("guard", "try_catch"),
        code("quick", "return 1"),
        code("clean", "return 'cleaning'"),
        wait("cleaned"),
        wait("go"),
        code("a", "return 1"),
        code("b", "return 2"),
        code("c", "return 3"),
        code("d", "return 'won'"),
        edges="it>guard guard:try>quick guard:finally>clean clean>cleaned it>go go>a a>b b>c c>d it:then>mark",
        output="it.winner",
    ),
    "final-failure": gated(
        code("it", "await fetch(input); throw new NonRetryableError('no')", retries=3, continueOnError=True),
        edges="it>mark",
        output="it.error",
    ),
    "paused": flow(
        n("it", "try_catch"),
        code("mark", "return 'at the gate'"),
        wait("gate"),
        wait("other"),
        code("clean", "await fetch(trigger)"),
        edges="it:try>mark mark>gate it:try>other it:finally>clean",
    ),
    "second-wait": flow(
        n("it", "race"),
        n("first", "wait_for_event", eventType="order.approved"),
        n("nap", "sleep", duration="10ms"),
        code("mark", "return 'at the gate'"),
        n("second", "wait_for_event", eventType="order.approved"),
        edges="it>first it>nap it:then>mark mark>second",
    ),
    "retry-after": chain(n("it", "http.request", {"retries": 3}, url="{{ input }}")),
    "large": chain(code("it", "return 'x'.repeat(2 ** 20)")),
    "endless": chain(code("report", "await fetch(`${input}/${ctx.runId}`)"), wait("never")),
    "parent": flow(
        n("it", "race"),
        n("child", "sub_workflow", workflowName="endless"),
        wait("enough"),
        edges="it>child it>enough",
    ),
}


@pytest.fixture(scope="module")
def cloudflare(start_provider):
    with start_provider("cloudflare", [{**each, "name": name} for name, each in DEFINITIONS.items()]) as provider:
        yield provider


@pytest.fixture
def service():
    with serving() as service:
        yield service


class Run:
    def __init__(self, provider, name, input=None):
        self.provider, self.name, self.id = provider, name, provider.start(name, input)

    def send(self, type, payload=None):
        self.provider.signal(self.name, self.id, type, payload)

    def outputs(self):
        results = self.provider.post(self.name, f"/_status/{self.id}")["steps"]
        return [each.get("output") for each in results if isinstance(each, dict)]

    def reach(self, output):
        until(lambda: output in self.outputs())

    def replay(self):
        self.reach("at the gate")
        self.provider.post(self.name, f"/_replay/{self.id}")

    def outcome(self):
        return self.provider.outcome(self.name, self.id)

    def replayed_output(self):
        self.replay()
        self.send("gate")
        return self.outcome()["output"]


def test_a_loser_whose_event_has_since_come_does_not_win_in_a_replay(cloudflare):
    run = Run(cloudflare, "race")
    run.reach("at the gate")
    run.send("late")
    assert run.replayed_output() == {"winner": "a", "result": 3}
    assert "sent" not in run.outputs()


def test_an_iteration_that_ended_before_a_break_does_so_in_a_replay(cloudflare):
    run = Run(cloudflare, "break")
    run.reach("first is done")
    run.send("enough")
    assert run.replayed_output()[0] == "first is done"


def test_a_loser_that_was_in_its_finally_arm_does_not_win_in_a_replay(cloudflare):
    run = Run(cloudflare, "cleanup")
    run.reach("cleaning")
    run.send("go")
    run.reach("won")
    run.send("cleaned")
    assert run.replayed_output() == "go"


def test_a_final_failure_is_neither_retried_nor_repeated_in_a_replay(cloudflare, service):
    error = Run(cloudflare, "final-failure", service.url).replayed_output()
    assert error == {"message": "no", "type": "NonRetryableError", "nodeId": "it"}
    assert len(service.requests) == 1


def test_a_pause_stops_no_node_and_runs_no_finally_arm(cloudflare, service):
    run = Run(cloudflare, "paused", service.url)
    run.replay()
    run.send("other")
    assert not service.requests
    run.send("gate")
    assert run.outcome()["status"] == "succeeded"
    assert len(service.requests) == 1


def test_a_wait_that_was_given_up_leaves_the_event_to_the_next(cloudflare):
    run = Run(cloudflare, "second-wait")
    run.reach("at the gate")
    run.send("order.approved", [1])
    assert run.outcome()["output"] == {"payload": [1]}


def test_a_retry_waits_for_retry_after(cloudflare, service):
    assert Run(cloudflare, "retry-after", f"{service.url}/flaky/1/x?after=1").outcome()["status"] == "succeeded"
    first, second = service.requests
    assert second["at"] - first["at"] >= 0.99


def test_an_output_that_cannot_be_stored_fails_its_node(cloudflare):
    error = Run(cloudflare, "large").outcome()["error"]
    assert (error["type"], error["nodeId"]) == ("OutputTooLarge", "it")


def test_a_child_that_loses_a_race_is_terminated(cloudflare, service):
    parent = Run(cloudflare, "parent", service.url)
    [request] = until(lambda: service.requests)
    parent.send("enough")
    assert parent.outcome()["output"]["winner"] == "enough"
    assert cloudflare.outcome("endless", request["target"][1:])["status"] == "canceled"


def test_wrangler_builds_an_export(cloudflare, monkeypatch, tmp_path):
    monkeypatch.setenv("WRANGLER_SEND_METRICS", "false")
    monkeypatch.setenv("WRANGLER_HIDE_BANNER", "true")  # The banner asks the registry for a newer release.
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    wrangler = cloudflare.root / "node_modules/wrangler/bin/wrangler.js"
    report = run_command("node", wrangler, "deploy", "--dry-run", folder=cloudflare.root / "parent")
    assert "env.CHILD_ENDLESS" in report

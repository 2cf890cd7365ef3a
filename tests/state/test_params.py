"""Plain settings, and params with many expressions."""

import tracemalloc

import pytest

from edgewise.nodes.expressions import filling
from edgewise.nodes.sandbox.javascript.code import JavaScriptCode
from tests.support import secrets as support
from tests.support.graphs import chain, flow, n

use = support.use
ROWS = [{"id": number, "name": "x" * 80} for number in range(1000)]


def test_a_plain_setting_is_read_and_not_masked_and_a_secret_wins(fake_stepper, monkeypatch, use):
    monkeypatch.setenv("EDGEWISE_VAR_REGION", "eu-central-1")
    monkeypatch.setenv("EDGEWISE_VAR_BOTH", "the plain one")
    use(BOTH="the secret one")
    run = fake_stepper.run(flow(n("a", "fail", message="{{env.REGION}} {{env.REGION + '!'}} {{env.BOTH}}")))
    assert run.error.message == "eu-central-1 eu-central-1! ***"


@pytest.mark.parametrize("value", ["x" * 100_000, ROWS], ids=["text", "rows"])
@pytest.mark.parametrize(
    "node",
    [
        n("a", "set", value="{{trigger}}" * 3000),
        n("a", "set", value={f"k{number}": "{{trigger}}" for number in range(3000)}),
        n("a", "probe.echo", value=["{{trigger}}"] * 1500, mark="{{trigger}}" * 1500),
        n("a", "http.request", url="http://127.0.0.1/", body="[" + "{{trigger}}," * 3000 + "1]"),
        n("a", "resend_send_email", to="a@example.com", subject="s", html="{{trigger}}" * 3000),
    ],
    ids=["string", "members", "two params", "body", "html"],
)
def test_params_that_are_too_large_are_refused_before_they_are_built(fake_stepper, node, value):
    run = fake_stepper.enqueue(flow({**node, "settings": {"retries": 2}}), value)
    tracemalloc.start()
    try:
        fake_stepper.run_all()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    failed = run.snapshot().nodes["a"]
    assert (failed.error.type, failed.attempts) == ("InvalidParams", 1)
    assert "larger than 268,435,456 bytes" in failed.error.message
    assert "{{trigger}}" in failed.error.message
    assert peak < 30e6


def test_what_code_gives_counts_too(fake_stepper, monkeypatch):
    monkeypatch.setattr(filling, "MAX_VALUE_BYTES", 250_000)
    run = fake_stepper.run(flow(n("a", "set", value=["{{trigger.slice(1)}}"] * 5)), ROWS)
    assert "3 expressions give" in run.error.message


def test_a_url_that_is_too_long_is_refused(fake_stepper):
    run = fake_stepper.run(flow(n("a", "http.request", url="http://127.0.0.1/" + "{{trigger}}" * 100)), "x" * 1000)
    assert (run.error.type, run.error.message) == ("InvalidParams", "its URL would be longer than 65,536 characters")


def test_large_params_arrive_whole(fake_stepper):
    value = ["{{trigger}}"] * 12 + ["{{trigger.slice(0)}}", "{{trigger}}"]
    assert fake_stepper.run(flow(n("a", "set", value=value)), ROWS).output == [ROWS] * 14


@pytest.mark.parametrize(
    ("code", "expected", "is_whole"),
    [
        ("return trigger[7].id + trigger.length", 1007, False),
        ("return [trigger?.[1000]?.id ?? 'none', {{trigger.2.id}}]", ["none", 2], False),
        ("return trigger[7].id + trigger.at(-1).id", 1006, True),
        ("trigger[2000] = 1; return trigger.length", 2001, True),
    ],
)
def test_javascript_is_handed_only_the_items_that_it_reads(fake_stepper, monkeypatch, code, expected, is_whole):
    handed, run = [], JavaScriptCode.run
    monkeypatch.setattr(
        JavaScriptCode, "run", lambda self, given, *more: handed.append(given) or run(self, given, *more)
    )
    assert fake_stepper.run(chain(n("a", "step", code=code)), ROWS).output == expected
    assert (handed[0]["trigger"] == ROWS) is is_whole


def test_python_keeps_its_lists(fake_stepper):
    assert fake_stepper.run(flow(n("a", "step", language="python", code="return trigger[1]")), [4, 5]).output == 5

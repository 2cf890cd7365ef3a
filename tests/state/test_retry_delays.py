"""How long a node waits between its attempts."""

import pytest

from edgewise import Workflow, validate
from tests.support.graphs import flow, n

HOUR = 3_600_000


def failing(**settings):
    return flow(n("f", "probe.flaky", {"retries": 4, **settings}, fail_times=9))


def delays_of(stepper, definition):
    """Under a limit every wait is a timer, which a test can bring to its end."""
    run = stepper.enqueue({**definition, "settings": {"maxConcurrency": 1}})
    for _ in range(5):
        stepper.run_all()
        stepper.make_due("timers")
    return [event.delay_ms for event in run.events() if event.type == "node.retrying"]


@pytest.mark.parametrize(
    ("settings", "delays"),
    [
        ({}, [0] * 4),
        ({"backoff": "linear"}, [1000, 2000, 3000, 4000]),
        ({"backoff": "exponential", "jitter": False}, [1000, 2000, 4000, 8000]),
        ({"backoff": "exponential", "retryDelayMs": 0}, [0] * 4),
        ({"backoff": "exponential", "maxDelay": "3s"}, [1000, 2000, 3000, 3000]),
        ({"backoff": "exponential", "maxDelayMs": 0}, [0] * 4),
    ],
)
def test_a_growing_backoff_starts_at_a_second_and_stops_at_its_cap(stepper, settings, delays):
    assert delays_of(stepper, failing(**settings)) == delays


@pytest.mark.parametrize(("params", "delays"), [({}, [1000, 2000]), ({"retryDelay": 0}, [0, 0])])
def test_the_params_of_a_step_have_the_same_default(fake_stepper, params, delays):
    step = n("s", "step", code="throw new Error('no')", retryLimit=2, backoff="linear", **params)
    assert delays_of(fake_stepper, flow(step)) == delays


@pytest.mark.parametrize(("jitter", "least"), [(True, 0), (0.25, 0.75 * HOUR)])
def test_jitter_spreads_waits_below_the_cap(stepper, jitter, least):
    definition = failing(retryDelayMs="2h", maxDelay="1h", jitter=jitter)
    delays = [delay for _ in range(10) for delay in delays_of(stepper, definition)]
    assert least <= min(delays) < (least + HOUR) / 2 < max(delays) <= HOUR
    assert len(set(delays)) > 30


def test_retry_after_wins_over_the_cap_and_jitter(fake_stepper, service):
    settings = {"retries": 1, "maxDelay": 10, "jitter": True}
    request = n("r", "http.request", settings, url=f"{service.url}/flaky/1/x?after=60")
    assert delays_of(fake_stepper, flow(request)) == [60_000]


@pytest.mark.parametrize("jitter", [-0.1, 1.5, "full", [1]])
def test_a_jitter_that_is_no_fraction_is_refused(jitter):
    (fault,) = validate(failing(jitter=jitter))
    assert (fault.path.endswith("settings.jitter"), "a fraction from 0 to 1" in fault.message) == (True, True)


def test_the_builder_writes_them_to_ir_and_adds_no_delay():
    workflow = Workflow("w")
    workflow.log("a", "hi").settings(retries=2, backoff="linear", max_delay="1m", jitter=0.5)
    retries = workflow.to_ir()["nodes"][0]["config"]["retries"]
    assert retries == {"limit": 2, "backoff": "linear", "maxDelay": "1m", "jitter": 0.5}

"""Data that any release has stored must open whole."""

import json
from pathlib import Path

import pytest

from edgewise import ConfigurationError, Run
from edgewise.orchestrator.state.layout import FORMAT
from edgewise.orchestrator.store.tables import REVISION
from tests.formats.loading import load_redis, load_sqlite
from tests.support.graphs import flow, n

FIXTURES = sorted(Path(__file__).parent.glob("*.json"))


def test_the_current_formats_have_a_fixture():
    assert f"redis-{FORMAT}-sql-{REVISION}" in [path.stem for path in FIXTURES]


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_every_run_in_it_can_be_read_and_finished(real_stepper, tmp_path, path):
    stepper, fixture = real_stepper, json.loads(path.read_bytes())
    load_sqlite(tmp_path / "edgewise.db", fixture["sql"])
    load_redis(stepper.redis, fixture["redis"])

    for summary in stepper.engine.summaries(None, None, None, 99):
        run = Run(stepper.engine, summary.id)
        if summary.status == "failed":
            run.resume()
        run.send_event("go", 1)
    for _ in range(5):
        stepper.make_due("leases")
        stepper.make_due("timers")
        stepper.run_all()
    runs = [Run(stepper.engine, run_id) for run_id in fixture["outputs"]]
    assert {run.id: run.wait(0).output for run in runs} == fixture["outputs"]
    assert all([event.seq for event in run.events()] == list(range(1, len(list(run.events())) + 1)) for run in runs)
    assert [each.version for each in stepper.engine.workflows.versions("saved")] == [2, 1]
    assert (stepper.run("saved").output, list(stepper.engine.workflows.directory().hooks)) == (10**30, ["/hooks/saved"])
    assert stepper.leftovers() == []


def test_a_redis_from_a_newer_release_is_refused(redis_server, real_stepper):
    redis_server.client.function_flush()
    redis_server.client.set("edgewise:format", FORMAT + 1)
    with pytest.raises(ConfigurationError, match="newer release"):
        real_stepper.enqueue(flow(n("a", "merge")))

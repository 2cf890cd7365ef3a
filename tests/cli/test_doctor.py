import json
import socket
import sqlite3
from contextlib import closing

import pytest

from edgewise.orchestrator.state.presence import Worker, announce
from edgewise.orchestrator.store.database import Database
from tests.support.deployment import RedisServer, free_port
from tests.support.graphs import flow, n
from tests.support.waiting import until


@pytest.fixture
def doctor(cli, tmp_path):
    def doctor(redis_url=None, database_url=f"sqlite:///{tmp_path}/new/edgewise.db"):
        """What is not in order, by its check."""
        result = cli("doctor", "--json", env={"EDGEWISE_REDIS_URL": redis_url, "EDGEWISE_DATABASE_URL": database_url})
        report = json.loads(result.stdout)
        found = {each["check"]: each for each in report["findings"] if each["status"] in ("problem", "warning")}
        assert all(each["fix"] for each in found.values())
        assert result.exit_code == (not report["ok"]) == any(each["status"] == "problem" for each in found.values())
        assert "hunter" not in result.output
        return {check: f"{each['status']}: {each['message']}" for check, each in found.items()}

    return doctor


def test_a_deployment_from_healthy_to_abandoned(cli, doctor, deployment, tmp_path):
    worker, urls, redis = deployment.worker(), deployment.env.values(), deployment.redis.client
    until(lambda: doctor(*urls) == {})
    assert "ok       workers.up " in cli("doctor", env=deployment.env).stdout
    assert doctor(deployment.redis.url)["sql.identity"].startswith("problem")

    deployment.client.save(flow(n("a", "probe.add"), name="adding", settings={"queue": "bare"}))
    assert doctor(*urls)["workers.types"].startswith("warning: no worker takes the queue 'bare'")
    announce(deployment.client._engine.live.connection, Worker("bare", ["bare"], ["set", "set#1"]))
    assert doctor(*urls)["workers.types"].startswith("problem: no worker of the queue 'bare' has")
    with closing(sqlite3.connect(tmp_path / "edgewise.db")) as database, database:
        database.execute("UPDATE edgewise_versions SET ir = replace(ir, 'probe.add', 'probe.gone')")
    runs = deployment.client.enqueue_many(flow(n("a", "probe.add", {"queue": "gpu"})), range(7))
    assert doctor(*urls) == {
        "workers.queues": "problem: 7 ready node(s) wait on the queue 'gpu', which no worker takes",
        "workers.types": "problem: no worker has the node type 'probe.gone', used by 'adding'",
    }

    worker.terminate()
    worker.wait()
    for run in runs:
        run.cancel()
        redis.hset(f"edgewise:scope:{run.id}", "finishedAt", "2020-01-01T00:00:00.000000Z")
    found = until(lambda: (found := doctor(*urls)).get("workers.up") and found)
    assert found.keys() == {"workers.up", "workers.archive"}
    assert found["workers.archive"].startswith("problem: 7 ended run(s)")


def test_every_fault_of_a_redis_is_reported_and_nothing_is_changed(doctor, tmp_path):
    with closing(RedisServer("--maxmemory-policy", "volatile-lru")) as server:
        assert "redis.format" not in doctor(server.url)
        assert (server.client.keys(), server.client.function_list(), list(tmp_path.iterdir())) == ([], [], [])
        server.client.set("edgewise:format", 99)
        server.client.config_set("maxmemory", 1)
        assert {check: text.partition(":")[0] for check, text in doctor(server.url).items()} == {
            "redis.eviction": "problem",
            "redis.persistence": "warning",
            "redis.memory": "problem",
            "redis.format": "problem",
            "sql.reachable": "warning",
            "workers.up": "problem",
        }


def test_a_cluster_and_a_wrong_password(doctor):
    settings = "--cluster-enabled", "yes", "--cluster-port", str(free_port()), "--requirepass", "hunter2"
    with closing(RedisServer(*settings)) as server:
        assert "redis.cluster" in doctor(server.url.replace("//", "//:hunter2@"))
        assert "redis.login" in doctor(server.url.replace("//", "//:hunter3@"))
        assert "redis.login" in doctor(server.url)


def test_servers_that_are_down_or_misnamed_show_no_password(doctor):
    at = f"127.0.0.1:{free_port()}"
    assert doctor(f"redis://:hunter2@{at}", f"postgresql://u:hunter2@{at}/d").keys() == {
        "redis.reachable",
        "sql.reachable",
    }
    assert doctor(f"u:hunter2@{at}", f"postgresql://u:a@hunter2@{at}/d").keys() == {"redis.url", "sql.reachable"}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "redis.reachable" in doctor(f"redis://127.0.0.1:{silent.getsockname()[1]}")


def test_the_revision_is_read_and_never_migrated(doctor, database_url, tmp_path):
    assert doctor(None, database_url) == doctor(None, database_url)
    assert doctor(None, database_url).keys() & {"sql.revision", "sql.reachable"}
    with closing(Database(database_url)) as database:
        assert doctor(None, database_url).keys() == {"redis.url"}
        with database.transaction() as connection:
            connection.exec_driver_sql("UPDATE edgewise_schema SET version_num = '9999'")
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "newer release" in doctor(None, database_url)["sql.revision"]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files

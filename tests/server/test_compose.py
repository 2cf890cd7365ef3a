"""The Compose file's commands and environments, run as plain processes. No container is started."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from websockets.sync.client import connect

from tests.conftest import require
from tests.support.deployment import SIGNED_IN, TOKEN, Deployment, free_port
from tests.support.graphs import chain, n
from tests.support.waiting import until

FILE = Path(__file__).parents[2] / "docker-compose.yml"
SECRETS = {
    "REDIS_PASSWORD": "r3dis",
    "POSTGRES_PASSWORD": "pw",
    "EDGEWISE_API_TOKEN": TOKEN,
    "EDGEWISE_FLOWER_LOGIN": "ops:pw",
}


def compose_config(secrets):
    has_plugin = shutil.which("docker") and subprocess.run(["docker", "compose"], capture_output=True).returncode == 0
    program = ["docker", "compose"] if has_plugin else [require(shutil.which("docker-compose"), "Docker Compose")]
    command = [*program, "--env-file", os.devnull, "-f", FILE, "config", "--format", "json"]
    return subprocess.run(command, env={"PATH": os.environ["PATH"], **secrets}, capture_output=True, text=True)


@pytest.mark.parametrize("missing", SECRETS)
def test_there_is_no_default_secret(missing):
    result = compose_config({name: value for name, value in SECRETS.items() if name != missing})
    assert (result.returncode != 0, missing in result.stderr) == (True, True)


@pytest.fixture
def stack(postgres, tmp_path):
    services = json.loads(compose_config(SECRETS).stdout)["services"]
    deployment = Deployment(tmp_path, redis_settings=services["redis"]["command"][1:])
    deployment.env, deployment.ports = {}, {"api": free_port(), "flower": free_port()}
    here = {
        "redis:6379": f"127.0.0.1:{deployment.redis.port}",
        "postgres:5432/edgewise": postgres.new_database().partition("@")[2],
        "0.0.0.0": "127.0.0.1",
        "8000": str(deployment.ports["api"]),
        "5555": str(deployment.ports["flower"]),
        "/tmp/edgewise-ready": str(tmp_path / "ready"),
    }

    def local(text):
        found = next((old for old in here if old in text), None)
        return text.replace(found, here[found]) if found else text

    try:
        for name in ("api", "flower", "worker", "worker"):
            service = services[name]
            env = {key: local(value) for key, value in service["environment"].items()}
            deployment.start(*map(local, service["command"][1:]), env=env)
            kind, *check = map(local, service["healthcheck"]["test"])
            check = ["sh", "-c", *check] if kind == "CMD-SHELL" else [sys.executable, *check[1:]]
            until(lambda check=check: subprocess.run(check, capture_output=True).returncode == 0)
        yield deployment
    finally:
        deployment.close()


def test_from_a_webhook_to_a_websocket_flower_and_postgresql(stack):
    api = httpx2.Client(base_url=f"http://127.0.0.1:{stack.ports['api']}", headers=SIGNED_IN, trust_env=False)
    flower = httpx2.Client(base_url=f"http://127.0.0.1:{stack.ports['flower']}", auth=("ops", "pw"), trust_env=False)
    flaky = n("flaky", "step", {"retries": 1}, code="if (ctx.attempt < 2) throw new Error('again'); return input.text")
    api.post("/api/workflows", json=chain(n("t", "trigger.http"), flaky, n("nap", "sleep", duration=100), name="e2e"))
    run_id = api.post("/hooks/e2e", json={"text": "private"}).json()["id"]

    with connect(f"ws://127.0.0.1:{stack.ports['api']}/ws", additional_headers=SIGNED_IN, proxy=None) as socket:
        socket.send(json.dumps({"type": "join", "room": f"execution:{run_id}"}))
        _, *events = (json.loads(socket.recv(30)) for _ in range(12))
    assert [event["seq"] for event in events] == list(range(1, 12))
    assert (events[4]["type"], events[-1]["status"]) == ("node.retrying", "succeeded")

    def tasks(run_id, **wanted):
        found = [task for task in flower.get("/api/tasks").json().values() if run_id in (task["args"] or "")]
        return [task for task in found if wanted.items() <= task.items()]

    (retried,) = until(lambda: tasks(run_id, name="step", state="SUCCESS"))
    assert (retried["retries"], retried["args"]) == (1, f'run={run_id} node="flaky"')
    assert "private" not in flower.get("/api/tasks").text
    assert flower.get("/api/tasks", auth=("ops", "wrong")).status_code == 401

    api.post(
        "/api/workflows", json=chain(n("slow", "step", code="await new Promise(r => setTimeout(r, 6e4))"), name="slow")
    )
    slow_id = api.post("/api/workflows/slow/executions").json()["id"]
    (running,) = until(lambda: tasks(slow_id, state="STARTED"))
    flower.post(f"/api/task/revoke/{running['uuid']}", data={"terminate": "true"})
    until(
        lambda: api.get(f"/api/executions/{slow_id}").json()["status"] == "canceled" and tasks(slow_id, state="REVOKED")
    )

    redis = stack.redis.client
    redis.connection_pool.connection_kwargs["password"] = SECRETS["REDIS_PASSWORD"]
    redis.connection_pool.reset()
    until(lambda: not redis.exists("edgewise:runs"))
    redis.flushall()
    assert api.get(f"/api/executions/{run_id}").json()["output"] == "private"
    assert api.get(f"/api/executions/{run_id}/events").json() == events
    assert api.post("/hooks/e2e", json={}).status_code == 202

"""An export for Node in a process of its own, as `npm start` runs it."""

import os
import re
import subprocess
from datetime import datetime
from zoneinfo import ZoneInfo

import httpx2
import pytest

from tests.export.providers import lay_out, run
from tests.support.graphs import flow, n

pytestmark = pytest.mark.timeout(600)  # The first may have to install the packages.
NODE = ("node", "--import", "tsx")


def test_a_promise_that_nobody_awaits_neither_ends_the_process_nor_shows_a_secret(node, tmp_path):
    code = "Promise.reject(new Error(env.TOKEN)); await new Promise((go) => setTimeout(go, 20)); return 1"
    script = {
        "kind": "script",
        "metadata": {"name": "careless"},
        "trigger": {"type": "http", "path": "/hooks/go", "auth": {"type": "public"}},
        "nodes": [{"id": "a", "type": "step", "data": {"code": code}}],
    }
    lay_out("inngest", [script], tmp_path)
    variables = {**os.environ, "HOST": "127.0.0.1", "PORT": "0", "EDGEWISE_SECRET_TOKEN": "not-for-the-log"}
    with subprocess.Popen(
        [*NODE, "src/inngest/main.ts"], cwd=tmp_path / "careless", env=variables, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            port = next(found[1] for line in process.stderr if (found := re.search(r"port (\d+)", line)))
            assert httpx2.post(f"http://127.0.0.1:{port}/hooks/go", trust_env=False).json() == 1
        finally:
            process.kill()
        assert "Unhandled rejection: Error: ***" in process.stderr.read()


def test_a_tick_is_written_in_its_triggers_zone(node, tmp_path):
    zones, seconds = ["UTC", "Asia/Kolkata", "America/St_Johns", "Europe/London"], 1_814_400_000
    ticks = [n(f"t{index}", "trigger.cron", expression="@daily", timezone=zone) for index, zone in enumerate(zones)]
    lay_out("inngest", [flow(*ticks, name="timed")], tmp_path)
    (tmp_path / "timed" / "ticks.ts").write_text(
        'import { definition } from "./src/definition.ts"; import { tickInput } from "./src/edgewise/ticks.ts";'
        "for (const { nodeId } of definition.triggers) "
        f"console.log(tickInput(definition, nodeId, {seconds}000).scheduledAt);"
    )
    written = run(*NODE, "ticks.ts", folder=tmp_path / "timed").split()
    assert written == [datetime.fromtimestamp(seconds, ZoneInfo(zone)).isoformat() for zone in zones]

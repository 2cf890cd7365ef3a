import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.support import probes
from tests.support.deployment import EDGEWISE, edgewise, free_port
from tests.support.graphs import chain, flow, n
from tests.support.waiting import is_gone, until

EXAMPLES = Path(__file__).parents[2] / "examples"
EXAMPLE = EXAMPLES / "order.json", "--nodes", EXAMPLES / "shop.py"
ECHO = flow(n("a", "trigger.manual"))


@pytest.fixture
def write(tmp_path):
    def write(content, name="my flöw.json"):
        data = content if isinstance(content, bytes | str) else json.dumps(content)
        (tmp_path / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return tmp_path / name

    return write


def test_the_example_prints_plain_lines_in_a_pipe():
    result = edgewise("run", *EXAMPLE)
    lines = result.stdout.splitlines()
    assert (result.returncode, result.stderr) == (0, "")
    assert {"post skipped", "charge started attempt 2", "both finished"} <= set(lines)
    assert lines[-1] == '"Order 1042: paid 3350 cents, ships by courier"'


def on_a_terminal(*arguments):
    """Gives the exit code, and all that was drawn."""
    reader, terminal = pty.openpty()
    with subprocess.Popen([*EDGEWISE, *arguments], stdout=terminal, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(terminal)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(reader, 4096):
                screen += chunk
    return process.returncode, screen


def test_a_terminal_gets_a_live_table():
    code, screen = on_a_terminal("run", *EXAMPLE)
    assert code == 0
    assert b"\x1b[32msucceeded" in screen
    assert b"7 succeeded, 1 skipped" in screen


def test_the_live_table_shows_what_was_undone(write):
    nodes = n("charge", "merge"), n("ship", "fail"), n("refund", "merge")
    code, screen = on_a_terminal("run", write(flow(*nodes, edges="charge>ship charge:compensate>refund")))
    assert (code, b"1 failed, 1 succeeded, 1 compensated" in screen) == (1, True)


def test_json_is_alone_on_standard_output(write):
    file = write(chain(n("a", "probe.python", code="print('noise')"), n("b", "set", value="{{trigger}}")))
    result = edgewise("run", file, "--nodes", probes.__file__, "--json", "--input", f"@{write([10**30], 'in.json')}")
    snapshot = json.loads(result.stdout)
    assert (snapshot["workflow"], snapshot["output"], result.stderr) == ("my flöw", [10**30], "noise\n")
    assert set(snapshot) == {
        "id",
        "workflow",
        "version",
        "status",
        "input",
        "output",
        "error",
        "startedAt",
        "finishedAt",
        "nodes",
    }
    assert set(snapshot["nodes"]["a"]) == {"status", "output", "error", "attempts", "startedAt", "finishedAt"}


def test_a_failed_run_exits_1_and_its_text_cannot_steer_the_terminal(write):
    result = edgewise("run", write(flow(n("a", "fail", message="\x1b[2Jboom"))))
    assert (result.returncode, result.stderr) == (1, "node 'a' failed: NodeFailed: \\u001b[2Jboom\n")


def test_ctrl_c_cancels_the_run_and_leaves_no_process(write, tmp_path):
    (tmp_path / "traces").mkdir()
    file = write(flow(n("a", "probe.spawn"), n("b", "probe.gate"), n("c", "probe.async_gate")))
    command = [*EDGEWISE, "run", file, "--nodes", probes.__file__, "--json", "--concurrency", "2"]
    env = {**os.environ, "PROBE_DIR": str(tmp_path / "traces")}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=env, start_new_session=True
    ) as process:
        trace = until(lambda: next((tmp_path / "traces").iterdir(), None))
        until(lambda: trace.read_text().count("start") == 3)
        family = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGINT)
        out, err = process.communicate(timeout=30)
    assert (process.returncode, json.loads(out)["status"], err) == (130, "canceled", b"")
    assert trace.read_text().count("finally") == 2
    assert [member for member in family if not is_gone(member.pid)] == []


def test_run_uses_the_deployment_that_the_environment_names(deployment, write):
    deployment.worker()
    result = edgewise("run", write(flow(n("a", "probe.add"))), "--input", "1", "--json", env=deployment.env)
    assert deployment.client.get(json.loads(result.stdout)["id"]).output == 2


def test_resuming_after_a_cleanup_takes_a_choice(deployment):
    deployment.worker()
    nodes = n("t", "try_catch"), n("charge", "merge"), n("ask", "wait_for_event", eventType="go"), n("tidy", "merge")
    run = deployment.client.enqueue(flow(*nodes, edges="t:try>charge charge>ask t:finally>tidy"))
    until(lambda: run.snapshot().nodes["ask"].status == "waiting")
    run.cancel()
    assert run.wait(30).status == "canceled"
    refused = edgewise("runs", "resume", run.id, env=deployment.env)
    assert (refused.returncode, "Choose with --after-cleanup" in refused.stderr) == (2, True)
    assert edgewise("runs", "resume", run.id, "--after-cleanup", "restart", env=deployment.env).returncode == 0
    run.send_event("go")
    assert run.wait(30).status == "succeeded"
    assert [event.node_id for event in run.events() if event.type == "node.finished"].count("charge") == 2


def test_show_tells_of_waits_untaken_events_and_compensations(deployment):
    def runs(*arguments):
        result = edgewise("runs", *arguments, env=deployment.env)
        assert result.returncode == 0, result.stderr
        return result.stdout

    deployment.worker()
    ask = n("ask", "wait_for_event", eventType="approve-{{trigger}}", timeout="1h")
    nodes = n("hold", "merge"), n("charge", "merge"), ask, n("refund", "merge"), n("release", "fail", message="stuck")
    edges = "hold>charge charge>ask charge:compensate>refund hold:compensate>release"
    run = deployment.client.enqueue(flow(*nodes, edges=edges), 42)
    until(lambda: run.snapshot().nodes["ask"].status == "waiting")
    for payload in ("1", "2"):
        runs("signal", run.id, "approve-41", "--payload", payload, "--idempotency-key", "once")
    waiting = runs("show", run.id)
    assert re.search(r"ask +waiting +1 +for the event 'approve-42', until \d{4}-", waiting)
    assert re.findall(r"approve-41 .* (\d)\n", waiting) == ["1"]
    run.cancel()
    run.wait(30)
    ended = runs("show", run.id)
    assert re.search(r"charge +compensated", ended)
    assert re.search(r"Not undone:\n.*\nhold +release +stuck", ended)


def test_validate(write):
    assert edgewise("validate", *EXAMPLE).returncode == 0
    result = edgewise("validate", write(flow(n("a", "sett"))), "--json")
    (fault,) = json.loads(result.stdout)["errors"]
    assert (result.returncode, fault["code"], fault["path"], fault["nodeId"]) == (
        2,
        "unknown_type",
        "nodes[0].type",
        "a",
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_windows_saves_them(write, encoding):
    text = json.dumps(flow(n("é", "sett")), indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert "node 'é': unknown node type" in edgewise("validate", write(text.encode(encoding))).stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "it is empty"),
        ('{"nodes": [\n  {"id": "a"},\n]}', "line 2, column 14: not valid JSON: a trailing comma"),
        ('{\n  // why\n  "nodes": []}', "line 2, column 3: not valid JSON: a comment"),
        ('{"nodes": [{"id": "a"}, {"id": "b",\n "id": "c"}]}', "line 2, column 2: not valid JSON: duplicate key 'id'"),
        ('{"nodes": NaN}', "line 1, column 11: not valid JSON: NaN is"),
        ("{'nodes': []}", "double quotes"),
        ('{\n"name": "é"}'.encode("cp1252"), "line 2: the text is not UTF-8"),
        ("[" * 100_000, "nested too deeply"),
        ("[1]", "a definition is a JSON object"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_file_is_named_with_the_place(write, content, words):
    result = edgewise("validate", write(content))
    assert result.returncode == 2
    assert "my flöw.json: " in result.stderr
    assert words in result.stderr


def test_other_bad_input_gets_one_line(write, tmp_path):
    good, port = write(ECHO), free_port()
    broken, unparsable = write("x = 1\nimport nonesuch", "broken.py"), write("def (", "unparsable.py")
    for arguments, env, words in [
        ([tmp_path / "gone.json"], {}, "gone.json: cannot read the file"),
        ([write(flow(n("a", "sett")), "bad.json")], {}, "bad.json: nodes[0].type: node 'a'"),
        ([good, "--input", "{x}"], {}, "--input: line 1, column 2"),
        ([good, "--nodes", broken], {}, "broken.py, line 2: ModuleNotFoundError"),
        ([good, "--nodes", unparsable], {}, "unparsable.py, line 1: SyntaxError"),
        ([good, "--nodes", tmp_path / "gone.py"], {}, "there is no file"),
        (
            [good],
            {"EDGEWISE_REDIS_URL": f"redis://:pw@127.0.0.1:{port}"},
            f"cannot reach Redis at redis://:***@127.0.0.1:{port}",
        ),
    ]:
        result = edgewise("run", *arguments, env=env)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1), result.stderr
        assert words in result.stderr

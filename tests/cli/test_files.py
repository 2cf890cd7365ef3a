"""Files as people save them, and definitions that Python files hold."""

import json

import pytest

from tests.support.deployment import edgewise
from tests.support.graphs import flow, n

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
DEFINITION = flow(n("é", "set", value=["日本 😀", "{{trigger}}"]), name="saved-so")
FLOWS = """
from edgewise import Workflow, node

print("noise")

@node("flows.double")
def double(number: int) -> int:
    return 2 * number

built = Workflow()
built.node("twice", double, number=21)
plain = {"nodes": [{"id": "a", "type": "set", "params": {"value": 1}}]}
"""


def saved(value, encoding):
    return f"{json.dumps(value, indent=2, ensure_ascii=False)}\n".replace("\n", "\r\n").encode(encoding)


@pytest.fixture
def env(client):
    deployment = client.deployment
    return {"EDGEWISE_REDIS_URL": deployment.redis_url, "EDGEWISE_DATABASE_URL": deployment.database_url}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_definition_reads_the_same(cli, write, tmp_path, encoding):
    data, reference = saved(DEFINITION, encoding), write(DEFINITION, "reference.json")
    assert cli("validate", write(data)).exit_code == 0
    for command in ("convert", "graph"):
        expected = cli(command, reference).stdout
        assert "é" in expected
        assert cli(command, write(data)).stdout == cli(command, "-", input=data).stdout == expected
    exports = []
    for file in (write(data), reference):
        folder = tmp_path / f"öut {file.stem}"
        assert cli("export", file, "--target", "inngest", "--out", folder).exit_code == 0
        exports.append({path.name: path.read_bytes() for path in folder.glob("src/*.ts")})
    assert exports[0] == exports[1] != {}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_inputs_and_events_read_the_same(cli, write, client, env, encoding):
    value, expected = write(saved("ü", encoding), "ïn put.json"), ["日本 😀", "ü"]
    file = write(saved(DEFINITION, encoding))
    assert json.loads(cli("run", file, "--input", f"@{value}", "--json", env=env).stdout)["output"] == expected
    assert cli("workflows", "save", file, env=env).exit_code == 0
    started = cli("runs", "enqueue", "saved-so", "--input", "@-", input=value.read_bytes(), env=env)
    assert client.run(started.stdout.strip()).wait(30).output == expected
    client.delete("saved-so")
    waiting = write(flow(n("a", "wait_for_event", eventType="go")))
    result = cli("run", waiting, "--event", f"go=@{value}", "--json", env=env)
    assert json.loads(result.stdout)["output"] == {"payload": "ü"}


def test_a_files_mark_may_come_along_into_an_option(cli, write, env):
    result = cli("run", write(DEFINITION), "--input", "\ufeff7\r", "--json", env=env)
    assert json.loads(result.stdout)["output"] == ["日本 😀", 7]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"é": 1,}', "line 1, column 8: not valid JSON: a trailing comma"),
        ('{\r\n /* why */ "é": 1}', "line 2, column 2: not valid JSON: a comment"),
        ('{"é": 1,\r\n "\\u00e9": 2}', "line 2, column 2: not valid JSON: duplicate key 'é'"),
    ],
)
def test_a_slip_gets_its_place(cli, write, encoding, text, words):
    bad = write(text.encode(encoding), "bäd.json")
    for result in (cli("convert", bad), cli("run", write(DEFINITION), "--input", f"@{bad}")):
        assert (result.exit_code, f"bäd.json: {words}" in result.stderr) == (2, True), result.stderr


def test_a_python_file_brings_its_node_types(write, tmp_path):
    file = write(FLOWS.replace("\n", "\r\n").encode("utf-8-sig"), "my flöws.py")
    snapshot = json.loads(edgewise("run", f"{file}:built", "--json", "--concurrency", 1).stdout)
    assert (snapshot["workflow"], snapshot["output"]) == ("built", 42)
    assert json.loads(edgewise("convert", f"{file}:built").stdout)["nodes"][0]["version"] == "1.0.0"
    refused = edgewise("export", f"{file}:built", "--target", "inngest", "--out", tmp_path / "out")
    assert (refused.returncode, "'twice'" in refused.stderr) == (2, True)
    own = write(flow(n("a", "flows.double", number=1)))
    assert edgewise("validate", own, "--nodes", file).returncode == 0


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (":plain", None),
        ("", "name the definition"),
        (":plane", "the file has no 'plane'; it holds plain"),
        (":count", "count is of type int"),
    ],
)
def test_a_python_files_definition_is_chosen_by_name(cli, write, monkeypatch, name, words):
    file = write(f"count = 1\nplain = {flow(n('a', 'merge'))}", "held-flows.py")
    monkeypatch.syspath_prepend(file.parent)  # So that the path is restored.
    result = cli("validate", f"{file}{name}")
    assert result.exit_code == (2 if words else 0)
    assert (words or "is valid") in result.output


def test_a_module_in_place_of_a_file_gets_the_spelling(cli, write, monkeypatch):
    monkeypatch.chdir(write("", "flows.py").parent)
    assert "write flows.py:order" in cli("validate", "flows:order").stderr


def test_a_python_files_definition_is_saved_under_its_name(cli, write, client, env, monkeypatch):
    file = write(f"kept = {flow(n('a', 'merge'))}", "saved-flows.py")
    monkeypatch.syspath_prepend(file.parent)
    assert cli("workflows", "save", f"{file}:kept", env=env).stdout == "saved kept version 1\n"
    assert client.enqueue("kept", 1).wait(30).output == [1]
    client.delete("kept")


def test_an_input_may_be_in_the_home_folder(cli, write, env):
    home = {"HOME": str(write(7, "input.json").parent)}
    result = cli("run", write(DEFINITION), "--input", "@~/input.json", "--json", env=env | home)
    assert json.loads(result.stdout)["output"] == ["日本 😀", 7]


def test_standard_input_serves_one_argument(cli):
    result = cli("run", "-", "--input", "@-", input=json.dumps(DEFINITION))
    assert (result.exit_code, "only once" in result.stderr) == (2, True)

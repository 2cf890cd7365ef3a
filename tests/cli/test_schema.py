import json
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from edgewise import validate
from tests.conformance.test_cases import CASES
from tests.export import cases as exported
from tests.support import probes
from tests.support.deployment import edgewise
from tests.support.graphs import chain, flow, n

EXAMPLES = Path(__file__).parents[2] / "examples"
OWN_TYPE = """
from pydantic import BaseModel
from edgewise import node

class Line(BaseModel, extra="forbid"):
    count: int

@node("shop/bïll")
def bill(lines: list[Line], pair: tuple[int, Line] | None = None):
    '''Bills the lines.'''
"""


def printed(*sources):
    schema = json.loads(edgewise("schema", *(part for each in sources for part in ("--nodes", each))).stdout)
    Draft7Validator.check_schema(schema)
    return Draft7Validator(schema)


@pytest.fixture(scope="module")
def schema(tmp_path_factory):
    (own := tmp_path_factory.mktemp("schema") / "billing.py").write_text(OWN_TYPE)
    return printed(probes.__file__, EXAMPLES / "shop.py", own)


def one(type, settings=None, **params):
    return flow(n("a", type, settings, **params))


def test_every_valid_definition_passes(schema):
    definitions = [case["definition"] for case in CASES if "invalid" not in case["expect"]]
    definitions += [json.loads(file.read_bytes()) for file in EXAMPLES.glob("*.json")]
    definitions += [*(case.definition for case in exported.CASES.values()), *exported.CHILDREN, exported.SCRIPT]
    assert len(definitions) > 100
    assert [(error.json_path, error.message) for each in definitions for error in schema.iter_errors(each)] == []


@pytest.mark.parametrize(
    "definition",
    [
        one("loop", loopType="times", count="{{trigger.n}}", concurrency="2", batchSize="", collection=None),
        one("http.request", url="{{trigger.url}}", method="post", headers=""),
        one("sleep", {"retryDelayMs": "1h30m", "timeoutMs": "2 Weeks"}, duration="{{trigger.wait}}"),
        one("sleep_until", timestamp=1_800_000_000),
        one("shop/bïll", lines=[{"count": "{{trigger.n}}"}, "{{trigger.line}}"], pair=[1, {"count": 2}]),
        {"$schema": "s.json", "viewport": {}, "nodes": [{"id": "a", "type": "merge", "params": None, "selected": 1}]},
        {"nodes": [n("a", "merge")], "edges": [{"source": "a", "target": "b", "targetHandle": "in", "animated": True}]},
    ],
)
def test_expressions_blanks_and_editors_keys_pass(schema, definition):
    schema.validate(definition)


@pytest.mark.parametrize(
    "definition",
    [
        {"nodes": []},
        one("sett", value=1),
        one("set"),
        {"nodes": [{"id": "a", "type": "set"}]},
        one("http.request", url="https://a.example", heders={}),
        one("http.request", url="https://a.example", method="FETCH"),
        one("http.request", url=None),
        one("loop", loopType="times", count="three"),
        one("sleep", duration="5 minuts"),
        one("switch", value=1, cases=[{"equal": 1, "handle": "a"}]),
        one("merge", {"retrys": 1}),
        one("shop/bïll", lines=[{"cuont": 1}]),
        {"nodes": [n("a", "merge")], "egdes": []},
        one("merge") | {"maxConcurrency": 1},
        one("merge") | {"trigger": {"type": "cron"}},
        {"nodes": [{"id": "a", "type": "merge", "retries": 1}]},
        {"nodes": [{"id": "a", "type": "fail", "parms": {}}]},
        {"nodes": [n("a", "merge"), n("b", "merge")], "edges": [{"source": "a", "target": "b", "sourcehandle": "x"}]},
        {"metadata": {}, "nodes": [{"id": "a", "type": "fail", "params": {}}]},
        {"metadata": {}, "nodes": [{"id": "a", "type": "set", "data": {"value": 1, "vaule": 1}}]},
        {"metadata": {}, "nodes": [{"id": "a", "type": "merge", "config": {"retries": 3}}]},
    ],
)
def test_a_mistake_does_not_pass(schema, definition):
    assert validate(definition)
    assert not schema.is_valid(definition)


def test_other_types_pass_only_without_nodes_files(schema):
    plain, own = printed(), one("crm.lookup", user=1)
    assert (plain.is_valid(own), plain.is_valid(one("http.requst")), schema.is_valid(own)) == (True, False, False)


def test_keys_and_types_are_described(schema):
    definitions = schema.schema["definitions"]
    bare = {
        key
        for each in definitions.values()
        for key, field in each.get("properties", {}).items()
        if "description" not in field
    }
    assert bare == {"type"}
    assert "Bills the lines." in definitions["type"]["enumDescriptions"]


def test_a_schema_key_changes_nothing(cli, write, client):
    plain = chain(n("a", "set", value=1), name="hooked")
    hooked = {"$schema": "./edgewise.schema.json", **plain}
    assert cli("convert", write(hooked)).stdout == cli("convert", write(plain)).stdout
    assert client.enqueue(hooked).wait(30).output == 1
    client.save(hooked)
    assert "$schema" not in client.workflow("hooked")
    client.delete("hooked")

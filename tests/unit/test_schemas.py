"""Validation uses what is known of values, and says nothing where it does not know."""

from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Optional

import pytest
from pydantic import BaseModel, ConfigDict, Field, Json, PlainSerializer, RootModel, computed_field, model_serializer
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from edgewise import Outputs, node, validate
from edgewise.nodes.catalog.descriptions import describe
from edgewise.nodes.catalog.own import declaration_of
from edgewise.nodes.catalog.published import Published
from edgewise.nodes.declaring.stored_form import output_schema
from edgewise.orchestrator.errors import InvalidWorkflow
from edgewise.orchestrator.jsontext import dumps
from edgewise.orchestrator.planning.plan import compile_plan
from edgewise.orchestrator.planning.schemas.documents import shape_of_schema
from edgewise.orchestrator.planning.schemas.shapes import MAX_DEPTH, NUMBER, UNKNOWN, member, object_with
from tests.support.graphs import chain, flow, n


@dataclass
class Line:
    sku: str
    count: int


class Quote(BaseModel):
    amount: Decimal
    limit: Decimal
    lines: list[Line]
    tier: Literal["gold", "plain"]
    due: date
    takes: timedelta
    customer_id: int = Field(serialization_alias="customerId")
    code: int | str
    extra: dict[str, Any]
    parent: Optional["Quote"] = None

    @computed_field
    def size(self) -> int:
        return len(self.lines)


@node("schemas.quote")
def quote() -> Quote: ...


@node("schemas.either")
def either() -> Quote | Line | None: ...


@node("schemas.routed", handles=["main", "other"])
def routed() -> Line | Outputs: ...


Q = n("q", "schemas.quote")


def faults(definition):
    return " ".join(f"{fault.code} {fault.message}" for fault in validate(definition))


def js(code):
    return n("c", "step", code=code)


def py(code):
    return n("c", "step", code=code, language="python")


def when(code):
    return n("c", "condition", condition=code)


def reads(path, id="c"):
    return n(id, "set", value=f"{{{{{path}}}}}")


@pytest.mark.parametrize(
    ("reader", "words"),
    [
        (reads("q.amout"), "did you mean 'amount'"),
        (reads("q?.amout"), "unknown_field"),
        (reads("q.customer_id"), "'customerId'"),
        (reads("q.lines[0].skew"), "'sku'"),
        (reads("q.lines.lenght"), "'length'"),
        (reads("$input.amout"), "'amount'"),
        (reads('$node["q"].amout'), "'amount'"),
        (reads("event.order"), "'payload.order'"),
        (reads("q.amout ?? 0"), "'amount'"),
        (when("$py.bool({{q.amout}})"), "'amount'"),
        (when("q.amout"), "'amount'"),
        (when("{{q.amout}} ?? 0"), "'amount'"),
        (when("{{q}}.amout > 1"), "'amount'"),
        (when("q.line.map(each => each.sku)"), "'lines'"),
        (js("return `${$node['q'].amout}`"), "'amount'"),
        (js("return 'it is {{q.amout}}'"), "'amount'"),
        (js("const x = {}; x.other = 1; return input!.amout"), "'amount'"),
        (py("return q['lines'][0]['skew']"), "'sku'"),
        (py("return {{q}}.get('amout')"), "'amount'"),
        (when("qq"), "unknown_name"),
        (when("qq.amount > 1"), "did you mean 'q'"),
        (js("return require('fs')"), "unknown_name"),
        (py("return json.dumps(1)"), "unknown_name"),
        (when("{{q.amount}} > {{q.limit}}"), "Number()"),
        (when("q.amount <= '900'"), "decimals"),
        (when("q.amount === 5"), "invalid_comparison"),
        (when("q.takes > 'PT9S'"), "durations"),
        (when("q.size > 'many'"), "a number with the text 'many'"),
        (when("q.due > 2027"), "a date"),
        (when("q.lines > 0"), "a list with a number"),
        (when("q.lines === []"), "two lists"),
        (when("q == 'ok'"), "an object with"),
        (when("q.tier === 'glod'"), "did you mean 'gold'"),
        (py("return q['amount'] > 5"), "invalid_comparison"),
        (py("return q['amount'] > q['limit']"), "Decimal()"),
    ],
)
def test_a_mistake_is_found(reader, words):
    (fault,) = validate(chain(Q, reader))
    assert words in f"{fault.code} {fault.message}"
    assert (fault.node_id, fault.path.startswith("nodes[1].params.")) == ("c", True)


@pytest.mark.parametrize(
    "reader",
    [
        reads("q.size"),
        reads("q.customerId"),
        reads("q.extra.any.thing"),
        reads("q.parent?.parent?.amount"),
        reads("q.lines[0].sku.length"),
        when("q.amount > 1000 && Number(q.amount) > Number(q.limit) && q.amount == 5"),
        when("q.code === 'abc' || q.code === 5 || q.size == '5' || q.size > -1"),
        when("q.parent === null || q.size != undefined || q.parent === q.extra"),
        when("q.due > '2027-01-01' && q.tier !== 'gold' && q.tier === '{{q.code}}'"),
        when("q.lines.map(each => each.nope).length > 0 && q.hasOwnProperty('x') && {{q.tier.trim}}()"),
        when("typeof q.size === 'string' && q.size === 'many'"),
        when("typeof Buffer === 'undefined' || Buffer.from('')"),
        js("return {{q.size ?? 'none'}} === 'none' || {{q.customerId ?? []}}.length"),
        when("$py.compare($py.decimal({{q.amount}}), '>', $py.decimal({{q.limit}}))"),
        js("return [{a: 1}].map(q => q.a)"),
        js("q.note = {a: 1}; q.size = 'many'; return q.note.a && q.size === 'many' && {{q.note}}"),
        js("const same = q; same['no' + 'te'] = 1; return q.note"),
        js("Object.assign(q, {note: 1}); return q.note"),
        js("[q.note] = [1]; return q.note"),
        js("q.lines.push({note: 1}); return q.lines[0].note"),
        js("// {{q.nope}}\nreturn 'q.nope'"),
        js("type A = B; return input as Order satisfies Thing"),
        js("total = 1; this.more = 2; return total + more + later(); function later() {}"),
        js("globalThis.made = 1; return made"),
        js("console.log(new URL('http://a'), btoa('a'), structuredClone(ctx), env.X, crypto, NaN, arguments)"),
        py("import json\nq['note'] = 1\nreturn json.dumps([q['note'], len(q.keys()), ctx.attempt, event.payload])"),
        py("q.update(note=1)\nreturn q['note']"),
        py("return [q['a'] for q in [{'a': 1}]]"),
        py("return q['lines'] == [] or q.get('size', 'x') == 'x' or q['size'] == True"),
        py("try:\n    return maybe\nexcept NameError:\n    raise NonRetryableError('no')"),
    ],
)
def test_sound_code_passes(reader):
    assert validate(chain(Q, reader)) == []


def around(path):
    """Places from which a key of a Quote is read, each with the way to it."""
    tolerant = n("q", "schemas.quote", {"continueOnError": True})
    loop, one = n("l", "loop", collection="{{m}}"), n("one", "set", value=1)
    return [
        chain(Q, n("l", "log", message=""), n("s", "sleep", duration=1), reads(f"s.{path}")),
        chain(tolerant, reads(f"q.{path}")),
        chain(n("q", "schemas.either"), reads(f"q.{path}")),
        chain(Q, n("s", "set", value={"all": ["{{q}}"]}), reads(f"s.all[0].{path}")),
        flow(Q, one, reads(f"$input.{path}"), edges="one>c q>c"),
        flow(Q, n("m", "merge"), loop, reads(f"item.{path}"), edges="q>m m>l l:body>c"),
        flow(
            Q,
            n("m", "merge"),
            n("l", "loop", collection="m", batchSize=2),
            reads(f"item[0].{path}"),
            edges="q>m m>l l:body>c",
        ),
        flow(n("l", "loop", collection=[1]), Q, reads(f"l.results[0].{path}"), edges="l:body>q l:then>c"),
        flow(n("l", "loop", loopType="while", condition=f"q?.{path} && i < 3"), Q, edges="l:body>q"),
        flow(n("p", "parallel"), one, Q, reads(f"p.results[1].{path}"), edges="p>one p>q p:then>c"),
        flow(n("p", "race"), one, Q, reads(f"p.result.{path}"), edges="p>one p>q p:then>c"),
        flow(n("t", "try_catch"), js("return 1"), Q, reads(f"t.result.{path}", "z"), edges="t:try>c c>q t:then>z"),
        flow(Q, n("b", "branch", branches=[{"label": "x"}]), one, reads(f"b.{path}"), edges="q>b b:x>one b:then>c"),
        flow(Q, reads(f"$input?.{path}"), edges="q:compensate>c"),
        chain(Q, n("c", "merge", {"concurrency": {"limit": 1, "key": f"{{{{q.{path}}}}}"}})),
        chain(n("t", "trigger.manual"), reads(f"t.{path}"), inputSchema=output_schema(Quote)),
    ]


@pytest.mark.parametrize(("sound", "misspelt"), list(zip(around("amount"), around("amout"), strict=True)))
def test_a_schema_flows_along_the_edges(sound, misspelt):
    assert validate(sound) == []
    assert "did you mean 'amount'" in faults(misspelt)


def test_errors_have_their_keys():
    tolerant = n("q", "schemas.quote", {"continueOnError": True})
    assert validate(chain(tolerant, reads("q.error.message"))) == []
    assert "unknown_field" in faults(chain(Q, reads("q?.error")))
    for arm in ("catch", "finally"):
        nodes, edges = (n("t", "try_catch"), Q), f"t:try>q t:{arm}>c"
        assert validate(flow(*nodes, reads("err?.nodeId"), edges=edges)) == []
        assert "'message'" in faults(flow(*nodes, reads("err?.mesage"), edges=edges))
    assert "a boolean" in faults(flow(*nodes, when("canceled === 'true'"), edges=edges))


def test_nothing_is_known_of_a_node_with_handles():
    assert validate(flow(n("r", "schemas.routed"), reads("r.any"), edges="r:other>c")) == []


def test_a_published_type_carries_its_schema():
    definition = dumps(chain(Q, n("c", "schemas.quote", {"concurrency": {"limit": 1, "key": "{{q.no}}"}}))).encode()
    record = describe(declaration_of(quote))
    with pytest.raises(InvalidWorkflow, match="no 'no'"):
        compile_plan(definition, {"schemas.quote": [Published(record)]})
    assert compile_plan(definition, {"schemas.quote": [Published(record)]}, is_saved=True)
    del record["output"]
    assert compile_plan(definition, {"schemas.quote": [Published(record)]})


class Loose(BaseModel):
    model_config = ConfigDict(extra="allow")


class Rewritten(BaseModel):
    a: int

    @model_serializer
    def write(self):
        return {"key": self.a}


class Hidden(BaseModel):
    key: SkipJsonSchema[int]


class Aliased(TypedDict):
    key: Annotated[int, Field(alias="other")]


@pytest.mark.parametrize(
    "annotation",
    [
        *(Loose, Rewritten, Hidden, Aliased, BaseModel, dict, Any, object, Json[Any], RootModel[dict[str, int]]),
        *(Annotated[int, PlainSerializer(lambda each: {"key": each})], Line | dict, type("Foreign", (), {})),
    ],
)
def test_a_schema_allows_what_may_be_stored(annotation):
    assert member(shape_of_schema(output_schema(annotation)), "key")


@pytest.mark.parametrize("annotation", [Line, Quote, list[Line], tuple[int, str], str, Path, bytes, None])
def test_a_schema_rules_out_what_cannot_be_stored(annotation):
    assert not member(shape_of_schema(output_schema(annotation)), "key")


def test_a_shape_does_not_grow_along_a_chain():
    shape = NUMBER
    for _ in range(100):
        shape = object_with({"before": shape})
    for _ in range(MAX_DEPTH):
        shape = member(shape, "before")
    assert shape is UNKNOWN


@pytest.mark.parametrize(
    "schema",
    [
        [],
        {"type": "text"},
        {"pattern": "("},
        {"$ref": "other.json"},
        {"properties": {"a": {"$ref": "#/$defs/Nothing"}}},
        {"$ref": "#/required", "required": ["a"]},
        {"anyOf": [{"$ref": "#"}]},
        {"items": {"$id": "inner"}},
    ],
)
def test_an_unusable_input_schema_is_a_fault(schema):
    assert [fault.code for fault in validate(flow(reads("trigger.a"), inputSchema=schema))] == ["invalid_schema"]

import pytest

from edgewise.nodes.sandbox.compiling import compile_code
from tests.sandbox.support import FakeHost, body, run

VARIABLES = {
    "a": {"n": 2, "to": 'x"y`${1}', "list": [1, {"k": None}]},
    "get-user": {"id": 7},
    "class": 3,
    "skipped": None,
    "$input": {"x": 4},
    "$node": {"Fetch user": {"email": "e"}},
}


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("return{{get-user.id}} + {{ class }} + {{$input.x}}", 14),
        ("return [{{a.x}} ?? 0, {{a.x?.y}} ?? 1, {{skipped.x.y}} ?? 2, {{a.list.0}}]", [0, 1, 2, 1]),
        ("const a = 1; return {{a.n}} + a", 3),
        ("a = 1; return {{a.n}}", 2),
        ("return 'é {{a.to}} {{a.list}}'", 'é x"y`${1} [1,{"k":null}]'),
        ('return "to {{$node["Fetch user"].email}}".length', 4),
        ("return {'k{{a.n}}': '{{a.n}}'}", {"k2": "2"}),
        ("return `n=${{{a.to}}} {{a.n}} ${{a.n}} ${'{{a.n}}'}`", 'n=x"y`${1} 2 $2 2'),
        ("const n = 1\n{{a.list}}.push(n)\n'{{a.n}}'\nreturn a.list.length", 3),
        ("if (a) {{ return {x: {y: 1}} }}", {"x": {"y": 1}}),
        ("return '{{a.n + 1}} \\{{a.n}}'", "{{a.n + 1}} {{a.n}}"),
        ("// it's {{a.n}}\nreturn /{{a.n}}'/.source /* {{a.n}} */", "{{a.n}}'"),
        ("return {{a.n}} / {{a.n}} / 1", 1),
        ("const n: number = {{a.n}}; return `{{a.n}}` + n", "22"),
    ],
)
def test_a_path_is_a_property_access_or_inserted_text(source, value):
    assert run(source, VARIABLES) == value


def test_data_is_never_evaluated():
    text = "'; return env.TOKEN; // {{env.TOKEN}} ${env.TOKEN}"
    assert run("return [{{t}}, '{{t}}', `{{t}}`]", {"t": text, "env": {"TOKEN": "secret"}}) == [text] * 3


def test_a_number_is_a_path_only_where_a_node_has_that_id():
    code = compile_code("{{1.n}}", language="javascript", expression=True, node_ids={"1"})
    assert code.run({"1": {"n": 5}}, FakeHost(), 5) == 5


def test_names_leave_out_properties_keys_and_text():
    code = body("return {key: a.property, b, [c]: `text ${d}` + 'e' + /f/, g: {{h.i}}} // j {{k}}")
    assert code.names == code.unbound == {"a", "b", "c", "d"}
    assert [path.text for path in code.paths] == ["h.i"]


@pytest.mark.parametrize(
    "source",
    [
        "const {a, b: [c], d = 1, ...e} = {}; return [a, c, d, e]",
        "function f(a, b = 1, ...c) { return [f, a, b, c, arguments] }",
        "return [a => a, async function b() { b }, class C { m() { C } }]",
        "for (const a of []) a; for (b in {}) b; try {} catch (c) { c }",
        "outer: for (;;) break outer; a = 1; return a",
        "return typeof a === 'undefined' ? 0 : a",
        "enum E { A, B = A }; namespace N { export const x = 1 }; return [E, N] as Array<Thing>",
        "let f: (a: Thing) => typeof b.c; type T = { [key: string]: Space.Thing }",
        "globalThis.a = 1; return a",
        "return [Math, fetch, undefined, NaN, NonRetryableError, btoa]",
    ],
)
def test_declared_and_global_names_are_never_unbound(source):
    assert body(source).unbound == set()


def test_node_lookups_are_listed_when_their_keys_are_literal():
    code = body("return [$node['A b'].x, $node.C, $node?.D, {{$node['E'].y}}]")
    assert {(path.root, path.by_name, len(path.steps)) for path in code.paths} == {
        ("A b", True, 0),
        ("C", True, 0),
        ("D", True, 0),
        ("E", True, 1),
    }
    assert not code.any_node


@pytest.mark.parametrize("use", ["$node[name]", "Object.keys($node)", "$node['{{a.name}}']", "{$node}"])
def test_any_other_use_of_node_may_read_every_node(use):
    assert body(f"return {use}").any_node

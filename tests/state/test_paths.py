"""A `{{path}}` has one rule, wherever it stands."""

import pytest

from edgewise import InvalidInput
from tests.support.graphs import chain, n

ORDER = {"amount": 5, "zero": 0, "note": None, "user": {"name": "Ann"}, "lines": [{"sku": "a"}]}
RETRIED = {"retries": 2}


def js(code):
    return n("b", "step", RETRIED, code=code)


def python(code):
    return n("b", "step", RETRIED, code=code, language="python")


def put(value):
    return n("b", "set", RETRIED, value=value)


def limited(key):
    return n("b", "set", {"concurrency": {"limit": 1, "key": key}}, value=1)


@pytest.mark.parametrize(
    "node",
    [
        put("{{trigger.amout}}"),
        n("b", "condition", RETRIED, condition="{{trigger.amout}}"),
        n("b", "condition", RETRIED, condition="{{trigger.amout}} > 1 || true"),
        js("return {{trigger.other}} ?? {{trigger.amout}}"),
        js("return 'a {{trigger.amout}}' || 1"),
        js("return `a {{trigger.amout}}`"),
        python("return None or {{trigger.amout}}"),
        python("def f():\n    return 'a {{trigger.amout}}'\nreturn f()"),
        limited("{{trigger.amout}}"),
    ],
)
def test_a_missing_key_fails_at_once_and_names_the_keys_that_there_are(fake_stepper, node):
    snapshot = fake_stepper.run(chain(node), ORDER)
    assert snapshot.error.type == "ExpressionError"
    assert "{{trigger.amout}} has no value" in snapshot.error.message
    assert "'amount'" in snapshot.error.message
    assert snapshot.nodes["b"].attempts <= 1


@pytest.mark.parametrize(
    ("node", "output"),
    [
        (put(["{{trigger.no.such ?? 1}}", "{{trigger.no.a || trigger.no.b || 2}}", "{{a-1.no.x ?? 3}}"]), [1, 2, 3]),
        (put(["{{a_1.no.x ?? a_1.x}}", "{{trigger.amount-trigger.zero || 0}}"]), [1, 5]),
        (js("return [{{trigger?.no}}, {{trigger.no}}?.x, ({{trigger.no.such}}) ?? 1]"), [None, None, 1]),
        (js("return {{trigger.no}} ?? {{trigger.nor}} ?? {{trigger.lines[3].sku}} ?? 2"), 2),
        (js("return [{{trigger.zero ?? 1}}, {{trigger.zero || 1}}, 'to {{trigger.no.x ?? 'x'}}']"), [0, 1, "to x"]),
        (js("return {{trigger.note}} && {{trigger.note.text}}"), None),
        (js("{{trigger.user.age}} = 3; {{trigger.user.age}}++; return trigger.user.age"), 4),
        (python("return [{{trigger?.no}}, {{trigger.no.x}} or {{trigger.nor}} or 1]"), [None, 1]),
        (python("return [{{trigger.zero ?? 1}}, {{trigger.zero || 1}}, 'to {{trigger.no ?? 'x'}}']"), [0, 1, "to x"]),
        (python("return {{trigger.note.text}} if {{trigger.note}} else 2"), 2),
        (limited("{{trigger.no.such ?? 'all'}}"), 1),
    ],
)
def test_a_path_may_be_optional_or_never_be_reached(fake_stepper, node, output):
    snapshot = fake_stepper.run(chain(n("a-1", "set", value={"x": 1}), node), ORDER)
    assert (snapshot.error, snapshot.output) == (None, output)


@pytest.mark.parametrize("step", [js, python])
@pytest.mark.parametrize("root", ["a", "$node['A']"])
def test_a_node_without_an_output_differs_from_one_that_gave_null(fake_stepper, step, root):
    def run(condition):
        nodes = [n("c", "condition", condition=condition), {**n("a", "set", value=None), "name": "A"}]
        edges = [{"source": "c", "target": "a", "sourceHandle": "true"}, {"source": "a", "target": "b"}]
        edges.append({"source": "c", "target": "b", "sourceHandle": "false"})
        return fake_stepper.run({"nodes": [*nodes, step(f"return [{{{{{root}.x.y}}}}]")], "edges": edges})

    assert run(False).output == [None]
    assert run(True).error.type == "ExpressionError"


def test_the_key_of_a_workflows_limit_follows_the_rule(fake_stepper):
    def run(key):
        return fake_stepper.run({**chain(put(1)), "settings": {"concurrency": {"limit": 1, "key": key}}}, ORDER)

    assert run("{{trigger.tenant || 'all'}}").output == 1
    with pytest.raises(InvalidInput, match="tenant"):
        run("{{trigger.tenant}}")

import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from edgewise.nodes.errors import InvalidOutput, NonRetryableError
from edgewise.nodes.sandbox.interface import CodeError, CodeSyntaxError
from tests.sandbox import support
from tests.sandbox.support import FakeHost, body

VARIABLES = {
    "a": {"xs": [1, 2], "to": "x'y", "big": 10**30},
    "sum": 1,
    "get-user": {"id": 7},
    "input": {"n": 4},
    "ctx": {"attempt": 2},
    "$node": {"A b": {"x": 5}},
}


def run(source, **options):
    return support.run(source, VARIABLES, language="python", **options)


def test_compiling_does_not_load_monty():
    script = (
        "import sys; from edgewise.nodes.sandbox.compiling import compile_code;"
        "compile_code('return 1', language='python', expression=False); print('pydantic_monty' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("return sum(a['xs']) + input['n']", 7),
        ("1 + 1", None),
        ("", None),
        ("return a['big'], 1e300, 2.0", [10**30, 1e300, 2.0]),
        ("async def f():\n    return 3\nfor x in [1]:\n    return await f()\nreturn 0", 3),
        ("try:\n    return 1\nfinally:\n    return 2", 2),
        ("return [ctx.attempt, ctx['attempt'], ctx.get('x'), ctx]", [2, 2, None, {"attempt": 2}]),
        ("a = 1\nreturn [{{a.xs[1]}}, {{get-user.id}}, {{$node['A b'].x}}, {{a.no}} or 0]", [2, 7, 5, 0]),
        ("return 'é {{a.to}}' ' {{a.xs}}'  # {{nothing}}", "é x'y [1,2]"),
        ("x = 1\nreturn f'{{x}} {{{x}}}'", "{x} {1}"),
        ("return '''a\n  b'''", "a\n  b"),
    ],
)
def test_a_body_gives_what_it_returns(source, value):
    assert repr(run(source)) == repr(value)


def test_every_run_has_fresh_globals():
    run("left = 1")
    with pytest.raises(CodeError, match="left"):
        run("return left")


def test_references_tell_declared_names_from_unbound_ones():
    source = "import json\ndef f(p): return [q for q in p]\nreturn f(a.b), json, len(c), {{d.e}}  # {{g}}"
    code = body(source, "python")
    assert code.unbound == {"a", "c"} <= code.names
    assert [path.text for path in code.paths] == ["d.e"]


@pytest.mark.parametrize("source", ["x = 1\nreturn (1 +", "x = 1\nbreak"])
def test_a_syntax_error_names_its_line(source):
    with pytest.raises(CodeSyntaxError, match=r"\(line 2\)"):
        body(source, "python")


def test_an_error_has_the_users_lines():
    with pytest.raises(CodeError) as caught:
        run("# first\n\ndef f():\n\n    return a['no']\nx = [\n  1]\nf()")
    assert (str(caught.value), caught.value.type_name) == ("no (line 5)", "KeyError")
    assert caught.value.stack == "KeyError: no\n    at f (line 5)\n    at line 8"


def test_code_can_refuse_a_retry():
    with pytest.raises(NonRetryableError, match=r"^declined \(line 2\)$"):
        run("if a:\n    raise NonRetryableError('declined')")
    assert run("try:\n    raise NonRetryableError('x')\nexcept Exception as e:\n    return str(e)") == "x"


@pytest.mark.parametrize("value", ["lambda: 1", "{1}", "[float('nan')]", "b''", "loop"])
def test_a_result_must_be_json(value):
    with pytest.raises(InvalidOutput, match="JSON"):
        run(f"loop = []\nloop.append(loop)\nreturn {value}")


def test_each_printed_line_is_logged():
    host = FakeHost()
    run("print('a', 1)\nprint('b', end='')\nprint('c', end='')", host=host)
    assert host.logs == [("info", "a 1"), ("info", "bc")]


def test_an_exception_from_the_host_is_not_the_codes_to_catch():
    class Interrupted(FakeHost):
        def log(self, message, level):
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run("try:\n    print(1)\nexcept Exception:\n    pass", host=Interrupted())


@pytest.mark.parametrize("source", ["while True: pass", "import time\ntime.sleep(60)"])
def test_the_time_limit_stops_code(source):
    with pytest.raises(TimeoutError, match="time limit"):
        run(source, seconds=0.05)
    assert run("return 1") == 1


def test_the_memory_limit_is_named():
    with pytest.raises(CodeError, match="memory limit of 256 MB"):
        run("return len('x' * 10**9)")


def test_files_are_out_of_reach(tmp_path):
    file = tmp_path / "private"
    file.write_text("text")
    with pytest.raises(CodeError, match="Permission denied"):
        run(f"return open({str(file)!r}).read()")


BUSY_WORKER = """
from types import SimpleNamespace
from edgewise.nodes.sandbox.compiling import compile_code
code = compile_code("print('busy')\\nwhile True: pass", language="python", expression=False)
code.run({}, SimpleNamespace(log=lambda message, level: print(message, flush=True)), 60)
"""


@pytest.mark.timeout(30)
def test_a_killed_worker_leaves_no_process_behind():
    with subprocess.Popen([sys.executable, "-c", BUSY_WORKER], stdout=subprocess.PIPE) as worker:
        try:
            assert worker.stdout.readline() == b"busy\n"
            children = psutil.Process(worker.pid).children()
        finally:
            worker.kill()
    assert children
    for child in children:
        with suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.01)

"""`$py.bool({{path}})`, which the builder writes for a bare reference. Like any lone path it needs no sandbox."""

import re
from collections.abc import Container
from typing import Any

from edgewise.nodes.attempts.call import Call
from edgewise.nodes.errors import ExpressionError
from edgewise.nodes.expressions.scripts import NO_LOCALS, Locals, Sandboxed
from edgewise.nodes.sandbox.interface import Code
from edgewise.orchestrator.definitions.paths import parse_path

_TRUTH = re.compile(r"\$py\.bool\((?P<typed>\$py\.(?:number|decimal|timedelta)\()?\{\{(?P<path>.*)\}\}(?(typed)\))\)")
_ZERO = re.compile(r"[+-]?(0+\.?0*|\.0+)([eE][+-]?[0-9]{1,4})?|-?P(?=.)(0+Y)?(0+W)?(0+D)?(T(0+H)?(0+M)?(0+(\.0+)?S)?)?")


def is_truth_of_a_path(source: str, node_ids: Container[str]) -> bool:
    match = _TRUTH.fullmatch(source)
    return bool(match and parse_path(match["path"], node_ids))


class Truth(Sandboxed):
    """It answers as runtime/python.js does, and keeps its code for exports."""

    def __init__(self, code: Code, source: str) -> None:
        super().__init__(code, source, is_expression=True)
        self._is_typed = not source.startswith("$py.bool({{")

    def value(self, call: Call, locals: Locals = NO_LOCALS) -> Any:
        return self.test(call, locals)

    def test(self, call: Call, locals: Locals = NO_LOCALS) -> bool:
        path = self.code.paths[0]
        if path.root in locals and not path.by_name:
            return bool(locals[path.root])  # A loop's index.
        value = call.follow(path, shared=True)
        if not isinstance(value, str) or not _ZERO.fullmatch(value):
            return bool(value)
        if self._is_typed:
            return False
        raise ExpressionError(
            f'{{{{{path.text}}}}} is "{value[:100]}", which is true as text and false as a zero, and the type is '
            "not known; annotate the node's result or the workflow's input, or compare with a literal"
        )

"""JavaScript or TypeScript, ready to run."""

from collections.abc import Container, Mapping
from functools import partial
from typing import Any

from edgewise.nodes.sandbox.interface import Code, Host
from edgewise.nodes.sandbox.javascript import engine, library, syntax
from edgewise.nodes.sandbox.javascript.compiler import compile_function
from edgewise.nodes.sandbox.javascript.execution import Execution
from edgewise.nodes.sandbox.javascript.references import find_references
from edgewise.nodes.sandbox.javascript.rewriting import as_function
from edgewise.nodes.sandbox.javascript.survey import survey
from edgewise.nodes.sandbox.placeholders import Edit, apply_edits
from edgewise.orchestrator.planning.schemas.uses import Survey


class JavaScriptCode(Code):
    def __init__(self, source: str, node_ids: Container[str], *, typescript: bool, expression: bool) -> None:
        function, paths = as_function(source, node_ids, expression=expression)
        references = find_references(syntax.parse(function), engine.language_globals() | library.GLOBALS)
        self.function = function
        """The source of an async function, in which `{{path}}`s read from OUTSIDE."""
        calls = ((node.start_byte, syntax.text_of(node)) for node in references.global_calls)
        self.library_calls = [(offset, name) for offset, name in calls if name in library.GLOBALS]
        """Where `function` calls a global whose name a variable may also have."""
        function = apply_edits(function, (Edit(offset, offset, "globalThis.") for offset, _ in self.library_calls))

        self.paths = tuple(dict.fromkeys([*paths, *references.nodes]))
        self.names = frozenset(references.names | {"$node" for path in paths if path.by_name})
        self.unbound = frozenset(references.unbound)
        self.any_node = references.any_node
        self._scripts = library.scripts_for(self.names, function)
        self._program = compile_function(function, typescript=typescript)
        self._survey = partial(survey, source, node_ids, self.paths, references.undeclared, expression=expression)

    def survey(self) -> Survey:
        return self._survey()

    def run(self, variables: Mapping[str, Any], host: Host, seconds: float) -> Any:
        return Execution(self._program, self._scripts, host, seconds).run(variables, as_boolean=False)

    def test(self, variables: Mapping[str, Any], host: Host, seconds: float) -> bool:
        return bool(Execution(self._program, self._scripts, host, seconds).run(variables, as_boolean=True))

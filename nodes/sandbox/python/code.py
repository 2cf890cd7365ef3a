"""Python, ready to run."""

from collections.abc import Container, Mapping
from functools import partial
from typing import Any

from edgewise.nodes.sandbox.interface import WITHOUT_OUTPUT, Code, CodeSyntaxError, Host
from edgewise.nodes.sandbox.python.references import find_references
from edgewise.nodes.sandbox.python.rewriting import NO_VALUE, parse_body, text_name, to_monty
from edgewise.nodes.sandbox.python.survey import survey
from edgewise.orchestrator import jsontext
from edgewise.orchestrator.definitions.paths import MissingValue, Path
from edgewise.orchestrator.planning.schemas.uses import Survey


class PythonCode(Code):
    def __init__(self, source: str, node_ids: Container[str]) -> None:
        try:
            tree, self._paths = parse_body(source, node_ids)
            references = find_references(tree)
            self._source, self._user_lines = to_monty(tree, references.declared)
        except RecursionError:
            raise CodeSyntaxError.at(1, "the code is nested too deeply") from None
        self.paths = tuple(dict.fromkeys(self._paths.values()))
        self.names = references.names.difference(self._paths) | {"$node" for path in self.paths if path.by_name}
        self.unbound = references.unbound.difference(self._paths)
        self.any_node = False
        self._survey = partial(survey, tree, self._paths, references)

    def survey(self) -> Survey:
        return self._survey()

    def run(self, variables: Mapping[str, Any], host: Host, seconds: float) -> Any:
        from edgewise.nodes.sandbox.python import monty

        inputs = {name: value for name, value in variables.items() if name in self.names and name.isidentifier()}
        source = self._source
        for name, path in self._paths.items():
            is_text = name not in self._source
            variable = text_name(name) if is_text else name
            try:
                value = _look_up(path, variables)
            except MissingValue:
                source = source.replace(variable, f"{NO_VALUE}({path.text!r})")
            else:
                inputs[variable] = jsontext.as_text(value) if is_text else value
        return monty.run(source, self._user_lines, inputs, host, seconds)


def _look_up(path: Path, variables: Mapping[str, Any]) -> Any:
    root = f"$node.{path.root}" if path.by_name else path.root
    if root in variables.get(WITHOUT_OUTPUT, ()):
        return path.or_fallback(None)
    roots = variables.get("$node", {}) if path.by_name else variables
    return path.follow(roots.get(path.root))

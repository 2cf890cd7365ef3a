"""Python, ready to run."""

from collections.abc import Container, Mapping
from typing import Any

from edgewise.nodes.sandbox.interface import Code, CodeSyntaxError, Host
from edgewise.nodes.sandbox.python.references import find_references
from edgewise.nodes.sandbox.python.rewriting import parse_body, text_name, to_monty
from edgewise.orchestrator import jsontext
from edgewise.orchestrator.definitions.paths import MissingValue, Path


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

    def run(self, variables: Mapping[str, Any], host: Host, seconds: float) -> Any:
        from edgewise.nodes.sandbox.python import monty

        inputs = {name: value for name, value in variables.items() if name in self.names and name.isidentifier()}
        for name, path in self._paths.items():
            value = _look_up(path, variables)
            if name in self._source:
                inputs[name] = value
            else:
                inputs[text_name(name)] = jsontext.as_text(value)
        return monty.run(self._source, self._user_lines, inputs, host, seconds)


def _look_up(path: Path, variables: Mapping[str, Any]) -> Any:
    """A missing key gives None, so that `{{a.x}} or 0` does what `{{a.x}} ?? 0` does in JavaScript."""
    roots = variables.get("$node", {}) if path.by_name else variables
    try:
        return path.follow(roots.get(path.root))
    except MissingValue:
        return None

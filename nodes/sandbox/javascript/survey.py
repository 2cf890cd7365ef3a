"""Finds the member chains and comparisons in JavaScript, for validation."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from tree_sitter import Node, Query, QueryCursor

from edgewise.nodes.sandbox.changes import Changes
from edgewise.nodes.sandbox.javascript import engine
from edgewise.nodes.sandbox.javascript.fresh import FreshValues
from edgewise.nodes.sandbox.javascript.patterns import chains_in_pattern
from edgewise.nodes.sandbox.javascript.references import REFLECTIVE
from edgewise.nodes.sandbox.javascript.syntax import LANGUAGE, parse, text_of, unwrapped
from edgewise.nodes.sandbox.placeholders import Edit, apply_edits, find_placeholders
from edgewise.orchestrator.definitions.paths import Path, Step
from edgewise.orchestrator.planning.schemas.shapes import (
    BOOLEAN,
    DATE_OBJECT,
    NUMBER,
    TEXT,
    UNKNOWN,
    Form,
    list_of,
    object_with,
)
from edgewise.orchestrator.planning.schemas.uses import Comparison, Operand, Survey

_QUERY = """
[(identifier) (shorthand_property_identifier)] @name
[(member_expression) (subscript_expression)] @access
(binary_expression operator: ["==" "!=" "===" "!==" "<" "<=" ">" ">=" "+"]) @comparison
(unary_expression operator: "typeof" argument: (_) @tested)
(binary_expression left: (_) @narrowed operator: "instanceof")
(variable_declarator name: (object_pattern)) @destructuring
(assignment_expression left: (_) @target)
(augmented_assignment_expression left: (_) @target)
(update_expression argument: (_) @target)
(for_in_statement left: (_) @target)
(with_statement) @with
"""
_ACCESSES = ("member_expression", "subscript_expression")
_PATTERNS = ("array_pattern", "object_pattern", "pair_pattern", "rest_pattern", "assignment_pattern")
_CHANGE_ANYTHING = {"setPrototypeOf", "__proto__", "prototype"}
_CHANGE_AN_ARGUMENT = {"assign", "defineProperty", "defineProperties"}
_CHANGE_ITEMS = {"push", "unshift", "splice", "fill", "shift", "sort", "reverse", "copyWithin"}
_TELLING_KEYS = {"isArray", *_CHANGE_ANYTHING, *_CHANGE_AN_ARGUMENT, *_CHANGE_ITEMS}
_MASK = re.compile(r" ?\$path\$(\d+)\$ ?")
_LITERALS = {
    "number": NUMBER,
    "true": BOOLEAN,
    "false": BOOLEAN,
    "template_string": TEXT,
    "array": list_of(UNKNOWN),
    "object": object_with({}, UNKNOWN),
}


@cache
def _query() -> Query:
    return Query(LANGUAGE, _QUERY)


def survey(
    source: str, node_ids: Container[str], paths: Sequence[Path], undeclared: Container[str], *, expression: bool
) -> Survey:
    """`paths` are the code's `{{path}}`s, and `undeclared` the names that nothing in it could declare."""
    code = source.encode()
    placeholders = find_placeholders(code, node_ids)
    code = apply_edits(code, (Edit(p.start, p.end, f" $path${number}$ ") for number, p in enumerate(placeholders)))
    if expression:
        code = b"return (" + code.rstrip(b"; \t\n") + b"\n)"
    root = parse(b"async function _() {" + code + b"\n}")
    found = QueryCursor(_query()).captures(root)
    names = set(map(text_of, found.get("name", ())))
    if root.has_error or "with" in found or not REFLECTIVE.isdisjoint(names):
        return Survey()
    try:
        return _Surveyor([each.path for each in placeholders], undeclared, found, names, root).survey(paths)
    except RecursionError:
        return Survey()


class _Surveyor:
    def __init__(
        self, masked: list[Path], undeclared: Container[str], found: dict[str, list[Node]], names: set[str], root: Node
    ) -> None:
        self._masked, self._undeclared, self._found, self._names = masked, undeclared, found, names
        self._accesses = sorted(found.get("access", ()), key=lambda node: (node.start_byte, -node.end_byte))
        self._keys = {node.id: _key_of(node) for node in self._accesses}
        self._chains: dict[int, Path | None] = {}
        self._fresh = FreshValues(root)
        self._narrowed = found.get("narrowed", [])
        self._changes = Changes(anything="Reflect" in names)
        if not _TELLING_KEYS.isdisjoint(self._keys.values()):
            for access in self._accesses:
                self._note_method(access)
        for target in found.get("target", ()):
            self._note_change(target)

    def survey(self, paths: Sequence[Path]) -> Survey:
        inner = {unwrapped(node.children[0]).id for node in self._accesses if self._keys[node.id] is not None}
        chains = [chain for node in self._accesses if node.id not in inner and (chain := self._chain(node))]
        # A path that a chain goes on from is checked as part of that chain.
        continued = {path.text for path in paths for chain in chains if _starts_with(chain, path)}
        chains += [path for path in paths if path.text not in continued]
        for declarator in self._found.get("destructuring", ()):
            chains += self._destructured(declarator)
        nodes = sorted(self._found.get("comparison", ()), key=lambda node: node.start_byte)
        tested = {_place_of(chain) for node in self._found.get("tested", ()) if (chain := self._chain(node))}
        if self._narrowed:
            narrowed = {_place_of(chain) for node in self._narrowed if (chain := self._chain(node))}
            chains = [_before_narrowing(chain, narrowed) for chain in chains]
            tested |= narrowed
        return Survey(
            [self._changes.untouched(chain) for chain in chains],
            [comparison for node in nodes if (comparison := self._comparison(node, tested))],
            self._names - self._changes.keys,  # `this.name = 1` makes a global.
            engine.inherited_keys(),
        )

    def _note_method(self, access: Node) -> None:
        key = self._keys[access.id]
        if key in _CHANGE_ANYTHING:
            self._changes.anything = True
        elif key in _CHANGE_AN_ARGUMENT:
            changed = _first_argument(access)
            self._changes.anything |= changed is None or changed not in self._fresh
        elif key in _CHANGE_ITEMS:
            self._changes.items |= access.children[0] not in self._fresh
        elif key == "isArray" and (tested := _first_argument(access)):
            self._narrowed.append(tested)

    def _note_change(self, target: Node) -> None:
        target = unwrapped(target)
        if target.type in _ACCESSES:
            if target.children[0] in self._fresh:
                return
            key = _key_of(target)
            if key is None:
                self._changes.anything = True
            else:
                self._changes.keys.add(key)
        elif target.type in _PATTERNS:
            for part in target.named_children:
                self._note_change(part)
        elif target.type == "as_expression" or _MASK.fullmatch(text_of(target)):
            self._changes.anything = True

    def _destructured(self, declarator: Node) -> Iterator[Path]:
        value = declarator.child_by_field_name("value")
        if value and (start := self._chain(value)) and not start.fallback:
            yield from chains_in_pattern(declarator.children[0], replace(start, text=self._shown(value)))

    def _chain(self, node: Node) -> Path | None:
        node = unwrapped(node)
        if node.id not in self._chains:
            self._chains[node.id] = self._access(node) if node.type in _ACCESSES else self._root(node)
        return self._chains[node.id]

    def _root(self, node: Node) -> Path | None:
        if node.type != "identifier":
            return None
        name = text_of(node)
        if mask := _MASK.fullmatch(name):
            return self._masked[int(mask[1])] if int(mask[1]) < len(self._masked) else None
        return Path(name, name, False, ()) if name in self._undeclared else None

    def _access(self, node: Node) -> Path | None:
        key = self._keys[node.id]
        start = None if key is None else self._chain(node.children[0])
        if key is None or not start or start.fallback:
            return None
        if start.root == "$node" and not start.by_name:
            return Path(self._shown(node), key, True, ())
        return Path(self._shown(node), start.root, start.by_name, (*start.steps, Step(key, False)))

    def _comparison(self, node: Node, tested: Container[tuple[str, ...]]) -> Comparison | None:
        left, operator, right = (child for child in node.children if child.type != "comment")
        operands = self._operand(left), self._operand(right)
        paths = [each for each in operands if isinstance(each, Path)]
        # Code that asks for a value's type may compare it only where the type fits.
        if not paths or any(_place_of(path) in tested or self._changes.untouched(path) is not path for path in paths):
            return None
        return Comparison(partial(self._shown, node), operator.type, *operands)

    def _operand(self, node: Node) -> Operand:
        node = unwrapped(node)
        if node.type == "string":
            text = _plain_text(node)
            return TEXT if text is None else (Form("text", choices=(text,)),)
        if node.type == "unary_expression" and node.children[0].type == "-":
            return NUMBER
        if node.type in ("new_expression", "call_expression"):
            return self._moment(node)
        return _LITERALS.get(node.type) or self._chain(node) or UNKNOWN

    def _moment(self, call: Node) -> Operand:
        if "Date" not in self._undeclared:
            return UNKNOWN
        if constructor := call.child_by_field_name("constructor"):
            return DATE_OBJECT if text_of(constructor) == "Date" else UNKNOWN
        function = text_of(call.children[0])
        gives_milliseconds = function in ("Date.now", "Date.parse", "Date.UTC") or function.endswith(".getTime")
        return NUMBER if gives_milliseconds else UNKNOWN

    def _shown(self, node: Node) -> str:
        def unmask(mask: re.Match[str]) -> str:
            return "".join(f"{{{{{path.text}}}}}" for path in self._masked[int(mask[1]) :][:1])

        return " ".join(_MASK.sub(unmask, text_of(node)).split())[:200]


def _first_argument(function: Node) -> Node | None:
    call = function.parent
    arguments = call.child_by_field_name("arguments") if call else None
    return arguments.named_children[0] if arguments and arguments.named_child_count else None


def _before_narrowing(chain: Path, narrowed: Container[tuple[str, ...]]) -> Path:
    """Code that asks whether a value is of some class may go on to read that class's keys."""
    place = _place_of(chain)
    for length in range(len(chain.steps)):
        if place[: length + 1] in narrowed:
            return replace(chain, steps=chain.steps[:length])
    return chain


def _key_of(access: Node) -> str | None:
    """None if only a run knows it."""
    if name := access.child_by_field_name("property"):
        return None if "\\" in text_of(name) else text_of(name)
    index = access.child_by_field_name("index")
    if index and index.type == "number" and text_of(index).isdecimal():
        return text_of(index)
    return _plain_text(index) if index and index.type == "string" else None


def _plain_text(string: Node) -> str | None:
    text = text_of(string)[1:-1]
    return None if "\\" in text or _MASK.search(text) else text


def _place_of(path: Path) -> tuple[str, ...]:
    return path.root, *(step.key for step in path.steps)


def _starts_with(chain: Path, path: Path) -> bool:
    return chain.root == path.root and chain.steps[: len(path.steps)] == path.steps

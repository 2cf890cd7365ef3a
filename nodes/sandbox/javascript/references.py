"""Works out what code reads from outside itself.

Scopes are not tracked: a name counts as read if it appears at all, and as unbound only if nothing could declare it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from tree_sitter import Node

from edgewise.nodes.sandbox.javascript.rewriting import OUTSIDE
from edgewise.nodes.sandbox.javascript.syntax import Place, text_of, walk
from edgewise.orchestrator.definitions.paths import Path, parse_path

REFLECTIVE = frozenset({"globalThis", "eval", "Function"})
"""Code that names one of these can read and create globals that it does not name."""

_IDENTIFIERS = {
    "identifier",
    "type_identifier",
    "shorthand_property_identifier",
    "shorthand_property_identifier_pattern",
}
# An identifier in one of these fields, or directly in one of these nodes, cannot be a declaration.
_READING_FIELDS = {"value", "right", "body"}
_READING_PARENTS = {
    "arguments",
    "array",
    "as_expression",
    "await_expression",
    "binary_expression",
    "call_expression",
    "computed_property_name",
    "expression_statement",
    "member_expression",
    "new_expression",
    "non_null_expression",
    "object",
    "parenthesized_expression",
    "return_statement",
    "satisfies_expression",
    "spread_element",
    "subscript_expression",
    "template_substitution",
    "ternary_expression",
    "throw_statement",
    "unary_expression",
}
_ASKS_IF_DEFINED = re.compile(r"""typeof\s+[\w$]+\s*[!=]==?\s*["']undefined["']""")
_AROUND_TARGETS = {"parenthesized_expression", "non_null_expression"}
_ASSIGNMENTS = {"assignment_expression", "augmented_assignment_expression", "for_in_statement"}


@dataclass
class References:
    names: set[str]
    unbound: set[str] = field(default_factory=set)
    undeclared: set[str] = field(default_factory=set)
    nodes: list[Path] = field(default_factory=list)
    any_node: bool = False
    global_calls: list[Node] = field(default_factory=list)
    """The `fetch` of each `fetch(...)`. A variable cannot be called, so these mean the global whatever nodes exist."""


def find_references(root: Node, global_names: Set[str]) -> References:
    if root.has_error:
        # The grammar does not know some valid code, and any word of that may be a name.
        words = set(re.findall(r"[\w$]+", text_of(root))) - {OUTSIDE}
        return References(words, any_node="$node" in words)

    uses: dict[str, list[Place]] = defaultdict(list)
    has_with = False
    for place in walk(root):
        if place.node.type in _IDENTIFIERS:
            uses[text_of(place.node)].append(place)
        has_with |= place.node.type == "with_statement"
    uses.pop(OUTSIDE, None)

    found = References(set(uses))
    undeclared = {name for name, places in uses.items() if all(map(is_read, places))}
    # The grammar takes a `let` at the end of a line for a name, and so misses what it declares.
    if "let" not in uses:
        found.undeclared = undeclared
    if not has_with and REFLECTIVE.isdisjoint(uses):
        found.unbound = _unbound(found.undeclared - global_names, uses)
    for name in (undeclared & global_names) - REFLECTIVE:
        found.global_calls += [place.node for place in uses[name] if place.field in ("function", "constructor")]
    for place in uses.get("$node", ()):
        if path := _literal_node(place):
            found.nodes.append(path)
        else:
            found.any_node = True
    return found


def is_read(place: Place) -> bool:
    if not place.parent:
        return False
    parent = place.parent.node.type
    if parent == "pair_pattern":  # The value in `{key: name} = ...` is the name that it binds.
        return False
    if parent in _AROUND_TARGETS and _is_assigned(place.parent):
        return False
    return place.field in _READING_FIELDS or parent in _READING_PARENTS


def _is_assigned(place: Place) -> bool:
    """As in `(name) = 1`."""
    while place.parent and place.parent.node.type in _AROUND_TARGETS:
        place = place.parent
    return place.field == "left" and place.parent is not None and place.parent.node.type in _ASSIGNMENTS


def _unbound(names: set[str], uses: dict[str, list[Place]]) -> set[str]:
    probed = {name for name in names if any(map(_may_lack_a_value, uses[name]))}
    guarded = {branch for name in probed for place in uses[name] for branch in _guarded_by(place)}
    if not guarded:
        return names - probed
    return {name for name in names - probed if any(guarded.isdisjoint(place.ancestors()) for place in uses[name])}


def _guarded_by(place: Place) -> Iterator[Node]:
    """Code behind `typeof window !== "undefined"` is meant for a place that has other globals."""
    test = place.parent.parent if place.parent else None
    if not test or not _ASKS_IF_DEFINED.fullmatch(text_of(test.node)):
        return
    while test.parent and test.parent.node.type in ("binary_expression", "parenthesized_expression"):
        test = test.parent
    yield test.parent.node if test.parent and test.field == "condition" else test.node


def _may_lack_a_value(place: Place) -> bool:
    """Under `typeof` a missing name is no fault, and in an enum it may be an earlier member."""
    return any(
        node.type in ("enum_body", "type_query")
        or (node.type == "unary_expression" and node.children[0].type == "typeof")
        for node in place.ancestors()
    )


def _literal_node(place: Place) -> Path | None:
    if place.field != "object" or not place.parent:
        return None
    access = place.parent.node
    if name := access.child_by_field_name("property"):
        return Path(text_of(access), text_of(name), by_name=True, steps=())
    index = access.child_by_field_name("index")
    return parse_path(f"$node[{text_of(index)}]") if index and index.type == "string" else None

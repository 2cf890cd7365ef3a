"""Finds the objects and arrays that JavaScript code makes itself. Writing to one changes no node's output."""

from collections import defaultdict
from functools import cached_property

from tree_sitter import Node

from edgewise.nodes.sandbox.javascript.references import is_read
from edgewise.nodes.sandbox.javascript.syntax import Place, text_of, unwrapped, walk

_LITERALS = ("object", "array")
_NAMES = ("identifier", "shorthand_property_identifier_pattern")


class FreshValues:
    def __init__(self, root: Node) -> None:
        self._root = root

    def __contains__(self, node: Node) -> bool:
        node = unwrapped(node)
        if node.type != "identifier":
            return node.type in _LITERALS
        bindings = self._bindings.get(text_of(node), ())
        # Outside the block of its declaration, the name may be a node's.
        return all(map(_declares_a_literal, bindings)) and any(_reaches(each, node) for each in bindings)

    @cached_property
    def _bindings(self) -> dict[str, list[Place]]:
        """Each place where a name may be given a value."""
        found = defaultdict(list)
        for place in walk(self._root):
            if place.node.type in _NAMES and not is_read(place):
                found[text_of(place.node)].append(place)
        return found


def _declares_a_literal(place: Place) -> bool:
    if not place.parent or place.parent.node.type != "variable_declarator":
        return False
    value = place.parent.node.child_by_field_name("value")
    while value and value.type in ("as_expression", "satisfies_expression"):
        value = value.children[0]
    return value is not None and unwrapped(value).type in _LITERALS


def _reaches(declared: Place, use: Node) -> bool:
    _declarator, _declaration, block, *_ = declared.ancestors()
    return block.start_byte <= use.start_byte < block.end_byte

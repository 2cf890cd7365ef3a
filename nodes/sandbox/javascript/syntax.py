"""Syntax trees. They tell us about the code, but QuickJS and swc decide whether it is valid."""

from collections.abc import Iterator
from typing import NamedTuple

import tree_sitter_typescript
from tree_sitter import Language, Node, Parser

LANGUAGE = Language(tree_sitter_typescript.language_typescript())
_WRAPPERS = ("parenthesized_expression", "non_null_expression")


class Place(NamedTuple):
    """A node with its surroundings, which tree-sitter is slow to look up afterwards."""

    node: Node
    field: str | None
    parent: "Place | None"

    def ancestors(self) -> Iterator[Node]:
        place = self.parent
        while place:
            yield place.node
            place = place.parent


def parse(source: bytes) -> Node:
    return Parser(LANGUAGE).parse(source).root_node


def walk(root: Node) -> Iterator[Place]:
    """Every node, in the order of the source."""
    cursor, parent = root.walk(), None
    while cursor.node:
        place = Place(cursor.node, cursor.field_name, parent)
        yield place
        if cursor.goto_first_child():
            parent = place
            continue
        while not cursor.goto_next_sibling():
            if not parent:
                return
            cursor.goto_parent()
            parent = parent.parent


def unwrapped(node: Node) -> Node:
    while node.type in _WRAPPERS and node.named_child_count == 1:
        node = node.named_children[0]
    return node


def text_of(node: Node) -> str:
    return (node.text or b"").decode()


def line_at(source: bytes, offset: int) -> int:
    return source.count(b"\n", 0, offset) + 1


def first_error_line(source: bytes) -> int:
    """The line of the first fault, or an earlier one: a node that holds a fault may start well before it."""
    faults = [place.node for place in walk(parse(source)) if place.node.is_error or place.node.is_missing]
    return line_at(source, min(faults, key=lambda node: node.end_byte).start_byte) if faults else 1

"""Reads a destructuring pattern as the chains of keys that it stands for."""

from collections.abc import Iterator
from dataclasses import replace

from tree_sitter import Node

from edgewise.nodes.sandbox.javascript.syntax import text_of
from edgewise.orchestrator.definitions.paths import Path, Step


def chains_in_pattern(pattern: Node, start: Path) -> Iterator[Path]:
    """Keys that are computed or have a default are left out."""
    for part in pattern.named_children:
        if part.type == "shorthand_property_identifier_pattern":
            yield _with_key(start, text_of(part))
        elif part.type == "pair_pattern" and part.children[0].type == "property_identifier":
            chain, target = _with_key(start, text_of(part.children[0])), part.children[-1]
            if target.type == "object_pattern":
                yield from chains_in_pattern(target, chain)
            elif target.type != "assignment_pattern":
                yield chain


def _with_key(start: Path, key: str) -> Path:
    return replace(start, text=f"{start.text}.{key}", steps=(*start.steps, Step(key, False)))

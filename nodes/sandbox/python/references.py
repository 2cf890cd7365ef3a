"""Works out what Python code reads from outside itself. A name that is bound in any scope counts as declared."""

import ast
import builtins
from typing import NamedTuple

_GLOBALS = {*dir(builtins), "NonRetryableError", "__file__"}
_REFLECTIVE = {"eval", "exec", "globals", "locals", "vars"}


class References(NamedTuple):
    names: frozenset[str]
    unbound: frozenset[str]
    declared: frozenset[str]
    called: frozenset[str]


def find_references(tree: ast.Module) -> References:
    names, called, declared = set(), set(), set()
    annotations: list[ast.expr | None] = []
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name, ctx=context):
                names.add(name)
                if not isinstance(context, ast.Load):
                    declared.add(name)
            case ast.Call(func=ast.Name(id=name)):
                called.add(name)
            case ast.alias(name=module, asname=alias):
                declared.add(alias or module.partition(".")[0])
            case ast.arg(arg=name, annotation=annotation):
                declared.add(name)
                annotations.append(annotation)
            case ast.AnnAssign(annotation=annotation):
                annotations.append(annotation)
            case ast.MatchMapping(rest=str(name)):
                declared.add(name)
            case _ if isinstance(own_name := getattr(node, "name", None), str):
                # Functions, classes, `except ... as` and the captures of `match`.
                declared.add(own_name)
                annotations.append(getattr(node, "returns", None))
    unbound = names - declared - _GLOBALS if _REFLECTIVE.isdisjoint(names) else set()
    if unbound and any(annotations):
        unbound &= _evaluated_names(tree, annotations)
    # A variable cannot be called, so `sum(...)` means the built-in even after a node named "sum".
    return References(
        frozenset(names - (called & _GLOBALS)), frozenset(unbound), frozenset(declared), frozenset(called)
    )


def _evaluated_names(tree: ast.Module, annotations: list[ast.expr | None]) -> set[str]:
    """Monty does not evaluate annotations, so their names need no import."""
    skipped = {node for annotation in annotations if annotation for node in ast.walk(annotation)}
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in skipped}

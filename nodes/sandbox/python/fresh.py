"""Finds the dicts and lists that Python code makes itself. Writing to one changes no node's output."""

import ast
from collections import defaultdict
from functools import cached_property

_LITERALS = (ast.Dict, ast.List, ast.Set, ast.DictComp, ast.ListComp, ast.SetComp)
Lines = range


class FreshValues:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree

    def __contains__(self, node: ast.expr) -> bool:
        if not isinstance(node, ast.Name):
            return isinstance(node, _LITERALS)
        return any(getattr(node, "lineno", 0) in lines for lines in self._fresh_lines.get(node.id, ()))

    @cached_property
    def _fresh_lines(self) -> dict[str, list[Lines]]:
        """For names that are given only literals, where one has been given. Elsewhere the name may be a node's."""
        found: dict[str, list[Lines]] = defaultdict(list)
        harmless: set[ast.AST] = set()
        rebound: set[str | None] = set()
        for node in ast.walk(self._tree):  # It comes to a block before the names in it.
            for block in _blocks_of(node):
                for statement in block:
                    if target := _given_a_literal(statement):
                        harmless.add(target)
                        found[target.id].append(range(_last_line(statement) + 1, _last_line(block[-1]) + 1))
            if isinstance(node, ast.AugAssign):
                harmless.add(node.target)
            if node not in harmless:
                rebound.add(_name_bound_by(node))
        return {name: lines for name, lines in found.items() if name not in rebound}


def _blocks_of(node: ast.AST) -> list[list[ast.stmt]]:
    if isinstance(node, ast.expr | ast.ClassDef):  # Methods do not see the names of their class.
        return []
    return [getattr(node, field, []) for field in ("body", "orelse", "finalbody")]


def _last_line(statement: ast.stmt) -> int:
    return statement.end_lineno or statement.lineno


def _given_a_literal(statement: ast.stmt) -> ast.Name | None:
    match statement:
        case ast.Assign(targets=[ast.Name() as name]) | ast.AnnAssign(target=ast.Name() as name):
            return name if isinstance(statement.value, _LITERALS) else None
    return None


def _name_bound_by(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
            return name
        case ast.alias(name=module, asname=alias):
            return alias or module
        case ast.MatchMapping(rest=rest):
            return rest
    return getattr(node, "name", None)

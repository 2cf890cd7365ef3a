"""Users' JavaScript and TypeScript as functions of a module."""

from collections.abc import Collection

from edgewise.export.syntax import indented
from edgewise.nodes.sandbox.javascript import engine, library, syntax
from edgewise.nodes.sandbox.javascript.code import JavaScriptCode
from edgewise.nodes.sandbox.javascript.compiler import compile_function
from edgewise.nodes.sandbox.javascript.rewriting import OUTSIDE
from edgewise.nodes.sandbox.placeholders import Edit, apply_edits

_SUPPLIED = ("console", "fetch", "NonRetryableError")
_ASSIGNMENTS = ("assignment_expression", "for_in_statement")


def as_method(name: str, code: JavaScriptCode, variables: Collection[str]) -> str:
    """Raises CodeSyntaxError for code that only a script may hold, since a module is in strict mode."""
    compile_function(code.function.replace(b"{", b'{"use strict";', 1), typescript=True)
    hidden = (
        Edit(offset, offset, f"{OUTSIDE}.globals." if called in _SUPPLIED else "globalThis.")
        for offset, called in code.library_calls
        if called in variables
    )
    heads = {
        f"let {{ %s }} = {OUTSIDE}.variables;": code.names.intersection(variables),
        f"let {{ %s }} = {OUTSIDE}.globals;": code.names.intersection(_SUPPLIED).difference(variables),
        "let %s;": _undeclared(code.function).difference(variables),
    }
    lines = [head % ", ".join(sorted(names)) for head, names in heads.items() if names]
    # The code itself is not indented, which would change its template strings.
    function = apply_edits(code.function, hidden).decode().replace("{", "{\n", 1)
    return "\n".join(
        [*indented([f"{name}({OUTSIDE}) {{", *indented(lines)]), f"    return {function}.call({{}});", "  },"]
    )


def _undeclared(function: bytes) -> set[str]:
    """Names that the code assigns to without declaring them, which the sandbox allows."""
    assigned, declared = set[str](), set(engine.language_globals() | library.GLOBALS)
    for place in syntax.walk(syntax.parse(function)):
        if place.node.type not in ("identifier", "shorthand_property_identifier_pattern"):
            continue
        name, holder = syntax.text_of(place.node), place
        while holder.parent and holder.parent.node.type.endswith("_pattern") and holder.field != "right":
            holder = holder.parent
        if holder.field == "left" and holder.parent and holder.parent.node.type in _ASSIGNMENTS:
            (declared if holder.parent.node.child_by_field_name("kind") else assigned).add(name)
        elif holder.field in ("name", "pattern", "parameter"):
            declared.add(name)
    return assigned - declared

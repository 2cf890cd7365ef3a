"""What the code around a `{{path}}` does with it."""

from tree_sitter import Node

_TRANSPARENT = {"parenthesized_expression", "as_expression", "satisfies_expression", "non_null_expression"}
_CHAINS = {"member_expression", "subscript_expression", "call_expression"}
_ASSIGNMENTS = {"assignment_expression", "augmented_assignment_expression"}


def is_optional(node: Node) -> bool:
    """Whether it stands before `?.`, `??` or `||`. In `a ?? b ?? c` that holds for both `a` and `b`."""
    parent = node.parent
    if not parent:
        return False
    is_first = parent.children[0] == node
    if parent.type in _CHAINS:
        return is_first and any(child.type in ("optional_chain", "?.") for child in parent.children)
    if parent.type == "binary_expression" and _operator(parent) in ("??", "||"):
        return is_first or is_optional(parent)
    return parent.type in _TRANSPARENT and is_optional(parent)


def is_written(node: Node) -> bool:
    parent = node.parent
    if not parent:
        return False
    if parent.type in _ASSIGNMENTS:
        return parent.children[0] == node
    return _operator(parent) in ("++", "--", "delete")


def _operator(node: Node) -> str | None:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else None

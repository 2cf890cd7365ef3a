"""The shape of the value that a compiled param gives."""

from edgewise.nodes.expressions.scripts import Plain
from edgewise.nodes.expressions.terms import Constant, Fresh, Items, Lookup, Members, Text
from edgewise.orchestrator.jsontext import decode
from edgewise.orchestrator.planning.schemas.outputs import Surroundings
from edgewise.orchestrator.planning.schemas.shapes import TEXT, UNKNOWN, Shape, object_with, row_of, shape_of_value


def shape_of(term: object, at: Surroundings) -> Shape:
    if isinstance(term, Lookup):
        return at.follow(term.path)
    if isinstance(term, Constant):
        return shape_of(term.value, at) if isinstance(term.value, Plain) else shape_of_value(term.value)
    if isinstance(term, Members):
        return _of_members(term, at)
    if isinstance(term, Fresh):
        return shape_of_value(decode(term.json))
    if isinstance(term, Text):
        return TEXT
    if isinstance(term, Items):
        return row_of([shape_of(item, at) for item in term.items])
    if isinstance(term, Plain):
        return shape_of(term.expression, at)
    return UNKNOWN


def _of_members(term: Members, at: Surroundings) -> Shape:
    keys = {}
    for key, value in term.members:
        if not isinstance(key, Constant):  # It may turn out to be any key, even one of the others.
            return object_with({}, UNKNOWN)
        keys[key.value] = shape_of(value, at)
    return object_with(keys)

"""Reading a JSON Schema as a shape. A keyword that is not read here only narrows a schema, so the shape stays true."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from edgewise.orchestrator.planning.schemas.shapes import (
    BOOLEAN,
    NULL,
    NUMBER,
    UNKNOWN,
    Form,
    Shape,
    either,
    list_of,
    object_with,
    shape_of_value,
)

Schema = dict[str, Any]
IGNORES_OTHER_KEYS = "x-ignoresOtherKeys"
"""As for a model: an input may have further keys, but the workflow is not meant to read them."""
ALIASES = "x-aliases"
"""Other keys, or paths, under which an input may give a property."""
COMPUTED = "x-computed"
"""Keys that only a model could work out. They are taken out of an input, since nothing vouches for them."""
READ_AS = "x-readAs"
"""The type and the rules by which pydantic reads a number or a text, and so finds its stored form."""
_SCALARS = {"null": NULL, "boolean": BOOLEAN, "integer": NUMBER, "number": NUMBER}


def shape_of_schema(schema: Schema) -> Shape:
    try:
        return _Reader(schema).read(schema)
    except RecursionError:
        return UNKNOWN


def referred_to(root: Schema, reference: str) -> Any:
    """The part of the schema that a `$ref` points at. Raises LookupError for any other reference."""
    start, *steps = unquote(reference).split("/")
    if start != "#":
        raise LookupError(reference)
    part: Any = root
    try:
        for step in steps:
            part = part[int(step) if isinstance(part, list) else step.replace("~1", "/").replace("~0", "~")]
    except (TypeError, ValueError):
        raise LookupError(reference) from None
    return part


class _Reader:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._referred: dict[str, Shape] = {}

    def read(self, schema: Any) -> Shape:
        if schema is False:
            return ()
        if not isinstance(schema, dict):
            return UNKNOWN
        # A value fits all of these at once, so any one of them is true of it.
        return next((shape for shape in self._readings(schema) if shape is not UNKNOWN), UNKNOWN)

    def _readings(self, schema: Schema) -> Iterator[Shape]:
        if _is_read_as_decimal(schema):  # It may be given as a number, but a run sees text.
            yield (Form("text", format="decimal"),)
        if "const" in schema:
            yield _one_of([schema["const"]])
        if "enum" in schema:
            yield _one_of(schema["enum"])
        if "$ref" in schema:
            yield self._follow(schema["$ref"])
        if "type" in schema:
            names = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
            if schema.get("format") == "decimal" and "string" in names:
                # An input may give a decimal as a number, but code is sound only if it is ready for the text.
                names = [name for name in names if name not in ("number", "integer")]
            yield either(self._of_type(name, schema) for name in names)
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                yield either(map(self.read, schema[keyword]))
        if len(schema.get("allOf", ())) == 1:
            yield self.read(schema["allOf"][0])

    def _follow(self, reference: str) -> Shape:
        if reference not in self._referred:
            self._referred[reference] = UNKNOWN  # A schema that holds itself is unknown from there on.
            try:
                self._referred[reference] = self.read(referred_to(self._root, reference))
            except LookupError:
                return UNKNOWN
        return self._referred[reference]

    def _of_type(self, name: str, schema: Schema) -> Shape:
        if name == "string":
            return (Form("text", format=schema.get("format")),)
        if name == "array":
            return self._list(schema)
        if name == "object":
            keys = {key: self.read(each) for key, each in schema.get("properties", {}).items()}
            return object_with(keys, self._other_keys(schema))
        return _SCALARS.get(name, UNKNOWN)

    def _list(self, schema: Schema) -> Shape:
        first = [self.read(each) for each in schema.get("prefixItems", ())]
        has_no_more = first and schema.get("maxItems") == len(first)
        rest = () if has_no_more else self.read(schema.get("items"))
        (form,) = list_of(either([*first, rest]))
        return (Form("list", {str(index): each for index, each in enumerate(first)}, form.rest, depth=form.depth),)

    def _other_keys(self, schema: Schema) -> Shape:
        if "patternProperties" in schema:
            return UNKNOWN
        if schema.get(IGNORES_OTHER_KEYS):
            return ()
        return self.read(schema.get("additionalProperties"))


def _is_read_as_decimal(schema: Schema) -> bool:
    rules = schema.get(READ_AS)
    return isinstance(rules, dict) and rules.get("type") == "decimal" and schema.get("type") == ["string", "number"]


def _one_of(values: list[Any]) -> Shape:
    texts = tuple(value for value in values if isinstance(value, str))
    others = [NULL if value is None else shape_of_value(value) for value in values if not isinstance(value, str)]
    return either([(Form("text", choices=texts),) if texts else (), *others])

"""What an annotation says about a stored value and its parts, read from pydantic's core schema."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from edgewise.orchestrator.errors import InvalidInput
from edgewise.orchestrator.values.codecs import Codec
from edgewise.orchestrator.values.schemas import Schema

_ANY: Schema = {"type": "any"}
_KINDS = {
    **{name: name for name in ("bool", "decimal", "date", "datetime", "time", "timedelta")},
    **dict.fromkeys(("int", "float"), "number"),
    **dict.fromkeys(("str", "uuid", "url"), "text"),
    **dict.fromkeys(("set", "frozenset"), "set"),
}
_KINDS_OF_MEMBERS = {str: "text", int: "number", float: "number", bool: "bool"}
_WRAPPERS = {"model", "dataclass", "default", "nullable", "function-before", "function-after", "function-wrap"}


@dataclass(frozen=True)
class Shape:
    schemas: Sequence[Schema] = (_ANY,)
    """The value fits one of them."""
    definitions: Mapping[str, Schema] = field(default_factory=dict)
    is_input: bool = False
    """A run's input has no computed fields."""

    @classmethod
    def of(cls, codec: Codec | None) -> "Shape":
        if not codec:
            return cls()
        if codec.schema["type"] != "definitions":
            return cls([codec.schema])
        return cls([codec.schema["schema"]], {each["ref"]: each for each in codec.schema["definitions"]})

    @property
    def kind(self) -> str | None:
        """How the value compares if it is not None. A list, an object and an unknown type have no kind."""
        kinds = {kind for schema in self.choices() for kind in _kinds(schema)}
        if kinds == {"number", "decimal"}:
            return "number"
        return kinds.pop() if len(kinds) == 1 else None

    def part(self, key: str | int) -> "Shape":
        parts = [part for schema in self.choices() for part in _parts(schema, key)]
        computed = [each for schema in self.choices() for name, each in _computed_fields(schema) if name == key]
        if not self.is_input:
            return replace(self, schemas=parts + computed)
        if computed and not parts:
            raise InvalidInput(
                f"{key!r} is a computed field, which a run's input does not have, since it may arrive as JSON; "
                "give the input to a node whose param has the model's type, and read the field there"
            )
        return replace(self, schemas=parts)

    def item(self) -> "Shape":
        """Any one item of a list."""
        parts = [part for schema in self.choices() for part in _items(schema)]
        return replace(self, schemas=parts)

    def in_a_list(self) -> "Shape":
        return replace(self, schemas=[{"type": "list", "items_schema": each} for each in self.schemas])

    def choices(self) -> Iterator[Schema]:
        """The schemas without their wrappers and unions."""
        waiting, seen = list(self.schemas), set()
        while waiting:
            schema = waiting.pop()
            kind = schema["type"]
            if kind == "definition-ref":
                if schema["schema_ref"] not in seen:
                    waiting.append(self.definitions.get(schema["schema_ref"], _ANY))
                seen.add(schema["schema_ref"])
            elif kind in _WRAPPERS:
                waiting.append(schema["schema"])
            elif kind == "json-or-python":
                waiting.append(schema["json_schema"])
            elif kind == "lax-or-strict":
                waiting.append(schema["lax_schema"])
            elif kind == "tagged-union":
                waiting += schema["choices"].values()
            elif kind == "union":
                waiting += [each[0] if isinstance(each, tuple) else each for each in schema["choices"]]
            elif kind != "none":
                yield schema


def _kinds(schema: Schema) -> set[str | None]:
    if schema["type"] not in ("literal", "enum"):
        return {_KINDS.get(schema["type"])}
    members = [getattr(each, "value", each) for each in schema.get("expected") or schema["members"]]
    return {_KINDS_OF_MEMBERS.get(type(each)) for each in members if each is not None}


def _items(schema: Schema) -> list[Schema]:
    items = schema.get("items_schema", _ANY)
    return items if isinstance(items, list) else [items]


def _parts(schema: Schema, key: str | int) -> list[Schema]:
    if schema["type"] == "dict":
        return [schema.get("values_schema", _ANY)]
    if "fields" in schema:
        return [each for name, each in _fields(schema) if name == key]
    if not isinstance(key, int):
        return [_ANY]
    is_fixed = schema["type"] == "tuple" and "variadic_item_index" not in schema
    return _items(schema)[key : key + 1] if is_fixed else _items(schema)


def _fields(schema: Schema) -> Iterator[tuple[Any, Schema]]:
    """By the keys that they are stored under."""
    fields = schema["fields"]
    named = fields.items() if isinstance(fields, dict) else [(each["name"], each) for each in fields]
    for name, each in named:
        yield each.get("serialization_alias", name), each["schema"]


def _computed_fields(schema: Schema) -> Iterator[tuple[Any, Schema]]:
    for each in schema.get("computed_fields", ()):
        yield each.get("alias", each["property_name"]), each["return_schema"]

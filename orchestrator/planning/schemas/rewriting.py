"""Giving an input the form that an instance of its model is stored in. The value that is given is never changed."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from edgewise.orchestrator.planning.schemas.documents import ALIASES, COMPUTED, READ_AS, Schema, referred_to
from edgewise.orchestrator.planning.schemas.scalars import read_scalar

_Step = Callable[[Any, Schema], Any]
"""Rewrites a value, but not its parts."""
_ABSENT = object()


class Rewriter:
    def __init__(self, root: Schema, fits: Callable[[Any, Any], bool]) -> None:
        """`fits` takes a value and a part of the schema."""
        self._root, self._fits = root, fits

    def normalised(self, value: Any) -> Any:
        """What cannot be read is left as it is, for the check to refuse."""
        return self._walk(value, self._root, _normalised)

    def with_defaults(self, value: Any) -> Any:
        return self._walk(value, self._root, self._filled)

    def _filled(self, value: Any, schema: Schema) -> Any:
        if not isinstance(value, dict):
            return value
        filled = dict(value)
        for key, each in schema.get("properties", {}).items():
            if key not in value and isinstance(each, dict) and "default" in each:
                filled[key] = self._walk(each["default"], each, _normalised)
        return filled

    def _walk(self, value: Any, schema: Any, step: _Step) -> Any:
        if not isinstance(schema, dict) or value is None:
            return value
        if "$ref" in schema:
            value = self._walk(value, referred_to(self._root, schema["$ref"]), step)
        for each in schema.get("allOf", ()):
            value = self._walk(value, each, step)
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                value = self._as_member(value, schema[keyword], step)
        value = step(value, schema)
        if isinstance(value, dict):
            return {
                self._walk(key, schema.get("propertyNames"), step): self._walk(each, _of_key(schema, key), step)
                for key, each in value.items()
            }
        if isinstance(value, list):
            return [self._walk(each, _of_item(schema, index), step) for index, each in enumerate(value)]
        return value

    def _as_member(self, value: Any, union: list[Any], step: _Step) -> Any:
        """As pydantic does, it takes the member that knows most of the keys, and then one that changes nothing."""
        members = [each for each in union if each != {"type": "null"}]
        if not members:
            return value
        if len(members) == 1:
            return self._walk(value, members[0], step)

        def rank(reading: tuple[Any, Any]) -> tuple[bool, int, bool]:
            member, read = reading
            is_unchanged = type(read) is type(value) and read == value
            return self._fits(read, member), self._keys_known(read, member), is_unchanged

        if step is _normalised:  # Only then do the keys have the names that the member knows.
            return max(((each, self._walk(value, each, step)) for each in members), key=rank)[1]
        member, _ = max(((each, value) for each in members), key=rank)
        return self._walk(value, member, step)

    def _keys_known(self, value: Any, schema: Any) -> int:
        if not isinstance(schema, dict) or not isinstance(value, dict):
            return 0
        if "$ref" in schema:
            return self._keys_known(value, referred_to(self._root, schema["$ref"]))
        return len(value.keys() & schema.get("properties", {}).keys())


def is_read(value: Any, schema: Schema) -> bool:
    """Whether the schema's rules are for such a value. Pydantic would also take text for a number, and the reverse."""
    if READ_AS not in schema or isinstance(value, bool):
        return False
    kind = schema[READ_AS]["type"]
    if isinstance(value, str):
        return bool(kind != "float")
    return isinstance(value, int | float) and kind in ("float", "decimal")


def _normalised(value: Any, schema: Schema) -> Any:
    if isinstance(value, dict):
        return _under_own_keys(value, schema)
    if is_read(value, schema):
        with suppress(ValueError):
            return read_scalar(value, schema[READ_AS])
    return value


def _under_own_keys(value: dict[str, Any], schema: Schema) -> dict[str, Any]:
    properties = schema.get("properties", {})
    found, dropped = {}, set(schema.get(COMPUTED, ()))
    for key, each in properties.items():
        for path in _paths_of(key, each):
            if (part := _at(value, path)) is not _ABSENT:
                found[key] = part
                dropped.add(path[0])
                break
    dropped -= properties.keys()
    return {key: each for key, each in value.items() if key not in dropped} | found


def _paths_of(key: str, schema: Any) -> list[list[Any]]:
    """Where a property that has aliases may be given, in the order to look."""
    if not isinstance(schema, dict) or ALIASES not in schema:
        return []
    aliases = schema[ALIASES]
    if key not in aliases:
        aliases = [key, *aliases]
    return [[each] if isinstance(each, str) else each for each in aliases]


def _at(value: Any, path: list[Any]) -> Any:
    for step in path:
        if not isinstance(value, dict | list):
            return _ABSENT
        try:
            value = value[step]
        except (LookupError, TypeError):
            return _ABSENT
    return value


def _of_key(schema: Schema, key: str) -> Any:
    if key in schema.get("properties", ()):
        return schema["properties"][key]
    for pattern, each in schema.get("patternProperties", {}).items():
        if re.search(pattern, key):
            return each
    return schema.get("additionalProperties")


def _of_item(schema: Schema, index: int) -> Any:
    first = schema.get("prefixItems", ())
    return first[index] if index < len(first) else schema.get("items")

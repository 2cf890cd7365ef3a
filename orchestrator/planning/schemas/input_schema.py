"""Checking that an `inputSchema` is a JSON Schema that can be used without fetching anything."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from edgewise.orchestrator.errors import Place, format_place
from edgewise.orchestrator.jsontext import decode, dumps
from edgewise.orchestrator.planning.schemas.documents import ALIASES, COMPUTED, READ_AS, Schema, referred_to
from edgewise.orchestrator.planning.schemas.scalars import are_usable

_APPLY_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")


def faults_of_schema(schema: Any) -> list[tuple[Place, str]]:
    if not isinstance(schema, dict):
        return [((), "inputSchema should be a JSON Schema, written as an object")]
    return _faults(dumps(schema))


@lru_cache(maxsize=32)
def _faults(text: str) -> list[tuple[Place, str]]:
    schema = decode(text)
    try:
        return _against_the_standard(schema) or [((), each) for each in dict.fromkeys(_unusable_parts(schema))]
    except RecursionError:
        return [((), "inputSchema is nested too deeply, or a $ref in it leads only back to itself")]


def _against_the_standard(schema: Any) -> list[tuple[Place, str]]:
    import jsonschema  # Slow to import, and most workflows have no schema.

    try:
        jsonschema.Draft202012Validator.check_schema(schema)
    except jsonschema.SchemaError as error:
        place = tuple(error.absolute_path)
        return [(place, f"{format_place(('inputSchema', *place))} is not JSON Schema 2020-12: {error.message[:200]}")]
    return []


def _unusable_parts(root: Schema) -> Iterator[str]:
    from referencing.jsonschema import DRAFT202012

    parts, seen = [root], set()
    for part in parts:
        if not isinstance(part, dict) or id(part) in seen:
            continue
        seen.add(id(part))
        parts += DRAFT202012.subresources_of(part)
        if "$dynamicRef" in part or ("$id" in part and part is not root):
            yield "inputSchema cannot have a $dynamicRef or an inner $id; use $defs and $ref"
        yield from _faults_of_own_keywords(part)
        if "$ref" not in part:
            continue
        try:
            target = referred_to(root, part["$ref"])
        except LookupError:
            yield f"the $ref {part['$ref']!r} must point into inputSchema, as '#/$defs/Name' does; nothing is fetched"
            continue
        if id(target) not in seen and _against_the_standard(target):
            yield f"the $ref {part['$ref']!r} does not point at a schema"
        else:
            parts.append(target)
    ends: set[int] = set()
    for part in parts:
        _walk_in_place(root, part, ends)


def _faults_of_own_keywords(part: Schema) -> Iterator[str]:
    aliases, computed = part.get(ALIASES, []), part.get(COMPUTED, [])
    if not isinstance(aliases, list) or not all(map(_is_key_or_path, aliases)):
        yield f"{ALIASES} should be a list of keys, or of paths such as ['fraud', 'score']"
    if not isinstance(computed, list) or not all(isinstance(each, str) for each in computed):
        yield f"{COMPUTED} should be a list of keys"
    if READ_AS in part and not are_usable(part[READ_AS]):
        yield f"{READ_AS} should be a type and its rules, such as {{'type': 'decimal', 'decimal_places': 2}}"


def _is_key_or_path(alias: Any) -> bool:
    if isinstance(alias, list):
        return bool(alias) and all(isinstance(step, str | int) for step in alias)
    return isinstance(alias, str)


def _walk_in_place(root: Schema, part: Any, ends: set[int]) -> None:
    """Raises RecursionError if checking a value would never get to a part of that value."""
    if not isinstance(part, dict) or id(part) in ends:
        return
    for keyword in _APPLY_IN_PLACE:
        inner = part.get(keyword)
        for each in inner if isinstance(inner, list) else [inner]:
            _walk_in_place(root, each, ends)
    with suppress(LookupError):
        _walk_in_place(root, referred_to(root, part["$ref"]), ends)
    ends.add(id(part))

"""Checking a run's input against its workflow's `inputSchema`, and filling in the defaults."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import islice
from typing import Any
from uuid import UUID

import jsonschema
import referencing
from pydantic import TypeAdapter, ValidationError

from edgewise.orchestrator.definitions.problems import show, unknown_key
from edgewise.orchestrator.errors import InvalidInput, format_place
from edgewise.orchestrator.jsontext import decode
from edgewise.orchestrator.planning.schemas.documents import ALIASES, Schema, referred_to
from edgewise.orchestrator.values.masking import mask

_SHOWN_FAULTS = 10
_FORMATS = {"date": date, "date-time": datetime, "time": time, "duration": timedelta, "uuid": UUID, "decimal": Decimal}
_Change = Callable[[dict[str, Any], str, Schema], bool]
"""Takes an object, a key that it lacks, and that key's schema. Returns whether it has added the key."""


class InputCheck:
    def __init__(self, text: bytes) -> None:
        self._schema: Schema = decode(text)
        self._schema.pop("$schema", None)  # It would choose another validator.
        # With a registry of its own, the validator fetches nothing.
        self._validator = _validator_class()(self._schema, registry=referencing.Registry(), format_checker=_formats())
        self._has_aliases, self._has_defaults = ALIASES.encode() in text, b'"default"' in text

    def complete(self, value: Any) -> bool:
        """Adds the keys that the input may leave out, and returns whether there were any. Raises InvalidInput."""
        try:
            is_renamed = self._has_aliases and self._add(value, self._schema, _from_alias)
            if errors := list(islice(self._validator.iter_errors(value), _SHOWN_FAULTS)):
                faults = dict.fromkeys(fault for error in errors for fault in _explained(error))
                raise InvalidInput(mask(f"the input does not fit the workflow's schema: {'; '.join(faults)}"))
            is_filled = self._has_defaults and self._add(value, self._schema, _from_default)
        except RecursionError:
            raise InvalidInput("the input is nested too deeply to be checked, or a default holds itself") from None
        return is_renamed or is_filled

    def _add(self, value: Any, schema: Any, change: _Change) -> bool:
        if not isinstance(schema, dict) or not isinstance(value, dict | list):
            return False
        added = [self._add(value, each, change) for each in self._also_applying(value, schema)]
        if isinstance(value, dict):
            properties = schema.get("properties", {})
            lacking = [(key, each) for key, each in properties.items() if key not in value and isinstance(each, dict)]
            added += [change(value, key, each) for key, each in lacking]
            others = None if "patternProperties" in schema else schema.get("additionalProperties")
            added += [self._add(each, properties.get(key, others), change) for key, each in value.items()]
        else:
            first = schema.get("prefixItems", [])
            added += [self._add(item, each, change) for item, each in zip(value, first, strict=False)]
            added += [self._add(item, schema.get("items"), change) for item in value[len(first) :]]
        return any(added)

    def _also_applying(self, value: Any, schema: Schema) -> Iterator[Any]:
        if "$ref" in schema:
            yield referred_to(self._schema, schema["$ref"])
        yield from schema.get("allOf", ())
        choices = [each for each in (*schema.get("anyOf", ()), *schema.get("oneOf", ())) if each != {"type": "null"}]
        if len(choices) > 1:
            choices = [each for each in choices if self._validator.evolve(schema=each).is_valid(value)]
        if choices:  # As pydantic does, it takes the one that knows most of the keys.
            yield max(choices, key=lambda each: self._keys_known(value, each))

    def _keys_known(self, value: Any, schema: Any) -> int:
        if not isinstance(schema, dict) or not isinstance(value, dict):
            return 0
        if "$ref" in schema:
            return self._keys_known(value, referred_to(self._schema, schema["$ref"]))
        return len(value.keys() & schema.get("properties", {}).keys())


def _from_alias(value: dict[str, Any], key: str, schema: Schema) -> bool:
    for alias in schema.get(ALIASES, ()):
        if alias in value:
            value[key] = value.pop(alias)
            return True
    return False


def _from_default(value: dict[str, Any], key: str, schema: Schema) -> bool:
    if "default" in schema:
        value[key] = deepcopy(schema["default"])
    return "default" in schema


def _explained(error: Any) -> Iterator[str]:
    place, value = ("input", *error.absolute_path), error.instance
    of_its_kind = [each for each in error.context if each.validator != "type" or each.relative_path]
    if of_its_kind:
        yield from _explained(jsonschema.exceptions.best_match(of_its_kind))
    elif error.context:
        kinds = dict.fromkeys(repr(each.validator_value) for each in error.context)
        yield f"{format_place(place)} is {show(value)}: it is not of type {' or '.join(kinds)}"
    elif error.validator == "required":
        yield from (f"{format_place((*place, key))} is missing" for key in error.validator_value if key not in value)
    elif error.validator == "additionalProperties" and "patternProperties" not in error.schema:
        known = error.schema.get("properties", {})
        unknown = (key for key in value if key not in known)
        yield from (unknown_key((*place, key[:100]), known) for key in islice(unknown, _SHOWN_FAULTS))
    else:
        rule = error.message.removeprefix(repr(value)).strip()
        yield f"{format_place(place)} is {show(value)}: it {rule[:200]}"


def _is_text_of(kind: type) -> Callable[[Any], bool]:
    adapter: TypeAdapter[Any] = TypeAdapter(kind)

    def check(value: Any) -> bool:
        try:
            if isinstance(value, str):
                adapter.validate_python(value)
        except ValidationError:
            return False
        return True

    return check


@cache
def _formats() -> jsonschema.FormatChecker:
    """The library's own checks depend on what else is installed, so two producers could disagree."""
    checker = jsonschema.FormatChecker(formats=())
    for name, kind in _FORMATS.items():
        checker.checks(name)(_is_text_of(kind))
    return checker


@cache
def _validator_class() -> Any:
    """Bounds also hold for a decimal that is given as text."""
    standard = jsonschema.Draft202012Validator

    def bound(keyword: str) -> Callable[..., Any]:
        def check(validator: Any, limit: Any, value: Any, schema: Schema) -> Any:
            if schema.get("format") == "decimal" and isinstance(value, str) and _formats().conforms(value, "decimal"):
                value = float(Decimal(value))
            for error in standard.VALIDATORS[keyword](validator, limit, value, schema):
                yield jsonschema.ValidationError(error.message.removeprefix(repr(value)))

        return check

    bounds = {keyword: bound(keyword) for keyword in ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")}
    return jsonschema.validators.extend(standard, bounds)  # type: ignore[no-untyped-call]

"""Users' node types as workers publish them, so that producers can validate without importing their code."""

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from pydantic import TypeAdapter, ValidationError

from edgewise.nodes.catalog.descriptions import Description, describe
from edgewise.nodes.declaring.types import Declared, Params, describe_plain
from edgewise.nodes.expressions.compiler import Compiler, has_expression
from edgewise.orchestrator.definitions.problems import Problem, show, unknown_key
from edgewise.orchestrator.errors import format_place
from edgewise.orchestrator.jsontext import decode, dumps
from edgewise.orchestrator.planning.behaviour import Behaviour
from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.hashes import as_fields
from edgewise.orchestrator.state.layout import Key

if TYPE_CHECKING:
    import jsonschema

_SCALARS = {"integer": int, "number": float, "boolean": bool}


def records_of(types: Iterable[Declared]) -> dict[str, bytes]:
    return {each.name: dumps(describe(each)).encode() for each in types}


def publish(connection: Connection, records: Mapping[str, bytes], replace: bool = True) -> None:
    """A worker replaces them as it starts, and later only puts back what Redis has lost."""
    if not records:
        return
    before, *_ = connection.send(
        ("HMGET", Key.TYPES, *records),
        *(("HSET" if replace else "HSETNX", Key.TYPES, *pair) for pair in records.items()),
    )
    if replace and any(old not in (None, new) for old, new in zip(before, records.values(), strict=True)):
        connection.command(
            "DEL", Key.CURRENT
        )  # Saved workflows are then compiled again, for the types as they are now.


def fetch_published(connection: Connection) -> dict[str, "Published"]:
    records = as_fields(connection.command("HGETALL", Key.TYPES))
    return {name.decode(): Published(decode(record)) for name, record in records.items()}


class Published:
    def __init__(self, record: Description) -> None:
        self.description = record
        self.version: str = record["version"]
        self.schema: dict[str, Any] = record["params"]

    def behaviour(self, params: Params, node_ids: Container[str]) -> Behaviour:
        compiler = Compiler(node_ids)
        if params or self.schema.get("required"):
            compiler.problems += dict.fromkeys(self._problems(params))
        compiler.value(params, ())
        behaviour = describe_plain(
            compiler, self.description["lane"], self.description["handles"], self.description["queue"]
        )
        behaviour.timeout_ms = self.description.get("timeoutMs", behaviour.timeout_ms)
        return behaviour

    @cached_property
    def _validator(self) -> "jsonschema.Draft202012Validator":
        import jsonschema  # Slow to import, and only params need it.
        import referencing

        # Pydantic's regular expressions are not Python's, so those are left to the worker.
        unchecked = dict.fromkeys(("pattern", "patternProperties", "uniqueItems"), lambda *_: ())
        validator = jsonschema.validators.extend(jsonschema.Draft202012Validator, unchecked)  # type: ignore[no-untyped-call]
        return cast(jsonschema.Draft202012Validator, validator(self.schema, registry=referencing.Registry()))

    def _problems(self, params: Params) -> Iterator[Problem]:
        for error in self._validator.iter_errors(params):
            place, instance, schema = tuple(error.absolute_path), cast(Any, error.instance), cast(Any, error.schema)
            if error.validator == "required":
                for key in (key for key in schema["required"] if key not in instance):
                    yield Problem(
                        "invalid_params", (*place, key), f"{format_place(('params', *place, key))} is missing"
                    )
            elif error.validator == "additionalProperties":
                known = schema.get("properties", {})
                for key in (key for key in instance if key not in known):
                    yield Problem("invalid_params", (*place, key), unknown_key(("params", *place, key), known))
            elif not _may_pass_on_the_worker(error):
                rule = error.message.removeprefix(repr(instance)).strip()
                yield Problem(
                    "invalid_params", place, f"{format_place(('params', *place))} is {show(instance)}: it {rule}"
                )


def _may_pass_on_the_worker(error: "jsonschema.ValidationError") -> bool:
    """The worker checks with pydantic, after resolving expressions. That takes "5" for 5, which a schema does not."""
    if has_expression(error.instance):
        return True
    if error.context:
        return any(map(_may_pass_on_the_worker, error.context))
    if error.validator != "type":
        return False
    expected = str(error.validator_value)
    if expected not in _SCALARS:
        return "format" in cast(Any, error.schema)  # A date or a duration may be given as a number.
    try:
        TypeAdapter(_SCALARS[expected]).validate_python(error.instance)
    except ValidationError:
        return False
    return True

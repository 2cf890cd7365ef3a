"""Writing a value as the JSON of its type, with proof that the type reads the same value back."""

from functools import cached_property, lru_cache
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic_core import SchemaSerializer, SchemaValidator, ValidationError, core_schema, from_json

from edgewise.orchestrator.errors import Place
from edgewise.orchestrator.values import schemas
from edgewise.orchestrator.values.comparing import NOT_FINITE, StandIn, Unchecked, difference
from edgewise.orchestrator.values.schemas import CLASSES, Schema


class Refusal(Exception):
    """Why a part of a value cannot be stored. The reason reads on from the part's name."""

    def __init__(self, reason: str, place: Place = ()) -> None:
        self.reason, self.place = reason, place


class Codec:
    """How the values of one type are written and read."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        outside_classes = list(schemas.walk(schema, stop_at=CLASSES))
        self.is_open = any(map(_takes_anything, outside_classes))
        """It leaves the type of some part open, as `dict[str, Any]` does."""
        self._competes_for_text = any(map(_competes_for_text, outside_classes))
        self.is_custom = self._competes_for_text or any(map(_is_custom, outside_classes))
        """It may change even a value that is plain JSON."""

    @cached_property
    def _serializer(self) -> SchemaSerializer:
        return schemas.serializer_of(self.schema)

    @cached_property
    def _reader(self) -> SchemaValidator:
        return schemas.validator_of(_with_open_parts_unchecked(self.schema))

    @cached_property
    def _recognizer(self) -> SchemaValidator:
        return SchemaValidator(_with_open_parts_unchecked(self.schema))

    def write(self, value: Any) -> bytes:
        """Raises Refusal unless the JSON reads back as the value."""
        try:
            return self._write(value, round_trip=False)
        except Refusal:
            # This leaves out computed fields, which a model may forbid as input, and writes Json fields as text.
            return self._write(value, round_trip=True)

    def _write(self, value: Any, round_trip: bool) -> bytes:
        try:
            data = self._serializer.to_json(
                value, by_alias=True, round_trip=round_trip, warnings=False, fallback=_as_text
            )
        except Exception as error:
            raise Refusal(f"cannot be written: {error}") from None
        self.check(value, data)
        return data

    def check(self, value: Any, data: bytes) -> None:
        """Raises Refusal unless the JSON reads back as the value."""
        try:
            decoded = from_json(data, allow_inf_nan=False)
        except ValueError:
            raise Refusal("holds NaN, an infinity or a huge integer, or is nested too deeply") from None
        try:
            found = difference(value, self._reader.validate_python(decoded))
        except ValidationError as invalid:
            raise _unreadable(invalid) from None
        except Exception as error:  # The validators and comparisons of users may raise anything.
            raise Refusal(f"cannot be read back: {type(error).__name__}: {error}") from None
        if found:
            raise Refusal(found.reason, found.place)

    def describes(self, value: Any) -> bool:
        """Whether the value is of this type at all. Python does not hold a function to its annotation."""
        try:
            found = difference(value, self._recognizer.validate_python(value, strict=True, by_name=True))
        except Exception:
            return False
        return self._competes_for_text or not (found and found.is_in_type)


def codec_of(annotation: Any) -> Codec | None:
    """None if the annotation says no more than the value's class would, or pydantic does not know it."""
    if annotation is Any or annotation is bytes:
        return None
    try:
        adapter = TypeAdapter(annotation)
        adapter.rebuild()
        return Codec(dict(adapter.core_schema))
    except Exception:  # Pydantic has several errors for this, and a type's own hooks may raise others.
        return None


@lru_cache(maxsize=1024)
def codec_of_class(kind: type) -> Codec | None:
    """A class that pydantic does not know, such as a subclass of datetime, goes as its nearest base that it knows."""
    for base in kind.__mro__[:-1]:
        if (codec := codec_of(base)) and not codec.is_open:
            return codec
    return None


def _as_text(value: object) -> str:
    if isinstance(value, StandIn):
        return str(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def _unreadable(invalid: ValidationError) -> Refusal:
    error = invalid.errors(include_url=False)[0]
    reason = f"cannot be read back: {error['msg']}"
    if error["type"] == "float_type" and error["input"] is None:
        reason = NOT_FINITE
    return Refusal(reason, error["loc"])


def _takes_anything(schema: Schema) -> bool:
    return bool(schema["type"] == "any" or schema.get("cls") is BaseModel)


def _competes_for_text(schema: Schema) -> bool:
    """In a union such as `SecretStr | str`, pydantic may give text to the other member."""
    if schema["type"] != "union":
        return False
    kinds = {each["type"] for each in schemas.parts_of(schema)}
    return bool(kinds & {"str", "bytes", "function-after"} and kinds & {"lax-or-strict", "function-plain"})


def _is_custom(schema: Schema) -> bool:
    if schema["type"] == "json":
        return True
    if not schema["type"].startswith("function-"):
        return False
    function = schema["function"]
    if isinstance(function, dict):
        function = function["function"]
    # Pydantic's inner functions only build types such as Sequence.
    return not str(getattr(function, "__module__", "")).startswith("pydantic._internal")


def _with_open_parts_unchecked(schema: Schema) -> Schema:
    """A model or a dataclass is a type of its own, so all of it must come back, even a field that is Any."""
    is_open_set = schema["type"] in ("set", "frozenset") and any(map(_takes_anything, schemas.walk(schema, CLASSES)))
    if _takes_anything(schema) or is_open_set:
        return schemas.in_place_of(schema, core_schema.no_info_plain_validator_function(Unchecked))
    if schema["type"] in CLASSES or schema["type"].startswith("function-"):  # A validator must get the real value.
        return schema
    return schemas.with_parts(schema, _with_open_parts_unchecked)

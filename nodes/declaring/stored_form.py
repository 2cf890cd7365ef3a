"""The JSON Schema of the form that a Python type's values are stored in."""

import re
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode, JsonSchemaValue
from pydantic_core import PydanticSerializationError, to_json

from edgewise.orchestrator.errors import InvalidInput
from edgewise.orchestrator.jsontext import NotJson, decode
from edgewise.orchestrator.planning.schemas.documents import ALIASES, COMPUTED, IGNORES_OTHER_KEYS, READ_AS, Schema
from edgewise.orchestrator.planning.schemas.scalars import RULES, are_usable
from edgewise.orchestrator.values.encoding import encode
from edgewise.orchestrator.values.schemas import paths_read, serializer_of, walk

_BOUNDS = {"ge": "minimum", "le": "maximum", "gt": "exclusiveMinimum", "lt": "exclusiveMaximum"}
_FORM_SETTINGS = {"ser_json_temporal", "ser_json_timedelta", "ser_json_bytes"}
_TEXT_CHANGES = ("strip_whitespace", "to_lower", "to_upper")
_EMPTY_VALUES = (list, dict, set, frozenset, tuple, str, int, float, bool)


def output_schema(annotation: Any) -> Schema:
    """Empty, and so true of anything, for a type that pydantic does not know."""
    try:
        return _schema_of(annotation, _Stored)
    except Exception:  # Pydantic has several errors for this, and a type's own hooks may raise others.
        return {}


def input_schema(annotation: Any) -> Schema:
    """It also takes JSON that leaves out fields with defaults, or has keys that the type ignores."""
    return _schema_of(annotation, _Accepted)


def _schema_of(annotation: Any, generator: type[GenerateJsonSchema]) -> Schema:
    schema = TypeAdapter(annotation).json_schema(mode="serialization", schema_generator=generator)
    as_json: Schema = decode(to_json(schema, inf_nan_mode="null"))
    return as_json


class _Stored(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default", "skipped-discriminator"}  # noqa: RUF012

    def generate(self, schema: Any, mode: JsonSchemaMode = "validation") -> JsonSchemaValue:
        self._has_computed = self._keeps_computed(schema)
        return super().generate(schema, mode)

    def _keeps_computed(self, whole: Any) -> bool:
        """If one class would refuse its computed fields as input, the whole value is stored without any."""
        return not any(map(_refuses_own_computed, walk(whole)))

    def ser_schema(self, schema: Any) -> JsonSchemaValue | None:
        """A serializer that does not say what it returns may return anything. Pydantic's own keep to their types."""
        if (described := super().ser_schema(schema)) is not None:
            return described
        module = str(getattr(schema.get("function"), "__module__", ""))
        is_pydantics = module.startswith("pydantic.") and module != "pydantic.functional_serializers"
        return {} if schema["type"] == "any" or ("function" in schema and not is_pydantics) else None

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> JsonSchemaValue:
        return {}

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described, inner = super().default_schema(schema), schema["schema"]
        if "default" in described and "serialization" in inner:
            with suppress(Exception):  # The serializer may need its model, or the rest of the schema.
                written = serializer_of(inner).to_json(self.get_default_value(schema), by_alias=True, warnings=False)
                described["default"] = decode(written)
        return described

    def encode_default(self, dft: Any) -> Any:
        if not _FORM_SETTINGS.isdisjoint(self._config.config_dict):
            return super().encode_default(dft)
        try:
            return decode(encode(dft))
        except NotJson as error:
            raise PydanticSerializationError(str(error)) from None

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string", "format": "decimal"}

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        described = super().float_schema(schema)
        described.pop("multipleOf", None)  # JSON Schema allows for no rounding, so 0.3 is no multiple of 0.1.
        if self._config.ser_json_inf_nan == "strings":
            return {"anyOf": [described, {"enum": ["NaN", "Infinity", "-Infinity"]}]}
        return described

    def bytes_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string"}  # Its limits count bytes, and not their base64.

    def json_schema(self, schema: Any) -> JsonSchemaValue:
        return {}  # It is stored as text or as what the text holds, whichever can be read back.

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        if schema["cls"] is BaseModel:
            return {"type": "object"}
        described = super().model_schema(schema)
        if schema.get("root_model"):
            return described
        return self._closed(described)

    def dataclass_schema(self, schema: Any) -> JsonSchemaValue:
        return self._closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: Any) -> JsonSchemaValue:
        described = self._with_fields(super().typed_dict_schema(schema), schema["fields"], schema)
        for name, field in schema["fields"].items():
            self._allow_own_name(described, name, field)
        return self._closed(described)

    def model_fields_schema(self, schema: Any) -> JsonSchemaValue:
        return self._with_fields(super().model_fields_schema(schema), schema["fields"], schema)

    def dataclass_args_schema(self, schema: Any) -> JsonSchemaValue:
        fields = {field["name"]: field for field in schema["fields"]}
        return self._with_fields(super().dataclass_args_schema(schema), fields, schema)

    def _allow_own_name(self, described: JsonSchemaValue, name: str, field: Any) -> None:
        """A dict that is plain JSON is stored as it is, and so not under its aliases."""
        if (key := _stored_key(name, field)) != name:
            described["properties"].setdefault(name, {})
            described["required"] = [each for each in described["required"] if each != key]

    def _with_fields(self, described: JsonSchemaValue, fields: dict[str, Any], schema: Any) -> JsonSchemaValue:
        for name, field in fields.items():
            if not field.get("serialization_exclude"):  # One that hides from JSON Schema is still stored.
                described["properties"].setdefault(_stored_key(name, field), {})
        computed = _computed_keys(schema)
        for key in computed:
            if self._has_computed:
                described["properties"].setdefault(key, {})
            else:
                described["properties"].pop(key, None)
        described["required"] = [key for key in described.get("required", ()) if key not in computed]
        return described

    def _closed(self, described: JsonSchemaValue) -> JsonSchemaValue:
        if "properties" in described:
            described.setdefault("additionalProperties", False)
        return described


class _Accepted(_Stored):
    def _keeps_computed(self, whole: Any) -> bool:
        return False  # JSON comes without them, or with whatever its sender claims.

    def decimal_schema(self, schema: Any) -> JsonSchemaValue:
        bounds = {keyword: float(schema[name]) for name, keyword in _BOUNDS.items() if name in schema}
        return _with_rules({"type": ["string", "number"], "format": "decimal", **bounds}, schema)

    def float_schema(self, schema: Any) -> JsonSchemaValue:
        return _with_rules(super().float_schema(schema), schema)

    def date_schema(self, schema: Any) -> JsonSchemaValue:
        return _with_rules_if_text(super().date_schema(schema), schema)

    def datetime_schema(self, schema: Any) -> JsonSchemaValue:
        return _with_rules_if_text(super().datetime_schema(schema), schema)

    def time_schema(self, schema: Any) -> JsonSchemaValue:
        return _with_rules_if_text(super().time_schema(schema), schema)

    def timedelta_schema(self, schema: Any) -> JsonSchemaValue:
        return _with_rules_if_text(super().timedelta_schema(schema), schema)

    def uuid_schema(self, schema: Any) -> JsonSchemaValue:
        return _with_rules(super().uuid_schema(schema), schema)

    def url_schema(self, schema: Any) -> JsonSchemaValue:
        if self._config.url_preserve_empty_path:
            schema = {"preserve_empty_path": True} | schema
        return _with_rules(super().url_schema(schema), schema)

    def str_schema(self, schema: Any) -> JsonSchemaValue:
        config: Any = self._config.config_dict
        schema = {rule: config[f"str_{rule}"] for rule in RULES["str"] if config.get(f"str_{rule}")} | schema
        described = super().str_schema(schema)
        try:
            re.compile(described.get("pattern", ""))
        except re.error:  # Pydantic's regular expressions are not Python's.
            del described["pattern"]
            return _with_rules(described, schema)
        # Lengths and patterns that JSON Schema has already are checked on the changed text.
        changes = {rule: True for rule in _TEXT_CHANGES if schema.get(rule)}
        return _with_rules(described, {"type": "str", **changes}) if changes else described

    def get_default_value(self, schema: Any) -> Any:
        if _is_constant(schema.get("default_factory")):
            return schema["default_factory"]()
        return super().get_default_value(schema)

    def _allow_own_name(self, described: JsonSchemaValue, name: str, field: Any) -> None:
        """It is one of the field's aliases here."""

    def _with_fields(self, described: JsonSchemaValue, fields: dict[str, Any], schema: Any) -> JsonSchemaValue:
        described = super()._with_fields(described, fields, schema)
        if computed := _computed_keys(schema):
            if self._config.extra == "allow":  # Validation could not tell them from the extra keys.
                raise InvalidInput(
                    f"an input cannot have both extra='allow' and the computed field {computed[0]!r}, "
                    "which only the model could work out; use a plain property, and read it in a node"
                )
            described[COMPUTED] = computed
        keys = {_stored_key(name, field) for name, field in fields.items()}
        for name, field in fields.items():
            key = _stored_key(name, field)
            own = described["properties"].get(key)
            if own is None:
                continue
            read_from = [path[0] if len(path) == 1 else path for path in paths_read(name, field)]
            read_from += [each for each in (key, name) if each not in read_from and (each == key or each not in keys)]
            if read_from != [key]:
                own[ALIASES] = read_from
            if "default" in own:
                described["required"] = [each for each in described["required"] if each != key]
            elif field["schema"]["type"] == "default" and key not in described["required"]:
                described["required"].append(key)  # Only the model could work its default out.
        return described

    def _closed(self, described: JsonSchemaValue) -> JsonSchemaValue:
        if "properties" in described and "additionalProperties" not in described:
            described[IGNORES_OTHER_KEYS] = True
        return described


def _with_rules(described: JsonSchemaValue, schema: Any) -> JsonSchemaValue:
    rules = {rule: schema[rule] for rule in ("type", *RULES[schema["type"]]) if schema.get(rule) is not None}
    rules = decode(to_json(rules))
    if not are_usable(rules):
        raise InvalidInput(f"the input has a constraint that a schema cannot carry: {rules}")
    return described | {READ_AS: rules}


def _with_rules_if_text(described: JsonSchemaValue, schema: Any) -> JsonSchemaValue:
    """A model may store its times as numbers."""
    return _with_rules(described, schema) if described.get("type") == "string" else described


def _computed_keys(fields: Any) -> list[str]:
    return [each.get("alias", each["property_name"]) for each in fields.get("computed_fields", ())]


def _refuses_own_computed(schema: Any) -> bool:
    if schema.get("config", {}).get("extra_fields_behavior") != "forbid":
        return False
    while "fields" not in schema or schema["type"] == "dataclass":
        if "schema" not in schema:
            return False
        schema = schema["schema"]
    return bool(schema.get("computed_fields"))


def _stored_key(name: str, field: Any) -> str:
    return str(field.get("serialization_alias", name))


def _is_constant(factory: Any) -> bool:
    """Whether a default factory always gives the same, unlike `uuid4` or `date.today`."""
    if isinstance(factory, type) and issubclass(factory, BaseModel):
        fields = factory.model_fields.values()
        factories = [each.default_factory for each in fields if each.default_factory]
        return all(map(_is_constant, factories)) and not any(each.is_required() for each in fields)
    if code := getattr(factory, "__code__", None):
        return not (code.co_names or code.co_freevars or code.co_argcount)
    return factory in _EMPTY_VALUES

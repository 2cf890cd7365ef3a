"""The base of the models that users see: snake_case in Python, camelCase as JSON."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, defer_build=True)


class Closed(Model):
    """Every key has an effect, so an unknown one is a mistake."""

    model_config = ConfigDict(extra="forbid", validate_by_name=False)


def omitted_if_none() -> Any:
    return Field(default=None, exclude_if=lambda value: value is None)

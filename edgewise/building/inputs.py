"""The type of a workflow's input, as its definition holds it."""

from collections.abc import Mapping
from typing import Any

from pydantic import PydanticUndefinedAnnotation, PydanticUserError

from edgewise.nodes.declaring.stored_form import input_schema
from edgewise.orchestrator.errors import InvalidInput


def schema_of_input(declared: Any) -> Mapping[str, Any] | None:
    if declared is None or isinstance(declared, Mapping):
        return declared
    try:
        return input_schema(declared)
    except (PydanticUserError, PydanticUndefinedAnnotation) as error:
        cause = str(error).partition(". ")[0].partition("\n")[0]
        raise InvalidInput(f"input must be a type that pydantic knows, or a JSON Schema: {cause}") from None

"""Reading the JSON that people give on the command line."""

import sys
from pathlib import Path
from typing import Any

from edgewise.orchestrator.definitions.reading import is_ir
from edgewise.orchestrator.definitions.text import parse, unreadable
from edgewise.orchestrator.errors import InvalidInput
from edgewise.orchestrator.jsontext import MAX_BYTES


def read_definition(file: str) -> Any:
    """One without a name is called after its file. Raises InvalidWorkflow if the file holds no JSON."""
    try:
        definition = parse(_read(file))
    except ValueError as error:
        raise unreadable(error) from None
    if isinstance(definition, str):
        return [definition]  # Text would pass for the name of a saved workflow.
    holder = definition.setdefault("metadata", {}) if is_ir(definition) else definition
    if isinstance(holder, dict) and file != "-" and Path(file).stem.isprintable():
        holder.setdefault("name", Path(file).stem)
    return definition


def read_value(argument: str | None, option: str) -> Any:
    """An option's JSON, given in place or as @FILE."""
    if argument is None:
        return None
    is_file = argument.startswith("@")
    try:
        return parse(_read(argument[1:]) if is_file else argument)
    except ValueError as error:
        hint = f"; for a file, write @{argument}" if not is_file and argument.endswith(".json") else ""
        raise InvalidInput(f"{argument[1:] if is_file else option}: {error}{hint}") from None


def _read(file: str) -> bytes:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            data = stream.read(4 * MAX_BYTES + 1)  # Indentation and UTF-16 make a file larger than its compact form.
    except OSError as error:
        raise ValueError(f"cannot read the file: {error.strerror}") from None
    if len(data) > 4 * MAX_BYTES:
        raise ValueError(f"the file is too large; the limit is {MAX_BYTES:,} bytes of compact JSON")
    return data

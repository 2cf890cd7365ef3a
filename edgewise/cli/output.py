"""What commands answer with: text, tables, JSON and exit codes."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

FAILED, INVALID, CANCELED = 1, 2, 130
EXIT_CODES = {"succeeded": 0, "failed": FAILED, "canceled": CANCELED}

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_CELL_WIDTH = 70


def printable(text: str) -> str:
    """Text from a run or a definition must not be able to steer the terminal."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(text: str, err: bool = False) -> None:
    click.echo(printable(text), err=err)


def _plain(model: "BaseModel") -> Any:
    return model.model_dump(mode="json", by_alias=True)


def print_json(value: Any, indent: int | None = 2) -> None:
    """The value may hold models. It is UTF-8 whatever the terminal's encoding."""
    click.echo(printable(json.dumps(value, indent=indent, ensure_ascii=False, default=_plain)).encode())


def cell(value: Any) -> str:
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M:%S")
    text = " ".join(printable("" if value is None else str(value)).split())
    return text if len(text) <= _CELL_WIDTH else f"{text[: _CELL_WIDTH - 3]}..."


def print_table(header: str, rows: Sequence[Sequence[Any]]) -> None:
    from rich.cells import cell_len, set_cell_size

    lines = [header.split(), *([cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines))


@contextmanager
def reporting_faults(file: str, as_json: bool = False) -> Iterator[None]:
    """Ends the command with the faults of the file's definition, if it turns out to have any."""
    from edgewise.orchestrator.errors import InvalidWorkflow

    try:
        yield
    except InvalidWorkflow as invalid:
        if as_json:
            print_json({"file": file, "valid": False, "errors": invalid.errors})
        else:
            say("\n".join(f"{file}: {fault}" for fault in invalid.errors), err=True)
        sys.exit(INVALID)

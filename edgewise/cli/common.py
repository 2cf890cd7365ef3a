"""Exit codes, options and output that several commands share."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

    from edgewise.orchestrator.errors import Fault

FAILED, INVALID, CANCELED = 1, 2, 130
EXIT_CODES = {"succeeded": 0, "failed": FAILED, "canceled": CANCELED}

nodes_option = click.option(
    "--nodes", multiple=True, metavar="FILE", help="A file or module that declares node types. May be repeated."
)
concurrency_option = click.option(
    "--concurrency", type=click.IntRange(min=1), metavar="N", help="Processes for sync nodes. Default: one per core."
)
input_option = click.option(
    "--input", "run_input", metavar="JSON", help="The run's input, or @FILE to read it from a file."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else, on standard output.")

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Text from a run must not be able to steer the terminal."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def plain(model: "BaseModel") -> Any:
    return model.model_dump(mode="json", by_alias=True)


def print_json(value: Any) -> None:
    click.echo(printable(json.dumps(value, indent=2, ensure_ascii=False)).encode())


def print_faults(file: str, faults: Sequence["Fault"], as_json: bool) -> None:
    if as_json:
        print_json({"file": file, "valid": not faults, "errors": [plain(fault) for fault in faults]})
    elif faults:
        click.echo("\n".join(printable(f"{file}: {fault}") for fault in faults), err=True)
    else:
        click.echo(f"{file} is valid")


@contextmanager
def reporting_faults(file: str, as_json: bool) -> Iterator[None]:
    from edgewise.orchestrator.errors import InvalidWorkflow

    try:
        yield
    except InvalidWorkflow as invalid:
        print_faults(file, invalid.errors, as_json)
        sys.exit(INVALID)

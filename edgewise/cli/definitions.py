"""Commands that work on a definition and need no server."""

import sys

import click

from edgewise.cli.common import INVALID, json_option, nodes_option, print_faults


@click.command()
@click.argument("file")
@nodes_option
@json_option
def validate(file: str, nodes: tuple[str, ...], as_json: bool) -> None:
    """Check a definition, and list all of its faults. Exits 0 or 2."""
    from contextlib import redirect_stdout

    import edgewise
    from edgewise.cli.files import read_definition

    try:
        with redirect_stdout(sys.stderr):  # A nodes file may print.
            faults = edgewise.validate(read_definition(file), nodes=nodes)
    except edgewise.InvalidWorkflow as invalid:
        faults = invalid.errors
    print_faults(file, faults, as_json)
    sys.exit(INVALID if faults else 0)

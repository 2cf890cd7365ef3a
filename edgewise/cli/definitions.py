"""Commands that work on a definition and need no server."""

import sys
from pathlib import Path

import click

from edgewise.cli.common import INVALID, json_option, nodes_option, print_faults, printable, reporting_faults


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


@click.command()
@click.argument("file")
@click.option("--target", required=True, type=click.Choice(["cloudflare", "inngest", "temporal"], case_sensitive=False))
@click.option("--out", "folder", required=True, metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--force", is_flag=True, help="Overwrite files in DIR that an export did not write, or that were changed."
)
def export(file: str, target: str, folder: Path, force: bool) -> None:
    """Write a definition as a TypeScript project for another provider. Exits 0, or 2 if it is refused."""
    from edgewise.cli.files import read_definition
    from edgewise.export import export as project_for
    from edgewise.export.writing import write

    with reporting_faults(file, as_json=False):
        project = project_for(read_definition(file), target)
    write(project.files, folder, force)
    click.echo("\n".join(map(printable, [*project.notes, f"Wrote {folder}. Its README.md says how to deploy it."])))

"""Commands for the workflows and runs of a deployment: tables for people, and `--json` for scripts."""

import json
import sys
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from edgewise.cli.common import (
    EXIT_CODES,
    FAILED,
    input_option,
    json_option,
    plain,
    print_json,
    printable,
    reporting_faults,
)

if TYPE_CHECKING:
    from edgewise.client import Client, Run
    from edgewise.orchestrator.views import WorkflowTrigger

_CELL = 70


def _client() -> "Client":
    from edgewise.client import Client

    return click.get_current_context().with_resource(Client())


def _cell(value: Any) -> str:
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M:%S")
    text = " ".join(printable("" if value is None else str(value)).split())
    return text if len(text) <= _CELL else f"{text[: _CELL - 3]}..."


def _print_table(header: str, rows: Sequence[Sequence[Any]]) -> None:
    from rich.cells import cell_len, set_cell_size

    lines = [header.split(), *([_cell(value) for value in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  ".join(map(set_cell_size, line, widths)).rstrip() for line in lines))


def _describe(entry: "WorkflowTrigger") -> str:
    fields = entry.trigger.model_dump(exclude={"auth"}, exclude_none=True).values()
    return " ".join(fields) + (f" (next {_cell(entry.next_at)})" if entry.next_at else "")


@click.group()
def workflows() -> None:
    """Save, list, show and delete the workflows of a deployment."""


@workflows.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@json_option
def save(files: tuple[str, ...], as_json: bool) -> None:
    """Store each file as a new version, and arm its triggers."""
    from edgewise.cli.files import read_definition

    client, definitions, saved = _client(), {}, []
    for file in files:  # None is saved unless all are valid.
        with reporting_faults(file, as_json):
            definitions[file] = read_definition(file)
            client._engine.workflows.compile(definitions[file])
    for file, definition in definitions.items():
        with reporting_faults(file, as_json):
            saved.append(client.save(definition))
        if not as_json:
            click.echo(printable(f"saved {saved[-1].name} version {saved[-1].version}"))
    if as_json:
        print_json([plain(each) for each in saved])


@workflows.command("list")
@json_option
def list_workflows(as_json: bool) -> None:
    """List the saved workflows."""
    found = _client().workflows()
    if as_json:
        return print_json([plain(each) for each in found])
    rows = [(each.name, each.version, each.updated_at, ", ".join(map(_describe, each.triggers))) for each in found]
    return _print_table("NAME VERSION SAVED TRIGGERS", rows)


@workflows.command("show")
@click.argument("name")
@click.option("--version", type=int, help="Default: the latest.")
@json_option
def show_workflow(name: str, version: int | None, as_json: bool) -> None:
    """Show a workflow's nodes, or with --json its IR."""
    ir = _client().workflow(name, version)
    if as_json:
        return print_json(ir)
    click.echo(printable(f"{name} version {ir['metadata']['version']}\n"))
    targets: dict[str, list[str]] = {}
    for edge in ir["edges"]:
        targets.setdefault(edge["source"], []).append(": ".join(filter(None, (edge.get("label"), edge["target"]))))
    return _print_table(
        "NODE TYPE NEXT", [(n["id"], n["type"], ", ".join(targets.get(n["id"], ()))) for n in ir["nodes"]]
    )


@workflows.command()
@click.argument("name")
@json_option
def delete(name: str, as_json: bool) -> None:
    """Delete a workflow and stop its triggers. Its runs stay."""
    _client().delete(name)
    click.echo(json.dumps({"name": name}) if as_json else printable(f"deleted {name}"))


@click.group()
def runs() -> None:
    """Start, list, show, follow and steer the runs of a deployment."""


@runs.command()
@click.argument("name")
@input_option
@click.option("--idempotency-key", metavar="KEY", help="For 24 hours, the same key gives the same run.")
@click.option("--priority", type=int, help="From -100 to 100; higher goes first.")
@click.option("--delay", metavar="DURATION", help="Start it after this long, such as 10m.")
@json_option
def enqueue(name: str, run_input: str | None, as_json: bool, **options: Any) -> None:
    """Start a saved workflow, and print the run's id."""
    from edgewise.cli.files import read_value

    run = _client().enqueue(name, read_value(run_input, "--input"), **options)
    click.echo(json.dumps({"id": run.id}) if as_json else run.id)


@runs.command("list")
@click.option("--status", help="queued, running, waiting, succeeded, failed or canceled.")
@click.option("--workflow", metavar="NAME")
@click.option("--before", metavar="ID", help="The last run of the previous page.")
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)
@json_option
def list_runs(as_json: bool, **filters: Any) -> None:
    """List runs, newest first."""
    found = _client().list(**filters)
    if as_json:
        return print_json([plain(each) for each in found])
    rows = [(r.id, r.workflow, r.version, r.status, r.started_at, r.error and r.error.message) for r in found]
    return _print_table("ID WORKFLOW VERSION STATUS STARTED ERROR", rows)


@runs.command("show")
@click.argument("id")
@json_option
def show_run(id: str, as_json: bool) -> None:
    """Show a run and its nodes."""
    run = _client().get(id)
    if as_json:
        return print_json(plain(run))
    needs = "".join(f", waiting for {each}" for each in run.waiting_for or ())
    click.echo(printable(f"{run.workflow} version {run.version}: {run.status}{needs}\n"))
    rows = []
    for name, node in run.nodes.items():
        output = json.dumps(node.output, ensure_ascii=False) if node.status == "succeeded" else None
        rows.append(
            (name, node.status, node.attempts, f"{node.error.type}: {node.error.message}" if node.error else output)
        )
    return _print_table("NODE STATUS ATTEMPTS RESULT", rows)


@runs.command()
@click.argument("id")
@json_option
def follow(id: str, as_json: bool) -> None:
    """Show a run's events to its end; with --json, one to a line. Exits as `edgewise run` does."""
    from edgewise.cli.progress import open_progress

    run = _client().run(id)
    if as_json:
        snapshot = run.wait(on_event=lambda event: click.echo(json.dumps(plain(event))))
    else:
        with open_progress(quiet=False) as progress:
            snapshot = progress.follow(run)
        progress.conclude(snapshot)
    sys.exit(EXIT_CODES[snapshot.status])


def _report(run: "Run", was_going: bool, as_json: bool) -> None:
    status = run.snapshot().status
    if not was_going:
        click.echo(f"error: run {run.id} has ended already: it {'was ' * (status == 'canceled')}{status}", err=True)
        sys.exit(FAILED)
    click.echo(json.dumps({"id": run.id, "status": status}) if as_json else status)


@runs.command()
@click.argument("id")
@click.option("--force", is_flag=True, help="Skip its `finally` arms.")
@json_option
def cancel(id: str, force: bool, as_json: bool) -> None:
    """Cancel a run."""
    run = _client().run(id)
    _report(run, run.cancel(force), as_json)


@runs.command()
@click.argument("id")
@json_option
def resume(id: str, as_json: bool) -> None:
    """Have a failed or canceled run go on, without running again what succeeded."""
    _report(_client().run(id).resume(), True, as_json)


@runs.command()
@click.argument("id")
@click.argument("type")
@click.option("--payload", metavar="JSON", help="The event's payload, or @FILE.")
@json_option
def signal(id: str, type: str, payload: str | None, as_json: bool) -> None:
    """Send an event to a run's `wait_for_event`."""
    from edgewise.cli.files import read_value

    run = _client().run(id)
    _report(run, run.send_event(type, read_value(payload, "--payload")), as_json)

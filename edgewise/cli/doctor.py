"""`edgewise doctor`: showing what `checkup` finds."""

import sys

import click

from edgewise.cli.options import json_option
from edgewise.cli.output import FAILED, print_json, printable

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "red", "skipped": None}


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check a deployment's Redis, SQL and workers, and say what to fix.

    It changes nothing. Exits 0, or 1 if it finds a problem.
    """
    from edgewise.cli.checkup import examine

    findings = []
    for finding in examine():
        findings.append(finding)
        if not as_json:
            status = click.style(f"{finding.status:8}", fg=_COLOURS[finding.status])
            click.echo(f"{status} {finding.check:18} {printable(finding.message)}")
            if finding.fix:
                click.echo(f"{'':27} fix: {printable(finding.fix)}")
    is_healthy = all(finding.status != "problem" for finding in findings)
    if as_json:
        print_json({"ok": is_healthy, "findings": [finding._asdict() for finding in findings]})
    sys.exit(0 if is_healthy else FAILED)

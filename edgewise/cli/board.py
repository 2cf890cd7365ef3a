"""The live table of a run's nodes on a terminal."""

import os
import threading
from collections import Counter
from typing import NamedTuple, Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from edgewise.cli.output import printable
from edgewise.cli.progress import Progress, describe, node_label
from edgewise.client import Run
from edgewise.orchestrator.views import Event, Snapshot

_STATUS_AFTER = {
    "node.started": "running",
    "node.retrying": "waiting",
    "node.waiting": "waiting",
    "node.finished": "succeeded",
    "node.failed": "failed",
    "node.skipped": "skipped",
    "node.canceled": "canceled",
    "node.compensated": "compensated",
}
# In the order in which nodes get a row when the terminal has too few.
_STYLES = {
    "failed": "red",
    "running": "cyan",
    "waiting": "yellow",
    "succeeded": "green",
    "canceled": "magenta",
    "compensated": "magenta",
    "skipped": "dim",
    "pending": "dim",
}


class _Row(NamedTuple):
    label: str
    status: str
    note: str = ""


class Board(Progress):
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        self._rows: dict[str, _Row] = {}

    def __enter__(self) -> Self:
        reader, self.workers_output = os.pipe()
        self._relay = threading.Thread(target=self._relay_output, args=(reader,), daemon=True)
        self._relay.start()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.workers_output)
        self._relay.join(1)

    def _relay_output(self, reader: int) -> None:
        """What nodes print goes above the table, not through it."""
        with open(reader, errors="replace") as lines:
            for line in lines:
                self._console.print(Text.from_ansi(line.rstrip("\n")))

    def _wait(self, run: Run) -> Snapshot:
        self._rows = {node_id: _Row(node_id, "pending") for node_id in run.snapshot().nodes}
        with Live(console=self._console, get_renderable=self._render, refresh_per_second=10):
            return run.wait(on_event=self._update)

    def _update(self, event: Event) -> None:
        if event.node_id is None:
            return
        if event.type == "node.log":
            self._console.print(printable(f"{node_label(event)}: {event.message}"), style="dim")
            return
        note = describe(event).removeprefix("failed: ") if event.error else ""
        if (event.attempt or 1) > 1 and not note:
            note = f"attempt {event.attempt}"
        elif event.type == "node.finished":
            note = self._rows[event.node_id].note
        self._rows[event.node_id] = _Row(node_label(event), _STATUS_AFTER[event.type], note)

    def _render(self) -> RenderableType:
        rows, room = list(self._rows.values()), max(self._console.height - 4, 1)
        counts = Counter(row.status for row in rows)
        if len(rows) > room:
            rows = [row for status in _STYLES if counts[status] for row in rows if row.status == status][:room]
        table = Table.grid(padding=(0, 2))
        for row in rows:
            note = Text(printable(row.note.partition("\n")[0]), "dim", no_wrap=True, overflow="ellipsis")
            table.add_row(Text(printable(row.label), no_wrap=True), Text(row.status, _STYLES[row.status]), note)
        total = ", ".join(f"{counts[status]:,} {status}" for status in _STYLES if counts[status])
        return Group(table, Text(total, "dim"))

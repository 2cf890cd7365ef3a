"""Moving ended runs, and the older events of long ones, from Redis to SQL. Nothing leaves before SQL has it."""

from typing import Any

from edgewise.orchestrator.jsontext import dumps
from edgewise.orchestrator.state import snapshots
from edgewise.orchestrator.state.connection import PREFIX
from edgewise.orchestrator.state.live import EVENT_PAGE, LiveRuns
from edgewise.orchestrator.store.runs import Row, RunStore

LINGER_MS = 1000
"""An ended run stays in Redis this long, so that those who waited for it need not ask SQL."""
_RUNS_PER_READ = 20
_BYTES_PER_WRITE = 16 * 2**20


class Archiver:
    def __init__(self, live: LiveRuns, store: RunStore) -> None:
        self._live, self._connection, self._store = live, live.connection, store

    def archive(self, linger_ms: int = LINGER_MS) -> bool:
        """Stores one batch. Returns whether there was anything to store."""
        spilling = self._connection.command("SPOP", f"{PREFIX}spills", 10)
        for run_id in spilling:
            self._spill(run_id.decode())
        ended = [run_id.decode() for run_id in self._connection.call("take_ended", linger_ms)]
        runs: list[Row] = []
        events: list[Row] = []
        for start in range(0, len(ended), _RUNS_PER_READ):
            self._read(ended[start : start + _RUNS_PER_READ], runs, events)
            if sum(len(run["snapshot"]) for run in runs) > _BYTES_PER_WRITE:
                self._write(runs, events)
        if ended:
            self._write(runs, events)
            self._connection.call("forget", *ended)
        return bool(ended or spilling)

    def _spill(self, run_id: str) -> None:
        while (page := self._live.events(run_id, 0)) and len(page.events) == EVENT_PAGE:
            last_seq = page.after + EVENT_PAGE
            self._write([], [_event_row(run_id, last_seq, page.events)])
            self._connection.call("forget_events", run_id, last_seq)

    def _read(self, run_ids: list[str], runs: list[Row], events: list[Row]) -> None:
        commands: list[tuple[Any, ...]] = []
        for run_id in run_ids:
            commands += [("LRANGE", f"{PREFIX}events:{run_id}", 0, -1), ("HGETALL", f"{PREFIX}scope:{run_id}")]
        replies = self._connection.send(*commands)
        for run_id, lines, flat in zip(run_ids, replies[::2], replies[1::2], strict=True):
            if not flat:
                continue  # Another archiver was quicker.
            fields = snapshots.as_fields(flat)
            summary = snapshots.summary(run_id, fields)
            runs.append(
                {
                    "id": run_id,
                    "workflow": summary["workflow"],
                    "status": summary["status"],
                    "digest": fields[b"plan"].decode(),
                    "finished_at": summary["finishedAt"],
                    "summary": dumps(summary),
                    "snapshot": self._live.render(run_id, [flat]).decode(),
                }
            )
            if lines:
                events.append(_event_row(run_id, int(fields[b"seq"]), lines))

    def _write(self, runs: list[Row], events: list[Row]) -> None:
        self._store.archive(runs, events, lambda digest: self._live.plan_field(digest, "ir").decode())
        runs.clear()
        events.clear()


def _event_row(run_id: str, last_seq: int, lines: list[bytes]) -> Row:
    return {"run_id": run_id, "last_seq": last_seq, "lines": b"\n".join(lines).decode()}

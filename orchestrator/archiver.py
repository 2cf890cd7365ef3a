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
        spilling = self._connection.command("SRANDMEMBER", f"{PREFIX}spills", 10)
        ended = [run_id.decode() for run_id in self._connection.call("take_ended", linger_ms)]
        if ended or spilling:
            self._connection.confirm_primary()  # What a deposed primary holds must not be stored as final.
        for run_id in spilling:
            self._spill(run_id.decode())
            self._connection.command("SREM", f"{PREFIX}spills", run_id)
        runs: list[Row] = []
        events: list[Row] = []
        seqs = dict.fromkeys(ended, 0)
        for start in range(0, len(ended), _RUNS_PER_READ):
            self._read(ended[start : start + _RUNS_PER_READ], runs, events)
            seqs |= {run["id"]: run["seq"] for run in runs[-_RUNS_PER_READ:]}
            if start + _RUNS_PER_READ >= len(ended) or sum(len(run["snapshot"]) for run in runs) > _BYTES_PER_WRITE:
                self._write(runs, events)
        if ended:
            self._connection.call("forget", *(part for pair in seqs.items() for part in pair))
        return bool(ended or spilling)

    def _spill(self, run_id: str) -> None:
        while (page := self._live.events(run_id, 0)) and len(page.events) == EVENT_PAGE:
            last_seq = page.after + EVENT_PAGE
            self._write([], [_event_row(run_id, last_seq, page.events)])
            self._connection.call("forget_events", run_id, last_seq)

    def _read(self, run_ids: list[str], runs: list[Row], events: list[Row]) -> None:
        commands: list[tuple[Any, ...]] = []
        for run_id in run_ids:
            commands += [("LRANGE", f"{PREFIX}events:{run_id}", 0, -1), self._live.first_page(run_id)]
        replies = self._connection.send(*commands)
        for run_id, lines, page in zip(run_ids, replies[::2], replies[1::2], strict=True):
            fields = self._live.scan(run_id, page)
            # Another archiver may have been quicker, or the run resumed, also between the two reads.
            if b"finishedAt" not in fields or (lines and b',"seq":%b,' % fields[b"seq"] not in lines[-1][:120]):
                continue
            summary, seq = snapshots.summary(run_id, fields), int(fields[b"seq"])
            may_be_needed = summary["status"] != "succeeded" or "parentId" in summary
            state = self._live.dump(run_id, seq) if may_be_needed else None
            if may_be_needed and not state:
                continue
            runs.append(
                {
                    "id": run_id,
                    "workflow": summary["workflow"],
                    "status": summary["status"],
                    "digest": fields[b"plan"].decode(),
                    "finished_at": summary["finishedAt"],
                    "summary": dumps(summary),
                    "seq": seq,
                    "snapshot": self._live.render(run_id, fields).decode(),
                    "state": state,
                }
            )
            if lines:
                events.append(_event_row(run_id, seq, lines))

    def _write(self, runs: list[Row], events: list[Row]) -> None:
        self._store.archive(runs, events, self._definition)
        runs.clear()
        events.clear()

    def _definition(self, digest: str) -> Row:
        records = self._live.plan_fields(digest)
        return {"ir": records.pop("ir"), "plan": dumps(records)}


def _event_row(run_id: str, last_seq: int, lines: list[bytes]) -> Row:
    return {"run_id": run_id, "last_seq": last_seq, "lines": b"\n".join(lines).decode()}

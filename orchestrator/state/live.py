"""Starting, steering and reading the runs that are in Redis."""

import os
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from edgewise.orchestrator.errors import InvalidInput, NotFound, RedisFull
from edgewise.orchestrator.state import snapshots
from edgewise.orchestrator.state.connection import PREFIX, Connection
from edgewise.orchestrator.state.current import Version
from edgewise.orchestrator.state.presence import Worker, live_workers, what_is_missing
from edgewise.orchestrator.state.snapshots import NodeKey
from edgewise.orchestrator.views import ENDED, RunSummary

_LIST_PAGE = 500
EVENT_PAGE = 2000


def new_run_id() -> str:
    """32 hex digits that sort by the time of creation."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(9).hex()}"


def _token() -> str:
    return os.urandom(12).hex()


class Order(NamedTuple):
    """How to start a run."""

    input: bytes
    idempotency_key: str = ""
    priority: int = 0
    fired: str = ""
    """The trigger node that is active."""
    cron: tuple[str, int] | tuple[()] = ()
    """A schedule, and the cursor that it must still have."""


class EventPage(NamedTuple):
    after: int
    """The seq before the first of `events`. It is higher than was asked for if older ones have moved to SQL."""
    events: list[bytes]
    run_has_ended: bool


class LiveRuns:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._node_keys = lru_cache(maxsize=128)(self._fetch_node_keys)

    def enqueue(self, name: str, version: Version | None, order: Order) -> str | None:
        """Returns the run's id, or None if Redis lacks the plan. No `version` means the current one."""
        run_id: bytes | None = self.connection.transition(
            "enqueue", new_run_id(), name, *(version or ("", "")), *order[:-1], *order.cron, durably=True
        )
        return run_id.decode() if run_id else None

    def cancel(self, run_id: str, force: bool = False) -> bool:
        return bool(self.connection.transition("cancel", run_id, int(force), durably=True))

    def send_event(self, run_id: str, event_type: str, payload: bytes) -> bool:
        reply = self.connection.transition("send_event", run_id, _token(), event_type, payload, durably=True)
        if reply < 0:
            raise InvalidInput(
                f"run {run_id} already holds 10,000 events that no node has waited for, which is the limit"
            )
        return bool(reply)

    def resume(self, run_id: str) -> str | None:
        """Resumes it if it failed or was canceled. Returns the status that it had; None if it is not in Redis."""
        status: bytes | None = self.connection.transition("resume", run_id, _token(), durably=True)
        return status.decode() if status else None

    def export(self, run_id: str, seq: int) -> str | None:
        state: bytes | None = self.connection.call("export", run_id, seq)
        return state.decode() if state else None

    def put_back(self, run_id: str, digest: str, state: str) -> bool:
        """Returns False if Redis lacks the plan."""
        return bool(self.connection.call("import", run_id, digest, state))

    def among(self, run_ids: Sequence[str]) -> set[str]:
        """Those that are in Redis."""
        scores = self.connection.command("ZMSCORE", f"{PREFIX}runs", *run_ids) if run_ids else []
        return {run_id for run_id, score in zip(run_ids, scores, strict=True) if score}

    def now(self) -> datetime:
        return datetime.fromtimestamp(int(self.connection.command("TIME")[0]), UTC)

    def snapshot(self, run_id: str) -> bytes:
        """Raises NotFound if the run is not in Redis."""
        return self.render(run_id, self.connection.call("read", run_id))

    def final_snapshot(self, run_id: str, seconds: float) -> bytes | None:
        """Waits a little for the run to end; `seconds` must be well under the socket timeout."""
        scopes = self.connection.call("watch", run_id)
        if scopes is None and seconds >= 0.001:
            done = f"{PREFIX}done:{run_id}"
            # Moving the element onto its own list leaves it there for others who wait.
            wait = ("BLMOVE", done, done, "LEFT", "LEFT", f"{seconds:.3f}")
            try:
                _, scopes = self.connection.send(wait, self.connection.function("watch", run_id))
            except RedisFull:  # It refuses BLMOVE then.
                time.sleep(min(seconds, 0.1))
        return None if scopes is None else self.render(run_id, scopes)

    def render(self, run_id: str, scopes: Sequence[Sequence[bytes]]) -> bytes:
        if not scopes:
            raise NotFound(run_id)
        run, *arms = map(snapshots.as_fields, scopes)
        workers: list[Worker] | None = None

        def missing_for(key: NodeKey) -> str | None:
            nonlocal workers
            workers = live_workers(self.connection) if workers is None else workers
            return what_is_missing(workers, key.queue, key.type)

        return snapshots.snapshot_json(run_id, run, arms, self._node_keys(run[b"plan"].decode()), missing_for)

    def events(self, run_id: str, after: int) -> EventPage | None:
        reply = self.connection.call("events", run_id, after, EVENT_PAGE)
        return EventPage(reply[0], reply[1], reply[2].decode() in ENDED) if reply else None

    def summaries(
        self, status: str | None = None, workflow: str | None = None, before: str | None = None
    ) -> Iterator[RunSummary]:
        """Newest first."""
        names = [name.encode() for name in snapshots.SUMMARY_FIELDS]
        while reply := self.connection.call("list", before or "g", _LIST_PAGE, status or "", workflow or "", *names):
            before = reply[0].decode()
            for run_id, *values in reply[1:]:
                fields = {name: value for name, value in zip(names, values, strict=True) if value is not None}
                yield RunSummary.model_validate(snapshots.summary(run_id.decode(), fields))

    def ir(self, run_id: str) -> bytes | None:
        digest = self.connection.command("HGET", f"{PREFIX}scope:{run_id}", "plan")
        return self.plan_field(digest.decode(), "ir") if digest else None

    def plan_field(self, digest: str, name: str) -> bytes:
        value: bytes = self.connection.command("HGET", f"{PREFIX}plan:{digest}", name)
        return value

    def plan_fields(self, digest: str) -> dict[str, str]:
        fields = snapshots.as_fields(self.connection.command("HGETALL", f"{PREFIX}plan:{digest}"))
        return {name.decode(): value.decode() for name, value in fields.items() if name != b"uses"}

    def _fetch_node_keys(self, digest: str) -> list[NodeKey]:
        return snapshots.node_keys(self.plan_field(digest, "ids"))

"""Workflows and runs as a whole, wherever they are kept: Redis while they are live, SQL afterwards."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, get_args

import redis

from edgewise.orchestrator import jsontext
from edgewise.orchestrator.definitions.reading import encode_definition
from edgewise.orchestrator.errors import Fault, InvalidInput, InvalidWorkflow, NotFound, suggest
from edgewise.orchestrator.planning.behaviour import Catalog
from edgewise.orchestrator.planning.plan import Plan, compile_plan
from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.live import LiveRuns, Version
from edgewise.orchestrator.views import ENDED, Event, RunStatus, RunSummary, Snapshot

if TYPE_CHECKING:
    from edgewise.orchestrator.store.records import Store

UNNAMED = "workflow"
_RUN_ID = re.compile(r"[0-9a-f]{32}")
_POLL_SECONDS = 1.0
_PLAN_CACHE_SECONDS = 10  # How soon a definition that is enqueued again sees changed node types.


class Engine:
    def __init__(self, connection: Connection, database_url: str, catalog: Callable[[], Catalog]) -> None:
        self.live = LiveRuns(connection)
        self._database_url, self._catalog = database_url, catalog
        self._recent_plan = lru_cache(maxsize=32)(lambda text, _period: compile_plan(text, catalog()))

    @cached_property
    def store(self) -> "Store":
        from edgewise.orchestrator.store.records import Store  # Most producers never need SQLAlchemy.

        return Store(self._database_url)

    def close(self) -> None:
        self.live.connection.close()
        if "store" in vars(self):
            self.store.database.close()

    def compile(self, definition: Any) -> Plan:
        return compile_plan(encode_definition(definition), self._catalog())

    def save(self, definition: Any) -> Plan:
        plan = self.compile(definition)
        if not plan.workflow.metadata.name:
            raise InvalidWorkflow([Fault(code="missing_name", path="name", message="saving a workflow needs a name")])
        plan = replace(plan, workflow=self.store.save_workflow(plan.workflow))
        self._make_current(plan)
        return plan

    def current_version(self, name: str) -> Version:
        """Leaves its plan in Redis."""
        if version := self.live.get_current(name):
            return version
        stored = self.store.latest_ir(name)
        if stored is None:
            raise NotFound(f"no workflow is saved as {name!r}{suggest(name, self.store.workflow_names())}")
        return self._make_current(compile_plan(stored.encode(), self._catalog()))

    def _make_current(self, plan: Plan) -> Version:
        metadata = plan.workflow.metadata
        version = Version(metadata.version, plan.digest)
        self.live.store_plan(plan)
        self.live.set_current(metadata.name or UNNAMED, version)
        return version

    def enqueue(self, definition_or_name: Any, run_input: Any, idempotency_key: str | None = None) -> str:
        data = encode_argument(run_input, "the input")
        if isinstance(definition_or_name, str):
            name, plan, version = definition_or_name, None, None
        else:
            plan = self._recent_plan(encode_definition(definition_or_name), time.monotonic() // _PLAN_CACHE_SECONDS)
            metadata = plan.workflow.metadata
            name, version = metadata.name or UNNAMED, Version(metadata.version, plan.digest)
        # Nameless definitions have nothing to do with each other, so each has its own keys.
        owner = plan.digest if plan and not plan.workflow.metadata.name else name
        key = "" if idempotency_key is None else jsontext.dumps([owner, str(idempotency_key)])
        while not (run_id := self.live.enqueue(name, version, data, key)):
            if plan:
                self.live.store_plan(plan)
            else:
                version = self.current_version(name)
        return run_id

    def cancel(self, run_id: str, force: bool) -> bool:
        return self.live.cancel(_checked(run_id), force) or self._confirm_ended(run_id)

    def send_event(self, run_id: str, event_type: str, payload: Any) -> bool:
        data = encode_argument(payload, "the payload")
        return self.live.send_event(_checked(run_id), event_type, data) or self._confirm_ended(run_id)

    def _confirm_ended(self, run_id: str) -> bool:
        if not self.live.events(run_id, 0) and not self.store.has_run(run_id):
            raise _no_run(run_id)
        return False

    def snapshot(self, run_id: str) -> Snapshot:
        with suppress(NotFound):
            return Snapshot.model_validate_json(self.live.snapshot(_checked(run_id)))
        return self._archived_snapshot(run_id)

    def final_snapshot(self, run_id: str, timeout: float | None) -> Snapshot:
        deadline = _Deadline(run_id, timeout)
        with suppress(NotFound):
            while not (data := self.live.final_snapshot(_checked(run_id), deadline.next_wait())):
                deadline.check()
            return Snapshot.model_validate_json(data)
        return self._archived_snapshot(run_id)

    def _archived_snapshot(self, run_id: str) -> Snapshot:
        if data := self.store.snapshot(_checked(run_id)):
            return Snapshot.model_validate_json(data)
        raise _no_run(run_id)

    def summaries(self, status: str | None, workflow: str | None, before: str | None, limit: int) -> list[RunSummary]:
        if status is not None and status not in get_args(RunStatus):
            raise InvalidInput(f"{status!r} is not a status; use one of {', '.join(get_args(RunStatus))}")
        if limit < 0:
            raise InvalidInput(f"limit must not be negative, but is {limit}")
        live = self.live.summaries(before)
        matching = (run for run in live if status in (None, run.status) and workflow in (None, run.workflow))
        # Redis is read first: a run that is archived meanwhile then shows up twice, not never.
        found = {run.id: run for run in islice(matching, limit)}
        if status is None or status in ENDED:
            found = {run.id: run for run in self.store.summaries(status, workflow, before, limit)} | found
        return [found[run_id] for run_id in sorted(found, reverse=True)[:limit]]

    def event_page(self, run_id: str, after: int) -> tuple[list[bytes], bool]:
        """Some of the events that directly follow `after`, and whether the run has ended."""
        page = self.live.events(_checked(run_id), after)
        if page and page.after == after:
            return page.events, page.run_has_ended
        lines = self.store.events(run_id, after)
        if not lines and not self.store.has_run(run_id):
            raise _no_run(run_id)
        return lines, not page

    def follow(self, run_id: str, after: int, timeout: float | None) -> Iterator[Event]:
        """Events come from the run's log. Pub/sub only says when to look, so losing a message costs a little time."""
        if after < 0:
            raise InvalidInput(f"after must not be negative, but is {after}")
        deadline = _Deadline(run_id, timeout)
        with closing(redis.Redis(connection_pool=self.live.connection.pool).pubsub()) as subscription:
            while True:
                lines, has_ended = self.event_page(run_id, after)
                yield from map(Event.model_validate_json, lines)
                after += len(lines)
                if not has_ended:
                    deadline.check()
                elif not lines:
                    return
                if not lines:
                    _await_news(subscription, run_id, deadline.next_wait())


def _await_news(subscription: redis.client.PubSub, run_id: str, seconds: float) -> None:
    try:
        if not subscription.subscribed:
            subscription.subscribe(f"execution:{run_id}")
        while subscription.get_message(timeout=seconds):
            seconds = 0
    except (redis.ConnectionError, redis.TimeoutError):
        subscription.reset()
        time.sleep(min(seconds, 0.1))


class _Deadline:
    def __init__(self, run_id: str, timeout: float | None) -> None:
        self._run_id, self._timeout = run_id, timeout
        self._at = time.monotonic() + (float("inf") if timeout is None else timeout)

    def next_wait(self) -> float:
        return max(min(self._at - time.monotonic(), _POLL_SECONDS), 0)

    def check(self) -> None:
        if time.monotonic() >= self._at:
            raise TimeoutError(f"run {self._run_id} has not ended after {self._timeout} s")


def encode_argument(value: Any, what: str) -> bytes:
    try:
        return jsontext.encode(value)
    except jsontext.NotJson as error:
        raise InvalidInput(f"{what} {error}") from None


def _checked(run_id: str) -> str:
    """Ids become parts of Redis keys, where a wrong one could name something else."""
    if not isinstance(run_id, str) or not _RUN_ID.fullmatch(run_id):
        raise _no_run(run_id)
    return run_id


def _no_run(run_id: str) -> NotFound:
    return NotFound(f"there is no run {run_id!r}")

"""The Python API for saving workflows, and for starting and following runs."""

import builtins
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, Self

from edgewise.nodes.catalog import deployment_catalog
from edgewise.orchestrator.definitions.ir import Metadata
from edgewise.orchestrator.engine import Engine
from edgewise.orchestrator.settings import Deployment
from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.views import Event, RunStatus, RunSummary, Snapshot

Definition = Mapping[str, Any]


class Run:
    """A handle on one run. It holds no state, so any process can make one with `Client.run`."""

    def __init__(self, engine: Engine, id: str) -> None:
        self._engine, self.id = engine, id

    def __repr__(self) -> str:
        return f"Run({self.id!r})"

    def snapshot(self) -> Snapshot:
        """The run as it is now."""
        return self._engine.snapshot(self.id)

    def wait(self, timeout: float | None = None, on_event: Callable[[Event], object] | None = None) -> Snapshot:
        """The final snapshot, whatever the outcome. After `timeout` seconds it raises TimeoutError; the run goes on."""
        if on_event:
            for event in self.events(timeout=timeout):
                on_event(event)
        return self._engine.final_snapshot(self.id, timeout)

    def events(self, after: int = 0, *, timeout: float | None = None) -> Iterator[Event]:
        """Every event with a `seq` above `after`, in order and as they happen, up to `execution.finished`."""
        return self._engine.follow(self.id, after, timeout)

    def cancel(self, force: bool = False) -> bool:
        """Stops the run; with `force`, without its `finally` arms. Returns False if it had ended already."""
        return self._engine.cancel(self.id, force)

    def send_event(self, type: str, payload: Any = None) -> bool:
        """Satisfies one `wait_for_event`, now or later. Returns False if the run had ended already."""
        return self._engine.send_event(self.id, type, payload)


class Client:
    """Joins the deployment that the arguments, or else EDGEWISE_REDIS_URL and EDGEWISE_DATABASE_URL, name.

    It connects on first use, and may be shared between threads and across a fork.
    """

    _catalog = staticmethod(deployment_catalog)

    def __init__(self, redis_url: str | None = None, database_url: str | None = None) -> None:
        self.deployment = Deployment.locate(redis_url, database_url)
        connection = Connection(self.deployment.redis_url)
        self._engine = Engine(connection, self.deployment.database_url, partial(self._catalog, connection))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.close()

    def save(self, definition: Definition) -> Metadata:
        """Stores a new version under the definition's name. Raises InvalidWorkflow."""
        return self._engine.save(definition).workflow.metadata

    def enqueue(self, workflow: Definition | str, input: Any = None, *, idempotency_key: str | None = None) -> Run:
        """Starts a definition, or the latest version saved under a name. Raises InvalidWorkflow.

        For 24 hours, enqueueing the same workflow with the same `idempotency_key` returns the first run.
        """
        return Run(self._engine, self._engine.enqueue(workflow, input, idempotency_key))

    def run(self, run_id: str) -> Run:
        """A handle on a run that was enqueued elsewhere."""
        return Run(self._engine, run_id)

    def get(self, run_id: str) -> Snapshot:
        """The snapshot of a run, live or ended. Raises NotFound."""
        return self._engine.snapshot(run_id)

    def list(
        self,
        status: RunStatus | None = None,
        *,
        workflow: str | None = None,
        before: str | None = None,
        limit: int = 100,
    ) -> builtins.list[RunSummary]:
        """Runs, newest first. For the next page, pass the last one's id as `before`."""
        return self._engine.summaries(status, workflow, before, limit)

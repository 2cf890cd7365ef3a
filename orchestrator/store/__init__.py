"""The SQL store: versions of workflows, and runs that have ended."""

from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from edgewise.orchestrator.store.database import Database
    from edgewise.orchestrator.store.runs import RunStore
    from edgewise.orchestrator.store.values import ValueStore
    from edgewise.orchestrator.store.workflows import WorkflowStore


class Store:
    """Imports SQLAlchemy and connects on first use, which for most producers is never."""

    def __init__(self, url: str) -> None:
        self._url, self._lock = url, Lock()
        self._database: Database | None = None

    def open(self) -> "Database":
        from edgewise.orchestrator.store.database import Database

        with self._lock:
            self._database = self._database or Database(self._url)
            return self._database

    @cached_property
    def workflows(self) -> "WorkflowStore":
        from edgewise.orchestrator.store.workflows import WorkflowStore

        return WorkflowStore(self.open())

    @cached_property
    def runs(self) -> "RunStore":
        from edgewise.orchestrator.store.runs import RunStore

        return RunStore(self.open())

    @cached_property
    def values(self) -> "ValueStore":
        from edgewise.orchestrator.store.values import ValueStore

        return ValueStore(self.open())

    def check(self) -> None:
        self.open().check()

    def close(self) -> None:
        if self._database:
            self._database.close()

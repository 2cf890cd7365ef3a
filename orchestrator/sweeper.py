"""Deleting the large values in SQL and in the object store that no run needs any more.

Redis is asked before SQL. A run takes a value from one to the other before it lets go, so then one of them says yes.
"""

from collections.abc import Sequence

from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.layout import Key
from edgewise.orchestrator.store import Store
from edgewise.orchestrator.values import objects
from edgewise.orchestrator.values.references import is_in_object_store


class Sweeper:
    def __init__(self, connection: Connection, store: Store) -> None:
        self._connection, self._store = connection, store

    def sweep_unheld(self) -> bool:
        """Those that runs in Redis have let go of, or never came to hold. Returns whether there were any objects."""
        names = [name.decode() for name in self._connection.call("take_unheld")]
        if not names or not objects.is_configured():  # A worker that has the store takes them later.
            return False
        self._delete_unless_archived(names)
        self._connection.command("ZREM", Key.UNHELD, *names)
        return True

    def sweep_released(self) -> None:
        """Those of archived runs that have been deleted."""
        after = ""
        while names := self._store.values.released(after):
            after = names[-1]
            are_in_redis = self._connection.send(*(("EXISTS", Key.VALUE + name) for name in names))
            unheld = [name for name, is_there in zip(names, are_in_redis, strict=True) if not is_there]
            if not objects.is_configured():
                unheld = [name for name in unheld if not is_in_object_store(name)]
            self._delete_unless_archived(unheld)

    def _delete_unless_archived(self, names: Sequence[str]) -> None:
        self._store.confirm()  # Another database would not know who still needs them.
        self._store.values.delete_unless_linked(names, _delete_object)


def _delete_object(name: str) -> None:
    if is_in_object_store(name):
        objects.delete(name)

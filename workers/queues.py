"""Which queues a worker without `--queues` takes: its own types', and any other while it is in use."""

import time

from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.layout import Key

_UNUSED_SECONDS = 3600  # Much longer than Redis lists an idle queue, since taking one up again costs a little time.


class FollowedQueues:
    def __init__(self, connection: Connection, names: list[str]) -> None:
        """It keeps `names` up to date. Those that are there at first always stay."""
        self._connection, self._names, self._lasting = connection, names, set(names)
        self._seen_at: dict[str, float] = {}

    def update(self) -> tuple[list[str], list[str]]:
        """Returns the names that it has added, and those that it has dropped."""
        now = time.monotonic()
        in_use = {each.decode() for each in self._connection.command("SMEMBERS", Key.QUEUES)} - self._lasting
        added = sorted(in_use - self._seen_at.keys())
        self._seen_at |= dict.fromkeys(in_use, now)
        dropped = [name for name, seen_at in self._seen_at.items() if now - seen_at > _UNUSED_SECONDS]
        for name in dropped:
            del self._seen_at[name]
        self._names[:] = sorted(self._lasting | self._seen_at.keys())
        return added, dropped

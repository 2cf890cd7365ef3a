"""What Redis holds about saved workflows, so that starting one needs no SQL: current versions and cron cursors."""

import os
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from edgewise.orchestrator.jsontext import decode
from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.hashes import as_fields
from edgewise.orchestrator.state.layout import Key

_DELETED = "deleted"
_PLAN_FIELDS_PER_CALL = 2000


class Version(NamedTuple):
    number: int
    plan: str


class Copies(NamedTuple):
    versions: Mapping[bytes, bytes]
    cursors: Mapping[bytes, bytes]


class CurrentWorkflows:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def store_plan(self, digest: str, fields: Mapping[str, str]) -> None:
        flat = [part for pair in fields.items() for part in pair]
        for start in range(0, len(flat), _PLAN_FIELDS_PER_CALL):
            end = start + _PLAN_FIELDS_PER_CALL
            # Written directly, since Lua would hold up Redis while it copies a large part.
            self._connection.command("HSET", Key.PLAN + digest, *flat[start:end])
            self._connection.call("store_plan", digest, int(end >= len(flat)))

    def get(self, name: str) -> Version | None:
        reply = self._connection.call("get_current", name)
        return Version(int(reply[0]), reply[1].decode()) if reply else None

    def set(self, name: str, version: Version) -> None:
        """Does nothing if Redis knows of a later version, or that this one was deleted."""
        self._connection.call("set_current", name, *version)

    def set_deleted(self, name: str, last_version: int) -> None:
        self.set(name, Version(last_version, _DELETED))

    def note_change(self) -> None:
        self._connection.command("SET", Key.WORKFLOWS_CHANGED, os.urandom(8).hex())

    def last_change(self) -> bytes | None:
        token: bytes | None = self._connection.command("GET", Key.WORKFLOWS_CHANGED)
        return token

    def cursors(self, keys: Iterable[str]) -> tuple[int, list[int]]:
        """Redis's time, and the time up to which each cron trigger has fired: now for a new one. In milliseconds."""
        now, *cursors = self._connection.call("cron_cursors", *keys)
        return now, cursors

    def set_schedules(self, name: str, keys: Collection[str]) -> None:
        """A new schedule's ticks count from now, even if no worker is up. One that is gone forgets where it was."""
        known = map(bytes.decode, self._connection.command("HKEYS", Key.CRON))
        if gone := [key for key in known if key not in keys and decode(key)[0] == name]:
            self._connection.command("HDEL", Key.CRON, *gone)
        self.cursors(keys)

    def copies(self) -> Copies:
        return Copies(*map(as_fields, self._connection.send(("HGETALL", Key.CURRENT), ("HGETALL", Key.CRON))))

    def drop_stale(self, copies: Copies, versions: Mapping[str, int], cron_keys: frozenset[str]) -> None:
        """Mends what a crash between SQL and Redis left. `copies` must have been read before SQL was."""
        for name, copy in copies.versions.items():
            if int(copy.split()[0]) != versions.get(name.decode()):
                self._connection.call("drop_if_unchanged", Key.CURRENT, name, copy)
        for key, cursor in copies.cursors.items():
            if key.decode() not in cron_keys:
                self._connection.call("drop_if_unchanged", Key.CRON, key, cursor)

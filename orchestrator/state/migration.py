"""Bringing a Redis that an earlier release has used to this release's format, and reading the states that it archived.

Raising the format and deleting the earlier Lua shuts that release out, since it checks the format before it loads its
Lua again. This release loads its own only when the migration is over. So a migrator is alone, and one that dies leaves
the rest to the next.
"""

import logging
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import partial

from edgewise.orchestrator.errors import OlderFormat, Unavailable
from edgewise.orchestrator.jsontext import decode, dumps
from edgewise.orchestrator.state import from_format_1, hashes
from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.dumps import Contents, Dump, Kind, read_keys
from edgewise.orchestrator.state.large_values import LargeValues
from edgewise.orchestrator.state.layout import FORMAT, Key
from edgewise.orchestrator.state.library import library_for
from edgewise.orchestrator.state.presence import upkeep_is_running

log = logging.getLogger("edgewise.worker")
_RUN_ID_LENGTH = 32
_FIELDS_PER_CALL = 500
_UNHELD_MS = 3_600_000


def encode_state(dump: Dump) -> str:
    return dumps({"format": FORMAT, "keys": dump})


def decode_state(run_id: str, state: str, values: LargeValues) -> Dump:
    stored = decode(state)
    if isinstance(stored, dict):
        return {key: Contents(*contents) for key, contents in stored["keys"].items()}
    old = {key: Contents(kind, entries) for key, kind, entries in stored}
    return from_format_1.run(run_id, old, partial(values.put, unheld_ms=_UNHELD_MS))


def migrate_unless_in_use(connection: Connection) -> None:
    """For clients and servers. Shutting the earlier release's workers out would leave none."""
    if connection.command("GET", Key.FORMAT) != b"%d" % FORMAT and upkeep_is_running(connection):
        raise OlderFormat("this Redis is in use by workers of an earlier release; upgrade the workers first")
    migrate(connection)


def migrate(connection: Connection) -> None:
    """Returns once it is done, by this process or by another."""
    with closing(_MigratorsConnection(connection)) as own:
        token = os.urandom(12).hex()
        while _is_due(connection):
            if own.call("begin_migration", token, FORMAT):
                _Migration(own, token).run()
            else:
                time.sleep(0.2)
        with suppress(Unavailable):
            own.command("FUNCTION", "DELETE", own.library.name)


def _is_due(connection: Connection) -> bool:
    try:
        connection.check_format()
    except OlderFormat:
        return True
    return False


class _MigratorsConnection(Connection):
    """It has the Lua under a name that no other process calls."""

    def __init__(self, usual: Connection) -> None:
        super().__init__(usual.url, pool=usual.pool)
        self.library = library_for(f"migration_{self.db}")

    def ensure_format(self) -> None:
        pass

    def load_library(self) -> None:
        self.command("FUNCTION", "LOAD", "REPLACE", self.library.source)


class _Migration:
    def __init__(self, connection: Connection, token: str) -> None:
        self._connection, self._token = connection, token
        self._put = partial(LargeValues(connection, lambda *_: []).put, unheld_ms=_UNHELD_MS)

    def run(self) -> None:
        """Stops early if another process has taken over."""
        connection = self._connection
        connection.drop_other_libraries()
        done = {each.decode() for each in connection.command("SMEMBERS", Key.MIGRATING)}
        runs = {run_id: kinds for run_id, kinds in self._keys_by_run().items() if run_id not in done}
        log.info("migrating %d run(s) in Redis to format %d", len(runs), FORMAT)
        for run_id, kinds in runs.items():
            if not self._migrate_run(run_id, kinds):
                return
        if not all(map(self._pin_plan, self._keys(Key.PLAN))):
            return
        if "agenda" not in done:
            steps = connection.command("LRANGE", Key.AGENDA, 0, -1)
            agenda = Contents("list", [from_format_1.agenda_step(each.decode()) for each in steps])
            self._replace("agenda", {Key.AGENDA: "list"}, {Key.AGENDA: agenda})
        connection.call("end_migration", self._token)

    def _migrate_run(self, run_id: str, kinds: dict[str, Kind]) -> bool:
        """Returns False if it finds that another process has taken over."""
        old = read_keys(self._connection, kinds)
        if Key.SCOPE + run_id not in old:  # Someone deleted the run, and left some of its keys.
            return self._replace(run_id, kinds, {})
        # Asked after the reading, since another process may have migrated the run in the middle of that.
        if not self._connection.command("HEXISTS", Key.SCOPE + run_id, from_format_1.TELLING_FIELD):
            return True
        return self._replace(run_id, kinds, from_format_1.run(run_id, old, self._put))

    def _pin_plan(self, key: str) -> bool:
        """Safe to repeat. Returns False if it finds that another process has taken over."""
        old = {name.decode(): value.decode() for name, value in hashes.scan(self._connection, key).items()}
        if "uses" not in old:  # It has expired, or was never stored whole.
            return True
        changed = [(name, value) for name, value in from_format_1.plan(old).items() if value != old[name]]
        for start in range(0, len(changed), _FIELDS_PER_CALL):
            flat = [part for pair in changed[start : start + _FIELDS_PER_CALL] for part in pair]
            if not self._connection.call("migrate_plan", self._token, key, *flat):
                return False
        return True

    def _keys(self, prefix: str) -> Iterator[str]:
        cursor = b""
        while cursor != b"0":
            cursor, keys = self._connection.command("SCAN", cursor or 0, "MATCH", f"{prefix}*", "COUNT", 1000)
            yield from map(bytes.decode, keys)

    def _keys_by_run(self) -> dict[str, dict[str, Kind]]:
        runs: dict[str, dict[str, Kind]] = defaultdict(dict)
        for key in self._keys("edgewise:"):
            for prefix, kind in from_format_1.CHANGED_KEYS.items():
                if key.startswith(prefix):
                    runs[key.removeprefix(prefix)[:_RUN_ID_LENGTH]][key] = kind
        return runs

    def _replace(self, id: str, old_keys: dict[str, Kind], new: Dump) -> bool:
        entries = [[key, *contents] for key, contents in new.items()]
        return bool(self._connection.call("migrate", self._token, id, dumps(list(old_keys)), dumps(entries)))

"""Which database belongs to this Redis. Both carry the same random name, so the spelling of a URL does not matter."""

from typing import NamedTuple

from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.layout import Key


class Expectation(NamedTuple):
    identity: str | None
    """None for a Redis that is new or flushed, or that only an earlier release has used."""
    has_database: bool

    def is_met_by(self, identity: str | None, has_tables: bool) -> bool:
        if self.identity:
            return identity == self.identity
        return has_tables or not self.has_database


def expectation(connection: Connection) -> Expectation:
    identity, of_format_1 = connection.command("MGET", Key.IDENTITY, Key.FORMAT_1_DATABASE)
    return Expectation(identity.decode() if identity else None, bool(identity or of_format_1))


def claim(connection: Connection, identity: str) -> bool:
    """Gives Redis the identity unless it has one. Returns whether it has this one."""
    earlier = connection.call("write_anyway", "SET", Key.IDENTITY, identity, "NX", "GET")
    return earlier in (None, identity.encode())


def replace(connection: Connection, identity: str) -> None:
    connection.call("write_anyway", "SET", Key.IDENTITY, identity)
    connection.call("write_anyway", "SET", Key.WORKFLOWS_CHANGED, identity)
    connection.command("DEL", Key.CURRENT)  # These were copies of what the other database held.

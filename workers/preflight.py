"""Refusing to start on a Redis or a database that would lose runs."""

import socket

from edgewise.orchestrator.errors import ConfigurationError
from edgewise.orchestrator.settings import default_database_url
from edgewise.orchestrator.state.connection import PREFIX, Connection

_DEFAULT_DATABASE = f"{PREFIX}default-database"


def check_deployment(connection: Connection, database_url: str) -> None:
    connection.call("list", "0", 0, "status")  # Any call shows that Redis is there and can run our Lua.
    if database_url == default_database_url():
        here = f"{socket.gethostname()}:{database_url.removeprefix('sqlite:///')}"
        first = connection.command("SET", _DEFAULT_DATABASE, here, "NX", "GET")
        if first and first.decode() != here:
            raise ConfigurationError(
                f"other workers on this Redis keep ended runs in {first.decode()}, which this one cannot share; "
                "set EDGEWISE_DATABASE_URL to one database for all of them"
            )

"""Refusing to start on a Redis or a database that would lose runs."""

import hashlib
import logging
import re
import socket
from contextlib import suppress

from edgewise.orchestrator.errors import ConfigurationError, RedisFull, Unavailable
from edgewise.orchestrator.settings import default_database_url
from edgewise.orchestrator.state.connection import PREFIX, Connection, without_password
from edgewise.orchestrator.store import Store

log = logging.getLogger("edgewise.worker")
_KNOWN_DATABASE = f"{PREFIX}database"
_DEFAULT_DATABASE = f"{PREFIX}default-database"


def check_deployment(connection: Connection, database_url: str) -> None:
    connection.check()
    info = dict(re.findall(r"(\w+):(\S+)", connection.command("INFO").decode()))
    if (policy := info.get("maxmemory_policy", "noeviction")) != "noeviction":
        raise ConfigurationError(
            f"this Redis has maxmemory-policy {policy}, so it may evict runs. Put `maxmemory-policy noeviction` in its "
            "configuration (for now: redis-cli CONFIG SET maxmemory-policy noeviction), or use a Redis that is no cache"
        )
    if info.get("cluster_enabled") == "1":
        raise ConfigurationError("Celery cannot use Redis Cluster; use a single Redis, with Sentinel for failover")
    if info.get("aof_enabled") == "0":
        log.warning("this Redis has no append-only file, so restarting it loses runs; set `appendonly yes`")
    if database_url == default_database_url():
        here = f"{socket.gethostname()}:{database_url.removeprefix('sqlite:///')}"
        first = connection.command("SET", _DEFAULT_DATABASE, here, "NX", "GET")
        if first and first.decode() != here:
            raise ConfigurationError(
                f"others on this Redis keep ended runs in {first.decode()}, which this one cannot share; "
                "set EDGEWISE_DATABASE_URL to one database for all of them"
            )


def check_database(connection: Connection, store: Store, database_url: str) -> None:
    """A database that has worked before is only away, and runs can go on without it. Any other may be a mistake."""
    fingerprint = hashlib.sha256(without_password(database_url).encode()).hexdigest()
    try:
        store.open()
    except Unavailable as error:
        if connection.command("GET", _KNOWN_DATABASE) != fingerprint.encode():
            raise
        log.warning("%s; ended runs stay in Redis until it is back", error)
    with suppress(RedisFull):
        connection.command("SET", _KNOWN_DATABASE, fingerprint)

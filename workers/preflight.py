"""Refusing to start on a Redis or a database that would lose runs. `edgewise doctor` reports by the same rules."""

import hashlib
import logging
import re
import socket
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from edgewise.orchestrator.errors import ConfigurationError, RedisFull, Unavailable
from edgewise.orchestrator.settings import default_database_url
from edgewise.orchestrator.state.connection import Connection, without_password
from edgewise.orchestrator.state.layout import Key
from edgewise.orchestrator.store import Store
from edgewise.orchestrator.values import objects

log = logging.getLogger("edgewise.worker")


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "problem", "skipped"]
    message: str
    fix: str | None = None


def check_deployment(connection: Connection, database_url: str) -> None:
    connection.check()
    _enforce(judge_settings(server_info(connection)))
    if database_url == default_database_url():
        _enforce(judge_default_database(connection.command("SET", Key.DEFAULT_DATABASE, _default_file(), "NX", "GET")))


def check_value_store() -> None:
    """One that is only away must not keep a worker from the runs that do not need it."""
    if not objects.is_configured():
        return
    try:
        objects.check()
    except Unavailable as error:
        log.warning("%s; nodes with large values wait until it is back", error)


def check_database(connection: Connection, store: Store, database_url: str) -> None:
    """A database that has worked before is only away, and runs can go on without it. Any other may be a mistake."""
    try:
        store.open()
    except Unavailable as error:
        if connection.command("GET", Key.DATABASE) != fingerprint(database_url):
            raise
        log.warning("%s; ended runs stay in Redis until it is back", error)
    with suppress(RedisFull):
        connection.command("SET", Key.DATABASE, fingerprint(database_url))


def server_info(connection: Connection) -> dict[str, str]:
    return dict(re.findall(r"(\w+):(\S+)", connection.command("INFO").decode()))


def fingerprint(database_url: str) -> bytes:
    return hashlib.sha256(without_password(database_url).encode()).hexdigest().encode()


def judge_settings(info: Mapping[str, str]) -> Iterator[Finding]:
    if (policy := info.get("maxmemory_policy", "noeviction")) == "noeviction":
        yield Finding("redis.eviction", "ok", "it evicts nothing")
    else:
        fix = (
            "put `maxmemory-policy noeviction` in its configuration "
            "(for now: redis-cli CONFIG SET maxmemory-policy noeviction), or use a Redis that is no cache"
        )
        message = f"this Redis has maxmemory-policy {policy}, so it may evict runs"
        yield Finding("redis.eviction", "problem", message, fix)
    if info.get("cluster_enabled") == "1":
        fix = "use a single Redis, with Sentinel for failover"
        yield Finding("redis.cluster", "problem", "Celery cannot use Redis Cluster", fix)
    else:
        yield Finding("redis.cluster", "ok", "it is no cluster")
    if info.get("aof_enabled") == "0":
        message = "this Redis has no append-only file, so restarting it loses runs"
        yield Finding("redis.persistence", "warning", message, "set `appendonly yes`")
    else:
        yield Finding("redis.persistence", "ok", "it keeps an append-only file")


def judge_default_database(first: bytes | None) -> Iterator[Finding]:
    """For a process that has no EDGEWISE_DATABASE_URL. `first` is the file of the first such process."""
    if first and first.decode() != _default_file():
        message = f"others on this Redis keep ended runs in {first.decode()}, which this one cannot share"
        yield Finding("sql.shared", "problem", message, "set EDGEWISE_DATABASE_URL to one database for all of them")


def _default_file() -> str:
    return f"{socket.gethostname()}:{default_database_url().removeprefix('sqlite:///')}"


def _enforce(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.status == "problem":
            raise ConfigurationError(f"{finding.message}; {finding.fix}")
        if finding.status == "warning":
            log.warning("%s; %s", finding.message, finding.fix)

"""Refusing to start on a Redis or a database that would lose runs. `edgewise doctor` reports by the same rules."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from edgewise.orchestrator.errors import ConfigurationError, Unavailable
from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.identity import expectation
from edgewise.orchestrator.store import Store
from edgewise.orchestrator.values import objects

log = logging.getLogger("edgewise.worker")


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "problem", "skipped"]
    message: str
    fix: str | None = None


def check_redis(connection: Connection) -> None:
    connection.check()
    _enforce(judge_settings(server_info(connection)))


def check_value_store() -> None:
    """One that is only away must not keep a worker from the runs that do not need it."""
    if not objects.is_configured():
        return
    try:
        objects.check()
    except Unavailable as error:
        log.warning("%s; nodes with large values wait until it is back", error)


def check_database(connection: Connection, store: Store) -> None:
    """Runs can go on while the database is away, and it is checked when it is back. A first start needs it."""
    try:
        store.confirm()
    except Unavailable as error:
        if not expectation(connection).has_database:
            raise
        log.warning("%s; ended runs stay in Redis until it is back", error)


def server_info(connection: Connection) -> dict[str, str]:
    return dict(re.findall(r"(\w+):(\S+)", connection.command("INFO").decode()))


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


def _enforce(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.status == "problem":
            raise ConfigurationError(f"{finding.message}; {finding.fix}")
        if finding.status == "warning":
            log.warning("%s; %s", finding.message, finding.fix)

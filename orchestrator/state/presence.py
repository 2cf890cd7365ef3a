"""Which workers are up, and with which queues and node types, so that a run can say what it waits for."""

from collections.abc import Iterable
from typing import NamedTuple

from edgewise.orchestrator.jsontext import decode, dumps
from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.layout import FORMAT, Key

_UPKEEP_SILENCE_MS = 3000


class Worker(NamedTuple):
    name: str
    queues: list[str]
    types: list[str]


def announce(connection: Connection, worker: Worker) -> None:
    """It counts as up for 15 seconds."""
    connection.call("announce", dumps(worker), FORMAT)


def live_workers(connection: Connection) -> list[Worker]:
    return [Worker(*decode(each)) for each in connection.call("workers")]


def now_ms(connection: Connection) -> int:
    seconds, microseconds = map(int, connection.command("TIME"))
    return int(seconds * 1000 + microseconds // 1000)


def upkeep_is_running(connection: Connection) -> bool:
    """Workers stay listed for a while after they stop, but the upkeep ends with the last of them."""
    return now_ms(connection) - int(connection.command("HGET", Key.UPKEEP, "ticked") or 0) <= _UPKEEP_SILENCE_MS


def what_is_missing(workers: Iterable[Worker], queue: str, node_type: str) -> str | None:
    on_queue = [worker for worker in workers if queue in worker.queues]
    if not on_queue:
        return f"a worker for the queue {queue!r}"
    if not any(node_type in worker.types for worker in on_queue):
        return f"a worker with the node type {node_type!r}"
    return None

"""Which workers are up, and with which queues and node types, so that a run can say what it waits for."""

from collections.abc import Iterable
from typing import NamedTuple

from edgewise.orchestrator.jsontext import decode, dumps
from edgewise.orchestrator.state.connection import Connection


class Worker(NamedTuple):
    name: str
    queues: list[str]
    types: list[str]


def announce(connection: Connection, worker: Worker) -> None:
    """It counts as up for 15 seconds."""
    connection.call("announce", dumps(worker))


def live_workers(connection: Connection) -> list[Worker]:
    return [Worker(*decode(each)) for each in connection.call("workers")]


def what_is_missing(workers: Iterable[Worker], queue: str, node_type: str) -> str | None:
    on_queue = [worker for worker in workers if queue in worker.queues]
    if not on_queue:
        return f"a worker for the queue {queue!r}"
    if not any(node_type in worker.types for worker in on_queue):
        return f"a worker with the node type {node_type!r}"
    return None

"""The figures of a whole deployment, which Redis counts, in Prometheus's format."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.exposition import generate_latest
from prometheus_client.registry import Collector

from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.hashes import as_fields

_COUNTERS = {
    "started": ("edgewise_runs_enqueued", "Runs that were accepted.", None),
    "ended": ("edgewise_runs", "Runs that have ended.", "status"),
    "retries": ("edgewise_node_retries", "Attempts that failed and were retried.", "type"),
    "lost": ("edgewise_workers_lost", "Attempts whose process died or whose lease ran out.", "type"),
}


class _FromRedis(Collector):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def collect(self) -> Iterator[Metric]:
        counts, bounds, queues, live, running, unarchived, refused = self._connection.transition("metrics")
        counted: dict[str, dict[str, int]] = defaultdict(dict)
        for field, count in as_fields(counts).items():
            name, _, label = field.decode().partition(" ")
            counted[name][label] = int(count)
        for name, (metric, text, label_name) in _COUNTERS.items():
            counter = CounterMetricFamily(metric, text, labels=[label_name] if label_name else [])
            for label, total in counted[name].items():
                counter.add_metric([label], total)
            yield counter
        durations = HistogramMetricFamily("edgewise_node_duration_seconds", "How long attempts ran.", labels=["type"])
        limits = [*(str(bound / 1000) for bound in bounds), "+Inf"]
        for kind, milliseconds in counted["time"].items():
            totals = accumulate(counted[f"bucket{number}"].get(kind, 0) for number in range(1, len(limits) + 1))
            durations.add_metric([kind], list(zip(limits, totals, strict=True)), milliseconds / 1000)
        yield durations
        depth = GaugeMetricFamily("edgewise_queue_depth", "Ready nodes that wait for a worker.", labels=["queue"])
        age = GaugeMetricFamily(
            "edgewise_queue_age_seconds", "How long the next in line have waited.", labels=["queue"]
        )
        for queue, length, oldest_ms in queues:
            depth.add_metric([queue.decode()], length)
            age.add_metric([queue.decode()], oldest_ms / 1000)
        yield from (depth, age)
        yield GaugeMetricFamily(
            "edgewise_runs_unfinished", "Runs that are queued, running or waiting.", live - unarchived
        )
        yield GaugeMetricFamily("edgewise_runs_unarchived", "Ended runs that SQL does not have yet.", unarchived)
        yield GaugeMetricFamily("edgewise_runs_refused", "Runs that could not be written to SQL.", refused)
        yield GaugeMetricFamily("edgewise_tasks", "Celery tasks that hold a node or are on their way to.", running)


def exposition(connection: Connection) -> bytes:
    return generate_latest(_FromRedis(connection))

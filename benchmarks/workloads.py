"""The work that every system does, and how it is timed.

A workflow is a list of stages, each a list of steps that run side by side. A stage of several steps hands a list to the
next, which is a `join`. A system supplies `run(name, stages, inputs)`, which starts one run for each input and returns
the results.
"""

import json
import os
import random
import statistics
import sys
import time
from typing import NamedTuple
from urllib.request import urlopen

import psutil

WAIT_SECONDS, NAP_SECONDS = 0.1, 0.005
PAYLOAD = {"rows": [{"id": number, "text": "x" * 80} for number in range(1000)]}  # 100 KB
ORDER = ["inc", "inc", "fetch fetch", "join", "inc", "inc", "fetch", "inc", "inc", "fetch", "inc"]


class Workload(NamedTuple):
    title: str
    stages: list[list[str]]
    inputs: list


WORKLOADS = {
    "chain": Workload("Chain of 100", [["inc"]] * 100, [0]),
    "fan": Workload("Fan of 1,000", [["inc"], ["inc"] * 1000, ["join"]], [0]),
    "many": Workload("1,000 runs of 4 nodes", [["inc"], ["inc"] * 2, ["join"]], list(range(1000))),
    "io": Workload("500 nodes that wait 100 ms", [["wait"] * 500, ["join"]], [0]),
    "latency": Workload("One node, p50", [["inc"]], [0]),
    "order": Workload("100 order flows of 20 nodes", [stage.split() for stage in ORDER], list(range(100))),
    "payload": Workload("Chain of 20, 100 KB each", [["echo"]] * 20, [PAYLOAD]),
    "nap": Workload("Fan of 200, 5 ms each", [["inc"], ["nap"] * 200, ["join"]], [0]),
}


def service_url(value):
    """The service answers {"n": value + 1}."""
    return f"http://127.0.0.1:{os.environ['BENCH_SERVICE_PORT']}/{value}"


def do(kind, value):
    """A step's work, apart from any waiting."""
    if kind == "fetch":
        with urlopen(service_url(value)) as answer:
            return json.load(answer)["n"]
    return value if kind == "echo" else sum(value) + 1 if kind == "join" else value + 1


def expected(stages, value):
    for stage in stages:
        results = [do(kind.replace("fetch", "inc"), value) for kind in stage]
        value = results if len(stage) > 1 else results[0]
    return value


def _timed(run, name, inputs):
    stages, started = WORKLOADS[name].stages, time.perf_counter()
    results = run(name, stages, inputs)
    milliseconds = 1000 * (time.perf_counter() - started)
    assert results == [expected(stages, value) for value in inputs], f"{name} gave a wrong result"
    return milliseconds


def _once(run, name):
    for _ in range(12):  # Until what the last one put off, such as archiving, is done.
        if psutil.cpu_percent(0.15) < 25:
            break
    if name != "latency":
        return _timed(run, name, WORKLOADS[name].inputs)
    # From idle, and out of step with any poller.
    return statistics.median(time.sleep(random.uniform(0.005, 0.025)) or _timed(run, name, [0]) for _ in range(100))


def measure(run, names=None):
    """Prints each workload's milliseconds as JSON. Quick ones are repeated, and give their median."""
    figures = {}
    for name in names or sys.argv[2:] or WORKLOADS:
        _timed(run, name, WORKLOADS[name].inputs[: max(len(WORKLOADS[name].inputs) // 10, 1)])  # To warm up.
        samples, began = [], time.monotonic()
        while len(samples) < 5 and time.monotonic() - began < 1.2:
            samples.append(_once(run, name))
        figures[name] = round(statistics.median(samples), 2)
    print(json.dumps(figures), flush=True)

"""DBOS on PostgreSQL. Modes: steps (in the producer's own process), queue (whole runs enqueued to two workers)."""

import asyncio
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

from dbos import DBOS

from benchmarks.workloads import NAP_SECONDS, WAIT_SECONDS, do, measure
from tests.support.deployment import PostgresServer, kill_tree

POLL_SECONDS = 0.005
WIDE = 10  # A stage narrower than this is quicker in turn than side by side.


@DBOS.step()
def step(kind, value):
    return do(kind, value)


@DBOS.step()
async def async_step(kind, value):
    if kind in ("nap", "wait"):
        await asyncio.sleep(NAP_SECONDS if kind == "nap" else WAIT_SECONDS)
    return do(kind, value)


@DBOS.workflow()
def in_turn(stages, value):
    for stage in stages:
        value = [step(kind, value) for kind in stage] if len(stage) > 1 else step(stage[0], value)
    return value


@DBOS.workflow()
async def side_by_side(stages, value):
    for stage in stages:
        results = await asyncio.gather(*(async_step(kind, value) for kind in stage))
        value = results if len(stage) > 1 else results[0]
    return value


def launch(url, name, queues):
    settings = {"application_version": "1", "enable_otlp": False, "log_level": "ERROR"}
    DBOS(config={"name": "peer", "system_database_url": url, "executor_id": name, **settings})
    DBOS.listen_queues(queues)
    DBOS.launch()


def work(url, name):
    launch(url, name, ["peer"])
    DBOS.register_queue("peer", polling_interval_sec=POLL_SECONDS)
    signal.pause()


def main(mode):
    with ExitStack() as stack:
        postgres = PostgresServer("-c", "shared_buffers=512MB", "-c", "max_connections=200", "-c", "jit=off")
        stack.callback(postgres.close)
        url, loop = postgres.new_database(), stack.enter_context(asyncio.Runner())
        launch(url, "producer", [])
        stack.callback(DBOS.destroy)
        for number in range(2 if mode == "queue" else 0):
            stack.callback(kill_tree, subprocess.Popen([sys.executable, "-m", __spec__.name, url, f"worker{number}"]))
            time.sleep(2)

        def run(_, stages, inputs):
            is_wide = max(map(len, stages)) >= WIDE
            if mode == "steps":
                return [loop.run(side_by_side(stages, each)) if is_wide else in_turn(stages, each) for each in inputs]
            handles = [
                DBOS.enqueue_workflow("peer", side_by_side if is_wide else in_turn, stages, each) for each in inputs
            ]
            return [handle.get_result(polling_interval_sec=POLL_SECONDS) for handle in handles]

        measure(run)


if __name__ == "__main__":
    work(*sys.argv[1:]) if ":" in sys.argv[1] else main(sys.argv[1])

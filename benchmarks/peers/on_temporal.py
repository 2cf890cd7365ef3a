"""Temporal's dev server, in memory, with its rate limits lifted, one partition and no workflow sandbox.

Modes: eager (activities in a worker process, handed out eagerly), local (local activities in the producer's process).
"""

import asyncio
import os
import subprocess
import sys
import uuid
from contextlib import AsyncExitStack
from datetime import timedelta

import httpx2
from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.workloads import NAP_SECONDS, WAIT_SECONDS, do, measure, service_url
from tests.support.deployment import free_port, kill_tree

LIMITS = """frontend.rps frontend.namespaceRPS frontend.namespaceCount frontend.persistenceMaxQPS history.rps
    history.persistenceMaxQPS history.transferProcessorMaxPollRPS matching.rps matching.persistenceMaxQPS"""
SETTINGS = [
    *(f"{name}=100000" for name in LIMITS.split()),
    "frontend.enableServerVersionCheck=false",
    "system.enableEagerWorkflowStart=true",
    "system.enableActivityEagerExecution=true",
    "matching.numTaskqueueReadPartitions=1",
    "matching.numTaskqueueWritePartitions=1",
]
RUNS_IN_FLIGHT = 100
http = httpx2.AsyncClient(trust_env=False)


@activity.defn
async def step(kind, value):
    if kind in ("nap", "wait"):
        await asyncio.sleep(NAP_SECONDS if kind == "nap" else WAIT_SECONDS)
    if kind == "fetch":
        return (await http.get(service_url(value))).json()["n"]
    return do(kind, value)


@workflow.defn
class Stages:
    @workflow.run
    async def run(self, stages, value, is_local):
        execute = workflow.execute_local_activity if is_local else workflow.execute_activity
        for stage in stages:
            started = [execute(step, args=[kind, value], start_to_close_timeout=timedelta(minutes=2)) for kind in stage]
            value = await asyncio.gather(*started) if len(stage) > 1 else await started[0]
        return value


def worker_for(client):
    return Worker(
        client,
        task_queue="peer",
        workflows=[Stages],
        activities=[step],
        workflow_runner=UnsandboxedWorkflowRunner(),
        debug_mode=True,  # Turns off the deadlock detector, which a fan of 1,000 trips.
        max_cached_workflows=2000,
        max_concurrent_workflow_tasks=200,
        max_concurrent_activities=1000,
        max_concurrent_local_activities=1000,
        max_concurrent_workflow_task_polls=16,
        max_concurrent_activity_task_polls=16,
        max_eager_activity_reservations_per_workflow_task=1000,
    )


async def connect(address):
    for _ in range(100):
        try:
            return await Client.connect(address)
        except RuntimeError:
            await asyncio.sleep(0.1)
    sys.exit("Temporal did not start")


async def set_up(stack, is_local):
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    ports = f"--port {port} --http-port {free_port()} --metrics-port {free_port()}"
    options = f"server start-dev --headless --ip 127.0.0.1 {ports}"
    command = ["temporal", *options.split(), *(f"--dynamic-config-value={each}" for each in SETTINGS)]
    stack.callback(
        kill_tree, subprocess.Popen(command, env={**os.environ, "TEMPORAL_VERSION_CHECK_DISABLED": "1"}, **quiet)
    )
    client = await connect(f"127.0.0.1:{port}")
    await asyncio.sleep(1)  # For its default namespace.
    if is_local:
        await stack.enter_async_context(worker_for(client))
    else:
        stack.callback(kill_tree, subprocess.Popen([sys.executable, "-m", __spec__.name, f"127.0.0.1:{port}"], **quiet))
    return client


async def run_all(client, stages, inputs, is_local):
    slots = asyncio.Semaphore(RUNS_IN_FLIGHT)

    async def run_one(value):
        async with slots:
            options = {"id": uuid.uuid4().hex, "task_queue": "peer", "request_eager_start": is_local}
            return await client.execute_workflow(Stages.run, args=[stages, value, is_local], **options)

    return await asyncio.gather(*map(run_one, inputs))


async def work(address):
    await worker_for(await connect(address)).run()


def main(is_local):
    with asyncio.Runner() as loop:
        stack = AsyncExitStack()
        try:
            client = loop.run(set_up(stack, is_local))
            measure(lambda _, stages, inputs: loop.run(run_all(client, stages, inputs, is_local)))
        finally:
            loop.run(stack.aclose())


if __name__ == "__main__":
    asyncio.run(work(sys.argv[1])) if ":" in sys.argv[1] else main(sys.argv[1] == "local")

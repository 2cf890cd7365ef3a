"""Nodes that do what scripts do. Importing this leaves nothing behind that processes could not share."""

import asyncio
import decimal
import json
import logging
import multiprocessing
import os
import shlex
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path

from edgewise import node

IMPORTED_BY = os.getpid()
decimal.getcontext().rounding = decimal.ROUND_HALF_UP
tenant = ContextVar("tenant", default=None)
tenant.set("from the import")
local = threading.local()
local.value = "from the import"
idle_pool = ThreadPoolExecutor(1)
log_file = logging.FileHandler(os.devnull)
signal.signal(signal.SIGWINCH, lambda *_: None)

DESCRIBE_SELF = """
import json, os, signal
print(json.dumps({
    "blocked": sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
    "ignored": [each.name for each in signal.Signals if signal.getsignal(each) == signal.SIG_IGN],
    "timer": signal.getitimer(signal.ITIMER_REAL)[0],
    "descriptors": [each for each in range(1024) if os.path.exists(f"/dev/fd/{each}")],
    "stdin": os.read(0, 1).decode(),
    "variables": sorted(os.environ),
}))
"""
WITH_A_CHILD = 'sleep 60 & echo $! > "$0.new"; mv "$0.new" "$0"; wait'


def in_both_lanes(function):
    async def awaited(**params):
        return function(**params)

    node(f"async.{function.__name__}")(awaited)
    return node(f"process.{function.__name__}")(function)


@in_both_lanes
def is_shared():
    return os.getpid() != IMPORTED_BY


@in_both_lanes
def change_context():
    found = [tenant.get(), decimal.getcontext().rounding, local.value]
    tenant.set("from a node")
    decimal.getcontext().rounding = decimal.ROUND_DOWN
    return found


def square(number):
    return number * number


@in_both_lanes
def use_pool(method: str):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return list(pool.map(square, [2, 3]))


def wait_for_ever(has_started):
    has_started.set()
    threading.Event().wait()


@in_both_lanes
def terminate_fork():
    forking = multiprocessing.get_context("fork")
    has_started = forking.Event()
    process = forking.Process(target=wait_for_ever, args=(has_started,))
    process.start()
    has_started.wait()
    process.terminate()
    process.join()
    return process.exitcode


@in_both_lanes
def describe_program():
    return json.loads(subprocess.check_output([sys.executable, "-Sc", DESCRIBE_SELF], close_fds=False))


@node("async.describe_awaited_program")
async def describe_awaited_program():
    program = await asyncio.create_subprocess_exec(sys.executable, "-Sc", DESCRIBE_SELF, stdout=subprocess.PIPE)
    output, _ = await program.communicate()
    return json.loads(output)


def run_twice(command):
    subprocess.run(command)
    subprocess.run(command)


@node("async.run_programs")
async def run_programs(folder: str):
    """Each program's child writes its pid to a file."""

    def command(name):
        return ["sh", "-c", WITH_A_CHILD, str(Path(folder, name))]

    by_exec = await asyncio.create_subprocess_exec(*command("exec"), process_group=0)
    await asyncio.create_subprocess_shell(shlex.join(command("shell")))
    await asyncio.gather(
        by_exec.wait(),
        asyncio.to_thread(run_twice, command("to_thread")),
        asyncio.get_running_loop().run_in_executor(None, subprocess.run, command("executor")),
    )

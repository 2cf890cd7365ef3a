"""Nodes whose import opens and starts things. No `import` statement could name this file."""

import mailbox
import multiprocessing
import os
import random
import socket
import sqlite3
import subprocess
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from celery.signals import worker_process_init

from edgewise import node

if (outage := Path(os.environ["PROBE_DIR"], "outage")).exists():
    outage.unlink()
    raise ConnectionError("the database is away")

IMPORTED_BY = os.getpid()
file = open(__file__, "rb", buffering=0)  # noqa: SIM115
database = sqlite3.connect(":memory:")
listener = socket.create_server(("127.0.0.1", 0))
pool = ThreadPoolExecutor(1)
pool.submit(int).result()
helper = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
generator = random.Random()
inits = []
worker_process_init.connect(lambda **_: inits.append(os.getpid()), weak=False)


@node("process.use_everything")
def use_everything():
    helper.stdin.write(b"!")
    return {
        "works": [
            pool.submit(abs, -1).result(),
            database.execute("SELECT 1").fetchone()[0],
            helper.stdout.read(1) == b"!",
        ],
        "is_own": [os.getpid() == IMPORTED_BY, inits == [os.getpid()]],
        "own": [file.read(8).decode(), listener.getsockname()[1], helper.pid, generator.random()],
        "library": id(mailbox),
        "pid": os.getpid(),
    }


@node("async.use_everything")
async def use_everything_awaited():
    return use_everything()


def square(number):
    return number * number


@node("process.use_pool", queue="pools")
def use_pool(method: str):
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as processes:
        return list(processes.map(square, [2, 3]))

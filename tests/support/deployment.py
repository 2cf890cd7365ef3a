"""A deployment as users run it: a Redis of its own, and `edgewise` commands as processes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import redis

from edgewise import Client
from edgewise.workers.private_redis import server_program
from tests.support import probes
from tests.support.waiting import until

EDGEWISE = [sys.executable, "-P", "-m", "edgewise"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def edgewise(*arguments, env=None, **options):
    environment = {**os.environ, **(env or {})}
    command = [*EDGEWISE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=60, **options)


def kill_tree(process):
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(process.pid)
        for member in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


class RedisServer:
    def __init__(self, *settings):
        self.folder, self.port, self.settings = tempfile.mkdtemp(), free_port(), settings
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis(port=self.port, retry=None)
        self.start()

    def start(self):
        command = [server_program(), "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", *self.settings]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        until(self._answers)

    def _answers(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.client.close()
        shutil.rmtree(self.folder)


class Deployment:
    def __init__(self, folder, redis_settings=("--appendonly", "yes", "--appendfsync", "always"), database_url=None):
        self.folder, self.redis, self.processes = Path(folder), RedisServer(*redis_settings), []
        self.env = {
            "EDGEWISE_REDIS_URL": self.redis.url,
            "EDGEWISE_DATABASE_URL": database_url or f"sqlite:///{self.folder / 'edgewise.db'}",
        }
        self.client = Client(*self.env.values())

    def start(self, *arguments, env=None, ready="ready"):
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [*EDGEWISE, *map(str, arguments)],
                env={**os.environ, **self.env, **(env or {})},
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        process.log = log
        self.processes.append(process)
        until(lambda: ready in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process

    def worker(self, *arguments, nodes=probes.__file__, env=None):
        return self.start("worker", "--concurrency", 2, *(["--nodes", nodes] if nodes else []), *arguments, env=env)

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                process.send_signal(signal.SIGCONT)
                kill_tree(process)
        self.client.close()
        self.redis.close()

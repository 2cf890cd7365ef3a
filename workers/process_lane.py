"""Running nodes in a prefork child, which signals interrupt and which can be killed."""

import asyncio
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, TypeVar

from celery.exceptions import SoftTimeLimitExceeded

from edgewise.nodes.attempts.call import Call
from edgewise.orchestrator.engine import Engine
from edgewise.workers.options import GRACE_SECONDS
from edgewise.workers.processes import kill_group

T = TypeVar("T")
_BACKSTOP_SECONDS = 0.5
CANCEL_SIGNAL = signal.SIGUSR2
"""Not SIGTERM, which a deploy may send to every process of a worker."""


class Canceled(BaseException):
    """Raised inside a node that is being stopped, so that its `finally` blocks run."""


def _ignore(*_: Any) -> None:
    """Unlike SIG_IGN, this is not handed on to the programs that a node runs."""


def prepare_child(**_: Any) -> None:
    os.setpgid(0, 0)  # So that a node's subprocesses can be killed with it.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    multiprocessing.current_process()._config["daemon"] = False  # type: ignore[attr-defined]  # So it may have some.


class ProcessRuntime:
    def __init__(self, engine: Engine, slice_ms: int) -> None:
        self.engine = engine
        self._slice = slice_ms / 1000
        self._call: Call | None = None
        self._is_terminated = False
        self._due = 0.0

    @contextmanager
    def for_task(self, timeout: float) -> Iterator["ProcessRuntime"]:
        self._due = time.monotonic() + timeout
        # Celery's handlers would raise anywhere, also in the middle of recording a result.
        signal.signal(signal.SIGUSR1, self._on_soft_limit)
        signal.signal(CANCEL_SIGNAL, self._on_terminate)
        signal.signal(signal.SIGTERM, _ignore)
        # Celery's limits do not fire while Redis is down. An unhandled alarm ends even a process stuck in C code.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, timeout + self._slice + GRACE_SECONDS + _BACKSTOP_SECONDS)
        try:
            yield self
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    def interruptibly(self, call: Call, work: Callable[[Call], T]) -> T:
        try:
            self._call = call
            return work(call)
        finally:
            self._call = None
            if self._is_terminated:
                self._exit()

    @cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.new_event_loop()

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        task = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(task)
        finally:
            if task.cancel():  # A signal's exception has left the loop, and not through the task.
                with suppress(asyncio.CancelledError):
                    self._loop.run_until_complete(task)

    def _on_soft_limit(self, *_: Any) -> None:
        if self._call and time.monotonic() >= self._due:  # Otherwise it was meant for this child's previous task.
            self._call.timed_out = True
            raise SoftTimeLimitExceeded

    def _on_terminate(self, *_: Any) -> None:
        self._is_terminated = True
        if not self._call:
            self._exit()
        elif not self._call.watches_for_cancel:
            raise Canceled

    @staticmethod
    def _exit() -> None:
        """Celery counts a terminated child as gone, so it must not take another task."""
        kill_group(os.getpid())

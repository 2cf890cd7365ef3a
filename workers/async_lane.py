"""A Celery pool that runs hundreds of `async def` nodes on one event loop.

Each task has a thread, which makes its calls to Redis, waits for its node and enforces its limits. A node that blocks
the loop cannot be killed alone, so then the lane hands its other nodes back and restarts.
"""

import asyncio
import itertools
import logging
import os
import signal
import threading
import time
import types
from collections.abc import Callable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, ClassVar, NoReturn, TypeVar, cast

import uvloop
from celery.concurrency.base import BasePool

from edgewise.nodes.attempts.call import Call
from edgewise.orchestrator.engine import Engine
from edgewise.orchestrator.errors import Unavailable
from edgewise.orchestrator.state.claims import hand_back
from edgewise.workers.options import GRACE_SECONDS

T = TypeVar("T")
log = logging.getLogger("edgewise.worker")

TASKS_AT_ONCE = 1000
ASYNC_GRACE_SECONDS = 2 * GRACE_SECONDS  # One for the node to clean up, and one for the loop to drop it.
_BLOCKED_SECONDS = 5.0
_FROZEN_SECONDS = 10.0
_WATCH_SECONDS = 0.25
_DONE, _STOP = "done", "stop"
_current = threading.local()


class Job:
    """One Celery task in the pool, and the runtime of the nodes that it takes."""

    def __init__(self, pool: "AsyncPool", task_id: str, holder: str, options: dict[str, Any]) -> None:
        self.engine, self._pool, self.task_id, self.holder, self._options = pool.engine, pool, task_id, holder, options
        self.soft_limit_at: float = time.monotonic() + options["soft_timeout"]
        self.call: Call | None = None
        self.task: asyncio.Task[None] | None = None
        self.is_waiting = False
        self._is_dropped = False
        self.news: SimpleQueue[str] = SimpleQueue()

    def interruptibly(self, call: Call, work: Callable[[Call], T]) -> T:
        self.call = call
        return work(call)

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        results: list[T] = []
        errors: list[BaseException] = []

        async def contained() -> None:
            try:
                results.append(await self._droppable(coroutine))
            except BaseException as error:  # SystemExit would otherwise stop the loop.
                errors.append(error)

        def start() -> None:
            self.task = asyncio.create_task(contained())
            self.task.add_done_callback(lambda _: self.news.put(_DONE))

        assert self.call
        self.is_waiting = True
        self._pool.set_backstop(self.soft_limit_at)
        self._pool.loop.call_soon_threadsafe(start)
        news = self._next(self.soft_limit_at - time.monotonic())
        if news is None:
            self.call.timed_out = True
            self._options["timeout_callback"](True, self._options["soft_timeout"])
        elif news == _STOP and self.call.watches_for_cancel:
            news = self._next(GRACE_SECONDS)
        if news != _DONE:
            self._cancel()
        self.is_waiting = False
        if not results:
            raise errors[0] if errors else asyncio.CancelledError()
        return results[0]

    def _next(self, seconds: float) -> str | None:
        try:
            return self.news.get(timeout=max(seconds, 0))
        except Empty:
            return None

    @types.coroutine
    def _droppable(self, coroutine: Coroutine[Any, Any, T]) -> Generator[Any, Any, T]:
        """Awaits the coroutine, but never resumes it once it is dropped. So swallowing a cancel gains it nothing."""
        resume: Callable[[Any], Any] = coroutine.send
        value = None
        while not self._is_dropped:
            try:
                awaited = resume(value)
            except StopIteration as stop:
                return cast(T, stop.value)
            try:
                resume, value = coroutine.send, (yield awaited)
            except BaseException as error:
                resume, value = coroutine.throw, error
        with suppress(RuntimeError):  # It may ignore this too, but then it has no way to go on.
            coroutine.close()
        raise asyncio.CancelledError

    def _cancel(self) -> None:
        for is_dropped in (False, True):
            self._is_dropped = is_dropped
            self._pool.loop.call_soon_threadsafe(lambda: self.task and self.task.cancel())
            give_up_at = time.monotonic() + GRACE_SECONDS
            while news := self._next(give_up_at - time.monotonic()):
                if news == _DONE:
                    return
        blocker = asyncio.current_task(self._pool.loop)
        self._pool.evacuate("a node would not stop", leaving=self if blocker in (None, self.task) else None)


@contextmanager
def current_job(_timeout: float) -> Iterator[Job]:
    yield _current.job


class AsyncPool(BasePool):  # type: ignore[misc]
    signal_safe = False
    body_can_be_buffer = True
    engine: ClassVar[Engine]
    helper_threads: ClassVar[type[ThreadPoolExecutor]] = ThreadPoolExecutor

    def on_start(self) -> None:
        self.loop = uvloop.new_event_loop()
        # For DNS and to_thread. The usual few threads would be used up by nodes that block in them.
        self.loop.set_default_executor(self.helper_threads(2 * self.limit, "to_thread"))
        self._threads = ThreadPoolExecutor(self.limit, "task")
        self._jobs: dict[int, Job] = {}
        self._pids = itertools.count(-2, -1)  # Celery tells jobs apart by pid. No process has these.
        self._evacuating = threading.Lock()
        self._backstop_at = 0.0
        self._loop_answered_at = time.monotonic()
        threading.Thread(target=self._run_loop, name="loop", daemon=True).start()
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def _run_loop(self) -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # From a task that a node started, which gets it too.
                self.loop.run_forever()

    def register_with_event_loop(self, hub: Any) -> None:
        self._hub = hub

    def on_apply(self, target: Any, args: Any, kwargs: Any, **options: Any) -> None:
        if self._evacuating.locked():
            return  # Its message counts as lost, and is sent again.
        pid = next(self._pids)
        job = self._jobs[pid] = Job(self, args[1], args[2]["holder"], options)
        options["accept_callback"](pid, time.monotonic())

        def run() -> None:
            _current.job = job
            try:
                self._hub.call_soon(options["callback"], target(*args, **kwargs))
            finally:
                del self._jobs[pid]

        self._threads.submit(run)

    def terminate_job(self, pid: int, signal: Any = None) -> None:
        if job := self._jobs.get(pid):
            job.news.put(_STOP)

    def on_stop(self) -> None:
        while self._jobs:  # Celery's loop has stopped, and the leases of these tasks still need its timers.
            self._hub.fire_timers()
            time.sleep(0.05)

    def set_backstop(self, soft_limit_at: float) -> None:
        """C code that holds the GIL stops every thread here, but not an unhandled alarm."""
        at = soft_limit_at + 2 * ASYNC_GRACE_SECONDS
        if at < self._backstop_at:
            self._backstop_at = at
            signal.setitimer(signal.ITIMER_REAL, max(at - time.monotonic(), ASYNC_GRACE_SECONDS))

    def _watch(self) -> None:
        while True:
            now, waiting = time.monotonic(), [job for job in list(self._jobs.values()) if job.is_waiting]
            self._backstop_at = float("inf")
            self.set_backstop(min([now + _FROZEN_SECONDS, *(job.soft_limit_at for job in waiting)]))
            if len(waiting) > 1 and now - self._loop_answered_at > _BLOCKED_SECONDS:
                self.evacuate("a node has blocked the event loop")
            self.loop.call_soon_threadsafe(self._note_answer)
            time.sleep(_WATCH_SECONDS)

    def _note_answer(self) -> None:
        self._loop_answered_at = time.monotonic()

    def evacuate(self, reason: str, leaving: Job | None = None) -> NoReturn:
        """Ends the process. The supervisor reports the job that is left, and starts a new lane."""
        self._evacuating.acquire()
        log.warning("restarting the async lane: %s", reason)
        with suppress(Unavailable):
            for job in list(self._jobs.values()):
                if job is not leaving:
                    # Unless the cause is known it may be any user's node, which harms no other in its own process.
                    is_suspect = not leaving and job.call and not job.call.job.is_builtin
                    hand_back(self.engine.live.connection, job.task_id, job.holder, "process" if is_suspect else None)
        os._exit(1)

"""A Celery pool that runs hundreds of `async def` nodes on one event loop.

Each task has a thread, which makes its calls to Redis, waits for its node and enforces its limits. While a node blocks
the loop, the clocks of the others stand still, and new nodes go to another process. One that still blocks at its
timeout is interrupted. Only if that fails does the lane hand its other nodes back and restart.
"""

import asyncio
import itertools
import logging
import math
import os
import signal
import threading
import time
import types
from collections.abc import Callable, Coroutine, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import Context
from queue import Empty, SimpleQueue
from typing import Any, ClassVar, NoReturn, TypeVar, cast

from celery.concurrency.base import BasePool

from edgewise.nodes.attempts.call import Call
from edgewise.nodes.attempts.clock import Clock
from edgewise.orchestrator.engine import Engine
from edgewise.orchestrator.errors import Unavailable
from edgewise.orchestrator.state.claims import hand_back
from edgewise.orchestrator.state.connection import Connection
from edgewise.workers.home_thread import HomeThread
from edgewise.workers.isolation import in_own_context
from edgewise.workers.options import GRACE_SECONDS
from edgewise.workers.processes import Parent
from edgewise.workers.programs import Programs, current_programs
from edgewise.workers.shared_loop import SharedLoop, close_for_good, owner

T = TypeVar("T")
log = logging.getLogger("edgewise.worker")

TASKS_AT_ONCE = 1000
ASYNC_GRACE_SECONDS = 2 * GRACE_SECONDS  # One for the node to clean up, and one for the loop to drop it.
_START_SECONDS = 2.0
"""How long a node waits for a blocked loop before it goes elsewhere."""
_STRAY_SECONDS = 10.0
"""How long the loop may be blocked by a node that was canceled, or by code that belongs to no running node."""
_FROZEN_SECONDS = 10.0
_WATCH_SECONDS = 0.1
_DONE, _STOP, _WITHDRAWN = "done", "stop", "withdrawn"
_current = threading.local()


class Job:
    """One Celery task in the pool, and the runtime of the nodes that it takes."""

    def __init__(self, pool: "AsyncPool", pid: int, task_id: str, holder: str, options: dict[str, Any]) -> None:
        self.engine, self._pool, self.task_id, self.holder, self._options = pool.engine, pool, task_id, holder, options
        self.pid = pid
        self.call: Call | None = None
        self.task: asyncio.Task[None] | None = None
        self.is_waiting = False
        self._waits_since = self._ended_at = 0.0
        self._is_dropped = False
        self._unstarted = threading.Lock()
        self.news: SimpleQueue[str] = SimpleQueue()

    def interruptibly(self, call: Call, work: Callable[[Call], T]) -> T:
        self.call = call
        return in_own_context(work, call)

    def wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        results: list[T] = []
        errors: list[BaseException] = []
        unstarted = self._unstarted = threading.Lock()

        async def contained() -> None:
            if not unstarted.acquire(blocking=False):
                coroutine.close()
                return
            try:
                results.append(await self._droppable(coroutine))
            except BaseException as error:  # SystemExit would otherwise stop the loop.
                errors.append(error)
            self._ended_at = time.monotonic()
            self.news.put(_DONE)  # Now, since the next node on the loop may block it.

        def start() -> None:
            self.task = asyncio.create_task(contained())

        call = self.call
        assert call
        owner.set(self.pid)
        programs = Programs()
        current_programs.set(programs)
        self._waits_since, self.is_waiting = time.monotonic(), True
        self._pool.set_backstop(call.clock.due)
        self._pool.loop.call_soon(start)
        news = self._next_in_time(call)
        if news is None:
            call.timed_out = True
            self._options["timeout_callback"](True, self._options["soft_timeout"])
        elif news == _STOP and call.watches_for_cancel:
            news = self._next(GRACE_SECONDS)
            programs.end()
        if news == _DONE:
            call.clock.excuse(time.monotonic() - self._ended_at)  # Other threads may have kept this one waiting.
        elif news == _WITHDRAWN:
            call.is_postponed = True
        else:
            # If it still holds its node, it was stopped by mistake, and what it makes of that is not the node's result.
            call.is_postponed = not call.timed_out
            self._cancel(call, programs)
        self.is_waiting = False
        if not results:
            raise errors[0] if errors else asyncio.CancelledError()
        return results[0]

    def withdraw_if_kept_waiting(self) -> bool:
        """Gives up a node that the loop has not come to."""
        if time.monotonic() - self._waits_since < _START_SECONDS or not self._unstarted.acquire(blocking=False):
            return False
        self.news.put(_WITHDRAWN)
        return True

    def _next_in_time(self, call: Call) -> str | None:
        while True:
            left = call.clock.due - time.monotonic()
            news = self._next(_WATCH_SECONDS if math.isinf(left) else left)
            if news or call.clock.has_run_out:
                return news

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
        close_for_good(coroutine)
        raise asyncio.CancelledError

    def _cancel(self, call: Call, programs: Programs) -> None:
        loop = self._pool.loop
        if self._unstarted.acquire(blocking=False):
            return
        loop.call_soon(self._cancel_task)
        has_ended = self._ends_within(GRACE_SECONDS)
        programs.end()  # Only now, so that the node could stop them in its own way.
        if has_ended:
            return
        self._is_dropped = True
        loop.call_soon(self._cancel_task)
        loop.interrupt(self.pid)
        if self._ends_within(GRACE_SECONDS):
            return
        if loop.running_owner() != self.pid:
            return  # Another blocks the loop, and this one is never resumed.
        # A node that was only canceled has time left, in which its call may return and spare the others a rerun.
        if not self._ends_within(min(call.clock.due - time.monotonic(), _STRAY_SECONDS)):
            self._pool.evacuate("a node would not stop", leaving=self)

    def _cancel_task(self) -> None:
        if self.task:
            self.task.cancel()

    def _ends_within(self, seconds: float) -> bool:
        give_up_at = time.monotonic() + seconds
        while news := self._next(give_up_at - time.monotonic()):
            if news == _DONE:
                return True
        return False


@contextmanager
def current_job(_timeout: float) -> Iterator[Job]:
    yield _current.job


class AsyncPool(BasePool):  # type: ignore[misc]
    signal_safe = False
    body_can_be_buffer = True
    engine: ClassVar[Engine]
    hasty: ClassVar[Connection]
    parent: ClassVar[Parent]
    home: ClassVar[HomeThread]
    context: ClassVar[Context]
    """The context variables as the import of the user's code left them."""
    helper_threads: ClassVar[type[ThreadPoolExecutor]] = ThreadPoolExecutor

    def on_start(self) -> None:
        # For DNS and to_thread. The usual few threads would be used up by nodes that block in them.
        self.loop = SharedLoop(self.home, self.helper_threads(2 * self.limit, "to_thread"))
        self._threads = ThreadPoolExecutor(self.limit, "task")
        self._jobs: dict[int, Job] = {}
        self._pids = itertools.count(-2, -1)  # Celery tells jobs apart by pid. No process has these.
        self._evacuating = threading.Lock()
        self._backstop_at = 0.0
        self._has_asked_for_relief = False
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def register_with_event_loop(self, hub: Any) -> None:
        self._hub = hub

    def on_apply(self, target: Any, args: Any, kwargs: Any, **options: Any) -> None:
        if self._evacuating.locked():
            return  # Its message counts as lost, and is sent again.
        pid = next(self._pids)
        job = self._jobs[pid] = Job(self, pid, args[1], args[2]["holder"], options)
        options["accept_callback"](pid, time.monotonic())

        def run() -> None:
            _current.job = job
            try:
                self._hub.call_soon(options["callback"], target(*args, **kwargs))
            finally:
                del self._jobs[pid]

        self._threads.submit(self.context.copy().run, run)

    def terminate_job(self, pid: int, signal: Any = None) -> None:
        if job := self._jobs.get(pid):
            job.news.put(_STOP)

    def on_stop(self) -> None:
        while self._jobs:  # Celery's loop has stopped, and the leases of these tasks still need its timers.
            self._hub.fire_timers()
            for callback in self._hub._pop_ready():  # Among them are those that stop canceled nodes.
                callback()
            time.sleep(0.05)

    def set_backstop(self, soft_limit_at: float) -> None:
        """C code that holds the GIL stops every thread here, but not an unhandled alarm."""
        at = soft_limit_at + 2 * ASYNC_GRACE_SECONDS
        if at < self._backstop_at:
            self._backstop_at = at
            signal.setitimer(signal.ITIMER_REAL, max(at - time.monotonic(), ASYNC_GRACE_SECONDS))

    def _watch(self) -> None:
        looked_at = time.monotonic()
        while True:
            waiting = {job: job.call.clock for job in list(self._jobs.values()) if job.is_waiting and job.call}
            now, blocked_for = time.monotonic(), self.loop.blocked_seconds()
            if blocked_for:
                self._spare_the_others(waiting, blocked_for, min(blocked_for, now - looked_at))
            looked_at = now
            self._backstop_at = math.inf
            self.set_backstop(min([now + _FROZEN_SECONDS, *(clock.due for clock in waiting.values())]))
            time.sleep(_WATCH_SECONDS)

    def _spare_the_others(self, waiting: dict[Job, Clock], blocked_for: float, newly_lost: float) -> None:
        blocker = self.loop.running_owner()
        others = [job for job in waiting if job.pid != blocker]
        for job in others:
            waiting[job].excuse(newly_lost)
            if job.withdraw_if_kept_waiting() and not self._has_asked_for_relief:
                self._has_asked_for_relief = True
                self.parent.ask_for_relief()
        is_stray = len(others) == len(waiting)
        if is_stray and blocked_for > _STRAY_SECONDS and not self._evacuating.locked():
            # In a thread, since the alarm would go off if this one waited for Redis.
            threading.Thread(target=self.evacuate, args=("the event loop is blocked",), daemon=True).start()

    def evacuate(self, reason: str, leaving: Job | None = None) -> NoReturn:
        """Ends the process. The supervisor reports the job that is left, and starts a new lane."""
        self._evacuating.acquire()
        log.warning("restarting the async lane: %s", reason)
        while not all(job.is_waiting for job in list(self._jobs.values())):  # The others may hold results.
            time.sleep(0.01)
        with suppress(Unavailable):  # Then their leases run out instead.
            for job in list(self._jobs.values()):
                if job is not leaving:
                    # Unless the cause is known it may be any user's node, which harms no other in its own process.
                    is_suspect = not leaving and job.call and not job.call.job.is_builtin
                    hand_back(self.hasty, job.task_id, job.holder, "process" if is_suspect else None)
        os._exit(1)

"""Calls to Redis that a running node asks for. One thread makes them in order, so that a stall holds up no node."""

import logging
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

log = logging.getLogger("edgewise.worker")
_STALL_SECONDS = 0.05


class Errand:
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action
        self.is_done = False
        self._unfinished = threading.Lock()  # Unlike an Event, it is safe from a time limit's exception.
        self._unfinished.acquire()

    def run(self) -> None:
        try:
            self._action()
        except Exception as error:
            log.warning("a node's call to Redis is dropped: %s", error)
        self.is_done = True
        self._unfinished.release()

    def wait(self, seconds: float = -1) -> None:
        if not self.is_done and self._unfinished.acquire(timeout=seconds):
            self._unfinished.release()


class _Runner:
    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        self._queue: SimpleQueue[Errand] = SimpleQueue()
        self._unstarted = threading.Lock()
        self._overdue: Errand | None = None

    def send(self, errand: Errand) -> None:
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._work, name="errands", daemon=True).start()
        self._queue.put(errand)
        if self._overdue and not self._overdue.is_done:
            return  # Hundreds of nodes on one loop must not each find out that Redis stalls.
        errand.wait(_STALL_SECONDS)
        if not errand.is_done:
            self._overdue = errand

    def _work(self) -> None:
        while True:
            self._queue.get().run()


_runner = _Runner()
os.register_at_fork(after_in_child=_runner.start_afresh)


def send(action: Callable[[], None]) -> Errand:
    """Returns when it is done, so that a crash just afterwards cannot lose it, unless Redis stalls."""
    errand = Errand(action)
    _runner.send(errand)
    return errand

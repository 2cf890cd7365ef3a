"""When the node in each prefork child is due, in memory that the children share with their lane's main process.

Celery's limits count from the start of a task. They would also hit a child that only waits for Redis to take a result.
"""

import math
import mmap
import time
from collections.abc import Callable
from typing import Any, ClassVar

from celery.concurrency import prefork
from celery.concurrency.asynpool import AsynPool

_MOST_PIDS = 2**22  # Linux has no higher one. Only the pages that are used take memory.
_LOOK_AGAIN_SECONDS = 0.02
_by_pid = memoryview(mmap.mmap(-1, 8 * _MOST_PIDS)).cast("d")


def set_deadline(pid: int, due: float) -> None:
    _by_pid[pid] = due


def overdue_seconds(pid: int) -> float:
    """Negative while the child's node has time left, or while it runs none."""
    return time.monotonic() - (_by_pid[pid] or math.inf)


class _Children(AsynPool):  # type: ignore[misc]
    def _on_soft_timeout(self, job: int, soft: float, hard: float, hub: Any) -> None:
        self._timers = hub
        if not self._put_off(job, self._on_soft_timeout, soft, hard, hub):
            super()._on_soft_timeout(job, soft, hard, hub)

    def _on_hard_timeout(self, job: int) -> None:
        if not self._put_off(job, self._on_hard_timeout):
            super()._on_hard_timeout(job)

    def _put_off(self, job: int, limit: Any, *arguments: Any) -> bool:
        result = self._cache.get(job)
        if not result or overdue_seconds(result._worker_pid) >= 0:
            return False
        self._tref_for_id[job] = self._timers.call_later(_LOOK_AGAIN_SECONDS, limit, job, *arguments)
        return True


class ProcessPool(prefork.TaskPool):  # type: ignore[misc]
    """Celery's prefork pool, whose limits wait until a child's node is really due."""

    Pool = _Children
    start_child: ClassVar[Callable[[], None]]

    def on_start(self) -> None:
        # Celery calls this before it sends worker_process_init, so handlers that it imports hear of that too.
        self.app.loader.on_worker_process_init = ProcessPool.start_child
        super().on_start()

    def overdue_children(self, seconds: float) -> list[int]:
        pids = [child.pid for child in list(self._pool._pool) if child.pid]
        return [pid for pid in pids if overdue_seconds(pid) > seconds]

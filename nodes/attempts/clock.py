"""The time that an attempt has left. It counts the node's own work, and not the waits that others cause."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Clock:
    on_change: Callable[[float], None] | None = None
    """Is told each new `due`, for a lane that enforces it from another process."""

    def __init__(self, seconds: float) -> None:
        self._due = time.monotonic() + seconds
        self._pauses = 0
        self._paused_at = 0.0
        self._lock = threading.Lock()

    @property
    def due(self) -> float:
        """On the monotonic clock. It is infinite during a pause, and once the clock is stopped."""
        return math.inf if self._pauses else self._due

    @property
    def has_run_out(self) -> bool:
        return time.monotonic() >= self.due

    def restart(self, seconds: float) -> None:
        self._due = time.monotonic() + seconds
        self._tell()

    def stop(self) -> None:
        self._due = math.inf
        self._tell()
        self.on_change = None  # A thread that outlives its node must not move the next node's limit.

    def excuse(self, seconds: float) -> None:
        """Gives back time that has passed."""
        with self._lock:
            if not self._pauses:  # A pause gives it back already.
                self._due += seconds
                self._tell()

    @contextmanager
    def paused(self) -> Iterator[None]:
        if self.has_run_out:
            yield
            return
        with self._lock:
            if not self._pauses:
                self._paused_at = time.monotonic()
            self._pauses += 1
            self._tell()
        try:
            yield
        finally:
            with self._lock:
                if self._pauses == 1:
                    self._due += time.monotonic() - self._paused_at
                self._pauses -= 1
                self._tell()

    def _tell(self) -> None:
        if self.on_change:
            self.on_change(self.due)

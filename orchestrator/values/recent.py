"""A small cache for large things."""

import os
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

_IDLE_SECONDS = 2.0


class Recent:
    """Holds what was used last, up to a size, and the very last whatever its size. It empties when it is left alone."""

    def __init__(self, size: int) -> None:
        self._room = size
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._size, self._used_at = 0, 0.0
        self._lock = threading.Lock()

    def get(self, key: Hashable, default: Any = None) -> Any:
        with self._lock:
            if key not in self._entries:
                return default
            self._used_at = time.monotonic()
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def add(self, key: Hashable, value: Any, size: int) -> None:
        with self._lock:
            if key in self._entries:
                return
            if not self._entries:
                threading.Thread(target=self._empty_when_idle, name="edgewise-cache", daemon=True).start()
            self._entries[key] = value, size
            self._size, self._used_at = self._size + size, time.monotonic()
            while self._size > self._room and len(self._entries) > 1:
                _, (_, dropped_size) = self._entries.popitem(last=False)
                self._size -= dropped_size

    def _empty_when_idle(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS / 2)
            with self._lock:
                if time.monotonic() - self._used_at > _IDLE_SECONDS:
                    self._entries.clear()
                    self._size = 0
                    return

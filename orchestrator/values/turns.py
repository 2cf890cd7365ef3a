"""Long work on large values goes one thread at a time.

Python runs only one anyway. But with hundreds that are all ready to, a thread with little to do waits among them again
after each of its calls to Redis.
"""

import os
import threading
from contextlib import AbstractContextManager, nullcontext

_LONG_WORK_BYTES = 256 * 2**10
_NO_WAIT = nullcontext()
_turn = threading.RLock()


def _after_fork() -> None:
    global _turn
    _turn = threading.RLock()


os.register_at_fork(after_in_child=_after_fork)


def turn_for(size: int) -> AbstractContextManager[object]:
    """Only for work that waits for nothing, and runs no code of a user."""
    return _turn if size > _LONG_WORK_BYTES else _NO_WAIT

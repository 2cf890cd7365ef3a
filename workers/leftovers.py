"""Finding what an import left behind that forked processes would share, or would find dead."""

import gc
import logging
import os
import random
import sys
import tempfile
import threading
from contextlib import suppress


class Leftovers:
    """Make one before the import."""

    def __init__(self) -> None:
        self._descriptors, self._threads = _descriptors(), _threads()
        gc.freeze()  # From here on, the collector lists only what is new.

    def find(self) -> str | None:
        """Names the first one, for the log."""
        if not self._find():
            return None
        gc.collect()  # A connection may be open only because it is in a cycle.
        _fork_for_nothing()  # Some libraries, such as NumPy's BLAS, stop their threads for a fork and start them again.
        return self._find()

    def descriptors(self) -> set[int]:
        return _descriptors() - self._descriptors

    def _find(self) -> str | None:
        if _threads() - self._threads:
            return "a thread"
        if _has_children():
            return "a subprocess"
        if self.descriptors() - _log_files():
            return "an open file or connection"
        if _has_new_generator():
            return "a random generator"
        return None


def reseed() -> None:
    """Python does this in a fork for its own global generator, and NumPy does not."""
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()


def _descriptors() -> set[int]:
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # The listing's own is closed by now.
            os.fstat(descriptor)
            found.add(descriptor)
    return found


def _log_files() -> set[int]:
    """Processes can share these, since each record is written at once, and to the end."""
    found = set()
    for reference in logging._handlerList:  # type: ignore[attr-defined]
        handler = reference()
        if isinstance(handler, logging.FileHandler) and handler.stream and handler.mode == "a":
            with suppress(ValueError):  # It is closed.
                found.add(handler.stream.fileno())
    return found


def _threads() -> set[int | None]:
    if sys.platform == "linux":  # Here the threads of native code can be seen too.
        return set(map(int, os.listdir("/proc/self/task")))
    return {thread.native_id for thread in threading.enumerate()}


def _has_children() -> bool:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:  # This one has ended.
            pass
    except ChildProcessError:
        return False
    return True


def _fork_for_nothing() -> None:
    if len(_threads()) > threading.active_count():  # Python's own threads would not stop.
        if not (pid := os.fork()):
            os._exit(0)
        os.waitpid(pid, 0)


def _has_new_generator() -> bool:
    kinds: tuple[type, ...] = (random.Random,)
    reseeded = [getattr(tempfile._name_sequence, "_rng", None)]  # type: ignore[attr-defined]
    if numpy_random := sys.modules.get("numpy.random"):
        kinds += (numpy_random.BitGenerator,)
        reseeded.append(numpy_random.get_bit_generator())
    # By type, since isinstance() would make lazy objects load.
    generators = [each for each in gc.get_objects() if issubclass(type(each), kinds)]
    return any(each not in reseeded and not isinstance(each, random.SystemRandom) for each in generators)

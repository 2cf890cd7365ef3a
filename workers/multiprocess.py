"""Letting nodes use `multiprocessing` as a script does."""

import multiprocessing
import os
import signal
import sys
from importlib.machinery import ModuleSpec
from typing import Any

from edgewise.nodes.catalog.loading import is_file_name, load_nodes

_main_process: Any = multiprocessing.current_process()
_WORKERS_SIGNALS = (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2)


class _Nodes:
    """Loads the nodes where it is unpickled, as a spawned process imports the script that started it."""

    def __init__(self, sources: list[str]) -> None:
        self.sources = sources

    def __setstate__(self, state: dict[str, list[str]]) -> None:
        self.sources = state["sources"]
        load_nodes(self.sources)


def prepare_spawning(sources: list[str]) -> None:
    # Under this name, spawned processes do not import the main module, which is the whole lane.
    sys.modules["__main__"].__spec__ = ModuleSpec("__main__", None)
    located = [os.path.abspath(os.path.expanduser(each)) if is_file_name(each) else each for each in sources]
    _main_process._config["edgewise"] = _Nodes(located)  # Each new process is sent this before its function.


def prepare_forking() -> None:
    """For a process that runs nodes."""
    # Billiard puts an object of its own here, which may have no children and cannot be sent to a spawned one.
    multiprocessing.process._current_process = _main_process  # type: ignore[attr-defined]
    os.register_at_fork(after_in_child=_drop_workers_handlers)


def _drop_workers_handlers() -> None:
    """Or `Process.terminate()` would not end a fork."""
    for number in (signal.SIGINT, *_WORKERS_SIGNALS):
        module = getattr(signal.getsignal(number), "__module__", None) or ""
        if module.startswith(("edgewise.", "celery.", "billiard.")):
            signal.signal(number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL)

"""Ends a busy Monty process when ours is killed. An idle one exits by itself, but a busy one runs to its time limit."""

import atexit
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

# Reading ends when our end of the pipe closes, which even SIGKILL does. The last line read says whom to kill.
_SCRIPT = 'busy=; while read -r line; do busy=$line; done; [ -z "$busy" ] || kill -9 "$busy"'


@contextmanager
def watching(pid: int | None) -> Iterator[None]:
    _tell(str(pid or ""))
    try:
        yield
    finally:
        _tell("")


@cache
def _shell() -> subprocess.Popen[bytes]:
    # In a session of its own, Ctrl-C does not reach it.
    shell = subprocess.Popen(
        ["/bin/sh", "-c", _SCRIPT],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        env={},
        start_new_session=True,
    )
    atexit.register(shell.communicate)
    return shell


def _tell(line: str) -> None:
    if _shell().poll() is not None:
        _shell.cache_clear()
    pipe = _shell().stdin
    assert pipe
    with suppress(BrokenPipeError):
        pipe.write(f"{line}\n".encode())

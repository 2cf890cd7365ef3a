"""The only module that knows Monty. A process that has run Python code here must not fork: the child would hang."""

import atexit
import math
import time
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic_monty import Monty, MontyCrashedError, MontyError, MontyRuntimeError, MontySyntaxError, ResourceLimits

from edgewise.nodes.sandbox import limits, outcomes
from edgewise.nodes.sandbox.interface import CodeError, Host, MissingPath
from edgewise.nodes.sandbox.python.rewriting import NO_VALUE, RESULTS
from edgewise.nodes.sandbox.python.watchdog import watching

# Monty has no subclasses of Exception, so NonRetryableError is another name for a built-in one that nothing raises.
_NON_RETRYABLE = "Incomplete"
_PRELUDE = f"from binascii import {_NON_RETRYABLE} as NonRetryableError\n{RESULTS} = [None]"
_DEFINE_NO_VALUE = f"\ndef {NO_VALUE}(path): raise LookupError(path)"
_ENCODE_RESULT = f"import json\njson.dumps({RESULTS}[-1], allow_nan=False)"
# Monty names each piece of source after its turn, and the user's comes after the prelude.
_USER_FILE = "<python-input-1>"
_LONGEST_UNFINISHED_LINE = 2**16


@cache
def _pool() -> Monty:
    pool = Monty().__enter__()
    atexit.register(pool.__exit__, None, None, None)
    return pool


def run(source: str, user_lines: Mapping[int, int], inputs: dict[str, Any], host: Host, seconds: float) -> Any:
    if seconds <= 0:
        raise limits.out_of_time(seconds)
    deadline = time.monotonic() + seconds
    bounds: ResourceLimits = {
        "max_memory": limits.MEMORY_BYTES,
        "max_feed_duration_secs": min(seconds, 1e9),
        "max_total_sleep_secs": min(seconds, 1e9),
        # Each sleep counts as one, and the time limit already bounds those.
        "max_suspensions": 2**31,
    }
    printer = _Printer(host)
    encoding = False
    try:
        with (
            _pool().checkout(limits=bounds, os_policy={"sleep_system_max": math.inf}) as session,
            watching(session.worker_pid),
        ):
            session.feed_run(_PRELUDE + _DEFINE_NO_VALUE if NO_VALUE in source else _PRELUDE)
            session.feed_run(source, inputs=inputs, print_callback=printer.write)
            encoding = True
            text = session.feed_run(_ENCODE_RESULT)
    except MontyError as error:
        raise _exception(error, user_lines, seconds, encoding=encoding) from None
    finally:
        printer.flush()
    # Monty times running and sleeping apart.
    if time.monotonic() > deadline:
        raise limits.out_of_time(seconds)
    return outcomes.decode_result(text)


def _exception(error: MontyError, user_lines: Mapping[int, int], seconds: float, *, encoding: bool) -> BaseException:
    if isinstance(error, MontyCrashedError) and error.timed_out:
        return limits.out_of_time(seconds)
    if not isinstance(error, MontyRuntimeError | MontySyntaxError):
        return CodeError(f"the Python sandbox failed: {error}", "RuntimeError")

    type_name, message = type(error.exception()).__name__, error.display("msg")
    if type_name == "TimeoutError" and "limit exceeded" in message:
        return limits.out_of_time(seconds)
    if type_name == "MemoryError":
        return limits.out_of_memory()
    if encoding:
        return outcomes.not_json(message)
    if any(frame.function_name == NO_VALUE for frame in error.traceback()):
        return MissingPath(message)
    frames = [
        outcomes.Frame(None if frame.function_name == "<module>" else frame.function_name, user_lines[frame.line])
        for frame in reversed(error.traceback())
        if frame.filename == _USER_FILE and frame.line in user_lines
    ]
    retryable = type_name != _NON_RETRYABLE
    return outcomes.thrown(type_name if retryable else "NonRetryableError", message, frames, retryable=retryable)


class _Printer:
    """Makes a log message of each printed line: Monty delivers output in arbitrary pieces."""

    def __init__(self, host: Host) -> None:
        self.error: BaseException | None = None
        """What the host raised while logging. Monty would pass it off as the code's own error."""
        self._host = host
        self._unfinished = {"stdout": "", "stderr": ""}
        self._count = 0

    def write(self, stream: str, text: str) -> None:
        try:
            *lines, self._unfinished[stream] = (self._unfinished[stream] + text).split("\n")
            # This text is in the worker's memory, which the limit does not cover.
            if len(self._unfinished[stream]) > _LONGEST_UNFINISHED_LINE:
                lines.append(self._unfinished[stream])
                self._unfinished[stream] = ""
            for line in lines:
                self._count += 1
                if self._count <= limits.LOG_MESSAGES:
                    self._host.log(line, "error" if stream == "stderr" else "info")
                elif self._count == limits.LOG_MESSAGES + 1:
                    self._host.log(limits.LOG_LIMIT_NOTICE, "warn")
        except BaseException as error:
            self.error = error
            raise

    def flush(self) -> None:
        if self.error:
            raise self.error
        for stream, text in self._unfinished.items():
            if text:
                self.write(stream, "\n")

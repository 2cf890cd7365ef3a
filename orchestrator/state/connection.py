"""Talking to Redis: the Lua library, and calls that ride out a lost connection."""

import hashlib
import os
import re
import time
from collections import deque
from contextlib import closing
from functools import cache
from importlib.resources import files
from typing import Any, cast

import redis
from hiredis import pack_command
from redis.backoff import NoBackoff
from redis.connection import AbstractConnection
from redis.retry import Retry

from edgewise.orchestrator.errors import ConfigurationError, Unavailable

Argument = str | bytes | int
Command = tuple[Argument, ...]

PREFIX = "edgewise:"
SOCKET_TIMEOUT = 5.0
# In the order that lets each use the local names of those before it.
_LUA_FILES = """
    state events metrics agenda dispatch nodes scopes waits runs
    calls task_calls workflow_calls run_calls upkeep_calls
"""
_OUTAGES = (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError)


@cache
def _library() -> tuple[str, str]:
    """Its name and source. The name follows the content, so that two releases can share a Redis during a deploy."""
    folder = files(__package__) / "lua"
    source = "\n".join((folder / f"{name}.lua").read_text(encoding="utf-8") for name in _LUA_FILES.split())
    name = f"edgewise_{hashlib.sha256(source.encode()).hexdigest()[:12]}"
    return name, f"#!lua name={name}\nlocal LIBRARY = '{name}'\n{source}"


def without_password(url: str) -> str:
    return re.sub(r"(?<=password=)[^&]*", "***", re.sub(r"(?<=://)([^:/@]*):.*@", r"\1:***@", url))


def open_pool(url: str) -> redis.ConnectionPool:
    try:
        pool = redis.ConnectionPool.from_url(
            url, protocol=2, socket_timeout=SOCKET_TIMEOUT, socket_connect_timeout=2, retry=Retry(NoBackoff(), 0)
        )
        pool.connection_class(**pool.connection_kwargs)  # Only this notices an unknown option.
    except (ValueError, TypeError, redis.RedisError) as error:
        # The parser's message may quote a part of the password.
        cause = "signs such as / and # in a password must be percent-encoded" if "@" in url else error
        raise ConfigurationError(f"{without_password(url)!r} is not a Redis URL: {cause}") from None
    return pool


class Connection:
    """Safe to share between threads and across a fork.

    It uses redis-py's connections without its client, whose checks and metrics cost more than a transition does.
    """

    def __init__(self, url: str, *, patience: float = 10, pool: redis.ConnectionPool | None = None) -> None:
        """`patience` is how many seconds a call keeps trying, once this Redis has been reached at all."""
        self.url = url
        self.pool = pool or open_pool(url)
        self._patience = patience
        self._was_reached = False
        self._idle: deque[AbstractConnection] = deque()
        self._pid = os.getpid()
        self._function_prefix = f"{_library()[0]}_"

    def function(self, name: str, *args: Argument) -> Command:
        return ("FCALL", self._function_prefix + name, 0, *args)

    def call(self, name: str, *args: Argument) -> Any:
        return self.send(("FCALL", self._function_prefix + name, 0, *args))[0]

    def transition(self, name: str, *args: Argument) -> Any:
        """Makes a transition, and sees it through if it is too large for one call."""
        left_over, reply = self.call(name, *args)
        while left_over:
            left_over, _ = self.call("advance")
        return reply

    def command(self, *args: Argument) -> Any:
        return self.send(args)[0]

    def send(self, *commands: Command) -> list[Any]:
        """The replies to commands sent in one round trip. They may be sent again, so each must be safe to repeat."""
        give_up_at, pause = None, 0.0
        while True:
            try:
                return self._exchange(commands)
            except redis.AuthenticationError as error:
                raise ConfigurationError(f"Redis at {without_password(self.url)} refused the login: {error}") from None
            except _OUTAGES as error:
                give_up_at = give_up_at or time.monotonic() + (self._patience if self._was_reached else 0)
                # Even with no patience, try once more: the connection may only have gone stale.
                if pause and time.monotonic() >= give_up_at:
                    raise Unavailable(f"cannot reach Redis at {without_password(self.url)}: {error}") from None
                self.close()
                time.sleep(pause)
                pause = min(2 * pause + 0.01, 0.5)
            except redis.OutOfMemoryError:
                raise Unavailable(f"Redis at {without_password(self.url)} is full; raise its maxmemory") from None
            except redis.ResponseError as error:
                if "unknown command" in str(error):
                    raise ConfigurationError(f"Redis at {without_password(self.url)} is older than 7.0") from None
                if "Function not found" not in str(error):
                    raise Unavailable(f"Redis at {without_password(self.url)} refused a command: {error}") from None
                self.command("FUNCTION", "LOAD", "REPLACE", _library()[1])

    def new_connection(self) -> AbstractConnection:
        return cast(AbstractConnection, self.pool.connection_class(**self.pool.connection_kwargs))

    def check(self) -> None:
        """Raises without the usual patience unless Redis answers."""
        with closing(Connection(self.url, patience=0, pool=self.pool)) as probe:
            probe.call("get_current", "")  # Any call shows that it can run our Lua, too.

    def close(self) -> None:
        idle, self._idle = self._idle, deque()
        for connection in idle.copy():
            connection.disconnect()

    def _exchange(self, commands: tuple[Command, ...]) -> list[Any]:
        if self._pid != os.getpid():
            self._pid, self._idle = os.getpid(), deque()
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self.new_connection()
        try:
            packed = b"".join(map(pack_command, commands))  # type: ignore[arg-type]
            connection.send_packed_command([packed], check_health=False)
            replies = [connection.read_response() for _ in commands]
        except BaseException:
            connection.disconnect()  # Replies may be left unread.
            raise
        self._idle.append(connection)
        self._was_reached = True
        return replies

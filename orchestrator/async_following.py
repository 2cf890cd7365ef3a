"""Following any number of runs from an event loop, with one subscription and no thread held while they wait."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from typing import NamedTuple

import redis

from edgewise.orchestrator.engine import Engine
from edgewise.orchestrator.following import Deadline, channel_of, event_pages
from edgewise.orchestrator.views import Snapshot

_FINISHED = b'{"type":"execution.finished"'
_RECONNECT_SECONDS = 0.2


class _Listener(NamedTuple):
    loop: asyncio.AbstractEventLoop
    news: asyncio.Event
    only_the_end: bool


class AsyncFollower:
    """A thread reads the subscription, so that it shares the sync client's way of reaching Redis."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._listeners: dict[bytes, set[_Listener]] = defaultdict(set)
        self._lock = threading.Lock()
        self._connection: redis.connection.AbstractConnection | None = None
        self._reader: threading.Thread | None = None
        self._closed = threading.Event()

    async def final_snapshot(self, run_id: str, timeout: float | None) -> Snapshot:
        deadline, look = Deadline(run_id, timeout), partial(self._engine.final_snapshot, run_id)
        with self._listening(run_id, only_the_end=True) as news:
            while not (snapshot := await asyncio.to_thread(deadline.riding_out, self._engine, look)):
                deadline.check()
                await _wait(news, deadline)
            return snapshot

    async def follow(self, run_id: str, after: int, timeout: float | None) -> AsyncGenerator[bytes, None]:
        async with aclosing(self.pages(run_id, after, timeout, asyncio.Lock())) as pages:
            async for page in pages:
                for line in page:
                    yield line

    async def pages(
        self, run_id: str, after: int, timeout: float | None, turn: asyncio.Lock
    ) -> AsyncGenerator[list[bytes], None]:
        """A page lasts until the next is asked for. Callers that share a `turn` hold only one between them."""
        deadline = Deadline(run_id, timeout)
        pages = event_pages(self._engine, run_id, after, deadline)
        with self._listening(run_id, only_the_end=False) as news:
            while True:
                async with turn:
                    page = await asyncio.to_thread(lambda: next(pages, None))
                    if page is None:
                        return
                    if page:
                        yield page
                        page.clear()  # Others still refer to it while this waits for its next turn.
                        continue
                await _wait(news, deadline)

    def close(self) -> None:
        self._closed.set()

    @contextmanager
    def _listening(self, run_id: str, only_the_end: bool) -> Iterator[asyncio.Event]:
        channel = channel_of(run_id).encode(errors="replace")
        listener = _Listener(asyncio.get_running_loop(), asyncio.Event(), only_the_end)
        with self._lock:
            self._listeners[channel].add(listener)
            self._send("SUBSCRIBE", channel)
            if not self._reader:
                self._reader = threading.Thread(target=self._read, name="edgewise-events", daemon=True)
                self._reader.start()
        try:
            yield listener.news
        finally:
            with self._lock:
                self._listeners[channel].discard(listener)
                if not self._listeners[channel]:
                    del self._listeners[channel]
                    self._send("UNSUBSCRIBE", channel)

    def _send(self, *command: str | bytes) -> None:
        with suppress(redis.RedisError):  # The reader notices too, and subscribes again.
            if self._connection and self._connection.is_connected:
                self._connection.send_command(*command, check_health=False)

    def _read(self) -> None:
        while not self._closed.is_set():
            connection = self._engine.live.connection.new_connection()
            with suppress(redis.RedisError, OSError, ValueError, AttributeError):  # A failed send closes it under us.
                connection.connect()
                with self._lock:
                    self._connection = connection
                    for channel in self._listeners:
                        self._send("SUBSCRIBE", channel)
                while not self._closed.is_set():
                    if connection.can_read(timeout=_RECONNECT_SECONDS):
                        self._tell(*connection.read_response())
            with self._lock:
                self._connection = None
            connection.disconnect()
            self._closed.wait(_RECONNECT_SECONDS)

    def _tell(self, kind: bytes, channel: bytes, data: bytes) -> None:
        """A confirmation counts as news, since events may have come before it."""
        with self._lock:
            listeners = list(self._listeners.get(channel, ()))
        for loop, news, only_the_end in listeners:
            if kind == b"subscribe" or (kind == b"message" and (not only_the_end or data.startswith(_FINISHED))):
                with suppress(RuntimeError):  # Its loop has closed.
                    loop.call_soon_threadsafe(news.set)


async def _wait(news: asyncio.Event, deadline: Deadline) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(deadline.next_wait()):
            await news.wait()
    news.clear()

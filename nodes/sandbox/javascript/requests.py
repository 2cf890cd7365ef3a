"""What running code waits for: timers and fetches."""

import asyncio
import base64
import heapq
import http.client
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from edgewise.nodes.sandbox.interface import FetchRequest, FetchResponse, Host


class Requests:
    def __init__(self, host: Host) -> None:
        self.errors: dict[int, Exception] = {}
        """What `Host.fetch` raised, by the request's number."""
        self._host = host
        self._timers: list[tuple[float, int]] = []
        self._unsent: list[tuple[int, FetchRequest]] = []
        self._in_flight: dict[asyncio.Task[FetchResponse], int] = {}
        self._finished: deque[asyncio.Task[FetchResponse]] = deque()

    def __bool__(self) -> bool:
        return bool(self._timers or self._unsent or self._in_flight)

    def add(self, requests: Iterable[dict[str, Any]]) -> None:
        now = time.monotonic()
        for request in requests:
            if request["kind"] == "timer":
                heapq.heappush(self._timers, (now + request["milliseconds"] / 1000, request["number"]))
            else:
                self._unsent.append((request["number"], _read_request(request)))

    def next_answer(self, seconds_left: Callable[[], float]) -> tuple[int, Any]:
        """Wait for one request to end. `seconds_left` raises when the run's time is up."""
        while not self._finished:
            seconds = seconds_left()
            if self._timers:
                seconds = min(seconds, self._timers[0][0] - time.monotonic())
            # Even when a timer is due, or code that polls with setTimeout would starve its fetches.
            if seconds > 0 or self._unsent or self._in_flight:
                self._host.wait(self._wait(max(seconds, 0)))
            if self._timers and self._timers[0][0] <= time.monotonic():
                return heapq.heappop(self._timers)[1], None

        task = self._finished.popleft()
        number, error = self._in_flight.pop(task), task.exception()
        if isinstance(error, Exception):
            self.errors[number] = error
            return number, {"error": str(error) or type(error).__name__}
        return number, _write_response(task.result())

    def cancel(self) -> None:
        if self._in_flight:
            self._host.wait(self._cancel())

    async def _wait(self, seconds: float) -> None:
        for number, request in self._unsent:
            self._in_flight[asyncio.create_task(self._host.fetch(request))] = number
        self._unsent.clear()
        if not self._in_flight:
            await asyncio.sleep(seconds)
            return
        await asyncio.wait(self._in_flight, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        self._finished.extend(task for task in self._in_flight if task.done())

    async def _cancel(self) -> None:
        for task in self._in_flight:
            task.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)


def _read_request(request: dict[str, Any]) -> FetchRequest:
    body = None
    if "text" in request:
        body = request["text"].encode()
    elif "base64" in request:
        body = base64.b64decode(request["base64"])
    return FetchRequest(request["method"], request["url"], [(name, value) for name, value in request["headers"]], body)


def _write_response(response: FetchResponse) -> dict[str, Any]:
    # Text is the common case, and far cheaper to decode here than in JavaScript.
    try:
        body = {"text": response.body.decode()}
    except UnicodeDecodeError:
        body = {"base64": base64.b64encode(response.body).decode()}
    return {
        "status": response.status,
        "statusText": http.client.responses.get(response.status, ""),
        "headers": response.headers,
        "url": response.url,
        **body,
    }

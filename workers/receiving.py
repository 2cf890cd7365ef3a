"""Receiving Celery messages several at a time. Kombu spends more on waiting for each one than on delivering it."""

from contextlib import suppress
from queue import Empty
from typing import Any

from celery.worker import state
from kombu.utils.json import loads
from redis import RedisError

from edgewise.workers.async_lane import TASKS_AT_ONCE

_BATCH = 32


def receive_in_batches(channel: Any) -> None:
    """Takes more from a list only while the lane is busy, so a lone message costs no extra round trip."""
    transport, deliver = channel.connection, type(channel.connection)._deliver

    def deliver_with_more(message: dict[str, Any], queue: str) -> None:
        deliver(transport, message, queue)
        room = min(TASKS_AT_ONCE - len(state.reserved_requests), len(state.reserved_requests) - 1, _BATCH)
        if room > 0 and queue in channel.active_queues:
            with channel.conn_or_acquire() as redis:
                for each in redis.rpop(queue, room) or ():
                    deliver(transport, loads(each), queue)

    transport._deliver = deliver_with_more


def finish_receiving(channel: Any) -> None:
    """Kombu's last request may still bring a message. It would put that back only once the lane's nodes have ended."""
    if channel._in_poll:
        with suppress(Empty, RedisError, OSError):
            channel._brpop_read()

"""Kombu's Redis transport, changed so that a worker can connect to a full Redis, which only workers can drain."""

# mypy: allow-untyped-calls

from contextlib import suppress
from typing import Any

import redis
from kombu.connection import Connection
from kombu.transport import redis as transport


class _Client(redis.Redis):
    def pipeline(self, transaction: bool = False, shard_hint: Any = None) -> Any:
        """A full Redis refuses any transaction, even one that only reads. Ours need not be atomic."""
        return super().pipeline(transaction, shard_hint)


class _Channel(transport.Channel):
    """Lua names the lists itself and broadcasts use pub/sub, so workers can do without the tables of bindings."""

    def _get_client(self) -> type:
        return _Client

    def _queue_bind(self, *args: Any) -> None:
        with suppress(redis.OutOfMemoryError):
            super()._queue_bind(*args)

    def maybe_refresh_binding_expiry(self) -> None:
        with suppress(redis.OutOfMemoryError):
            super().maybe_refresh_binding_expiry()

    def _put(self, *args: Any, **options: Any) -> None:
        with suppress(redis.OutOfMemoryError):  # A retry's message then counts as lost, and is sent again.
            super()._put(*args, **options)


class _SentinelChannel(_Channel, transport.SentinelChannel):
    pass


class _Transport(transport.Transport):
    Channel = _Channel


class _SentinelTransport(transport.SentinelTransport):
    Channel = _SentinelChannel


class BrokerConnection(Connection):
    def get_transport_cls(self) -> type:
        is_sentinel = issubclass(super().get_transport_cls(), transport.SentinelTransport)
        return _SentinelTransport if is_sentinel else _Transport

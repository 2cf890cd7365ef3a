"""What `env.NAME` reads: the worker's secrets, which must not show anywhere, and its plain settings, which may."""

import os
from collections.abc import Callable
from functools import cache
from typing import TypeVar

PREFIX = "EDGEWISE_SECRET_"
VAR_PREFIX = "EDGEWISE_VAR_"

T = TypeVar("T")
_caches: list[Callable[[], None]] = []


def until_forgotten(compute: Callable[[], T]) -> Callable[[], T]:
    """Caches what follows from the environment, until `forget_secrets`."""
    cached = cache(compute)
    _caches.append(cached.cache_clear)
    return cached


def forget_secrets() -> None:
    """They and the plain settings are read from the environment again when they are next needed."""
    for clear in _caches:
        clear()


@until_forgotten
def secrets() -> dict[str, str]:
    return _starting_with(PREFIX)


@until_forgotten
def env() -> dict[str, str]:
    """Of a name that is set as both, the secret counts, so that what is read is also masked."""
    return _starting_with(VAR_PREFIX) | secrets()


def _starting_with(prefix: str) -> dict[str, str]:
    return {name.removeprefix(prefix): value for name, value in os.environ.items() if name.startswith(prefix)}

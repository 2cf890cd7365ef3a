"""Turning the application's own clients to the test's engine, so that no test reaches a real deployment."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any

import pytest

from edgewise.async_client import AsyncClient, AsyncRun
from edgewise.client import Client, Run
from edgewise.embedding import EmbeddedClient
from edgewise.orchestrator.async_following import AsyncFollower
from edgewise.orchestrator.views import Snapshot
from edgewise.testing.harness import Harness


@contextmanager
def redirected_to(harness: Harness) -> Iterator[None]:
    """The environment is not enough: a client may have been made at import, or with URLs from the settings."""
    engine, wait, async_wait = harness.client._engine, Run.wait, AsyncRun.wait

    def engine_of(client: Client) -> Any:
        return vars(client)["_engine"] if isinstance(client, EmbeddedClient) else engine

    @cache
    def follower_of(_: AsyncClient) -> AsyncFollower:
        return followers.enter_context(closing(AsyncFollower(engine)))

    # No worker runs in the background, so a plain wait would never end.
    def finish_and_wait(run: Run, *args: Any, **options: Any) -> Snapshot:
        if run._engine is engine:
            harness.finish(run)
        return wait(run, *args, **options)

    async def finish_and_await(run: AsyncRun, *args: Any, **options: Any) -> Snapshot:
        await asyncio.to_thread(harness.finish, run.id)
        return await async_wait(run, *args, **options)

    with ExitStack() as followers, pytest.MonkeyPatch.context() as patch:
        _overrule(patch, Client, "_engine", engine_of)
        _overrule(patch, AsyncClient, "_follower", follower_of)
        patch.setattr(Run, "wait", finish_and_wait)
        patch.setattr(AsyncRun, "wait", finish_and_await)
        yield


def _overrule(patch: pytest.MonkeyPatch, owner: type, name: str, read: Callable[[Any], Any]) -> None:
    """Each instance keeps its own value, for after the test."""
    patch.setattr(owner, name, property(read, lambda self, value: vars(self).update({name: value})), raising=False)

"""Nodes that take long enough for faults to hit them. CHAOS_CLOCK_SKEW sets the worker's clock wrong."""

import asyncio
import os
import time
from datetime import timedelta

import celery
import kombu.asynchronous.timer

from edgewise import Context, node
from tests.support.probes import digest_of


def _work(ctx, fails_first):
    if fails_first and ctx.attempt == 1:
        raise RuntimeError("once more")
    return digest_of(ctx.node_id, ctx.input)


@node("chaos.sync")
def sync(ctx: Context, ms: int, fails_first: bool):
    time.sleep(ms / 1000)
    return _work(ctx, fails_first)


@node("chaos.async")
async def asynchronous(ctx: Context, ms: int, fails_first: bool):
    await asyncio.sleep(ms / 1000)
    return _work(ctx, fails_first)


@node("chaos.block")
async def block():
    time.sleep(3600)


if skew := float(os.environ.get("CHAOS_CLOCK_SKEW", 0)):
    true_time, true_now = time.time, celery.Celery.now
    time.time = kombu.asynchronous.timer._time = lambda: true_time() + skew
    celery.Celery.now = lambda app: true_now(app) + timedelta(seconds=skew)

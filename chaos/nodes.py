"""Nodes that take long enough for faults to hit them. CHAOS_CLOCK_SKEW sets the worker's clock wrong."""

import asyncio
import os
import time
from datetime import timedelta

import celery
import kombu.asynchronous.timer

from edgewise import Context, node
from tests.support.probes import result_of_work


def _work(ctx, fails_first, size):
    if fails_first and ctx.attempt == 1:
        raise RuntimeError("once more")
    return result_of_work(ctx.node_id, ctx.input, size)


@node("chaos.sync")
def sync(ctx: Context, ms: int, fails_first: bool, size: int = 0):
    time.sleep(ms / 1000)
    return _work(ctx, fails_first, size)


@node("chaos.async")
async def asynchronous(ctx: Context, ms: int, fails_first: bool, size: int = 0):
    await asyncio.sleep(ms / 1000)
    return _work(ctx, fails_first, size)


@node("chaos.block")
async def block():
    time.sleep(3600)


if skew := float(os.environ.get("CHAOS_CLOCK_SKEW", 0)):
    true_time, true_now = time.time, celery.Celery.now
    time.time = kombu.asynchronous.timer._time = lambda: true_time() + skew
    celery.Celery.now = lambda app: true_now(app) + timedelta(seconds=skew)

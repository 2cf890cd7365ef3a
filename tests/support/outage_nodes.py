"""Nodes that do one thing once the test has opened their gate, and so at a moment that the test chooses."""

import asyncio
import os
import time
from pathlib import Path

from edgewise import Context, node
from tests.support.probes import text_of, trace


def is_open(ctx):
    return Path(os.environ["PROBE_DIR"], f"{ctx.run_id}.open").exists()


def act(ctx, how):
    trace(ctx, "acting")
    try:
        if how == "fails":
            raise RuntimeError("declined")
        if how == "writes":
            return text_of(1, 600_000)
        if how == "reads":
            return len(ctx.input)
        for number in range(3 if how == "logs" else 0):
            ctx.log(f"{number} {ctx.canceled}")
        return how
    finally:
        trace(ctx, "end")


@node("outage.sync")
def sync(ctx: Context, how: str):
    trace(ctx, "start")
    while not is_open(ctx):
        time.sleep(0.01)
    return act(ctx, how)


@node("outage.async")
async def not_sync(ctx: Context, how: str):
    trace(ctx, "start")
    while not is_open(ctx):
        await asyncio.sleep(0.01)
    return act(ctx, how)


@node("outage.block")
async def block(ctx: Context):
    """Blocks the loop until its gate opens, in a task of its own making."""

    async def blocking():
        trace(ctx, "start")
        while not is_open(ctx):
            time.sleep(0.01)

    await asyncio.create_task(blocking())

"""The nodes of benchmarks.values. They do next to no work, so that what is measured is Edgewise's."""

import asyncio
import os
from pathlib import Path
from typing import Any

from edgewise import Context, node


def text_of(seed, size):
    """Each seed gives another text, since equal values would be stored once."""
    return f"{seed}:".ljust(size, "x")


@node("values.small")
def small(ctx: Context):
    return ctx.input + 1


@node("values.async_small")
async def async_small(ctx: Context):
    return ctx.input + 1


@node("values.text")
def text(seed: int, size: int):
    return text_of(seed, size)


@node("values.late_text")
async def late_text(seed: int, size: int):
    result = text_of(seed, size)
    await asyncio.sleep(1)  # So that all results are live at once, and are handed in together.
    return result


@node("values.text_after_wait")
async def text_after_wait(seed: int, size: int):
    await asyncio.sleep(1)
    return text_of(seed, size)


@node("values.hand_on")
def hand_on(ctx: Context):
    return ctx.input


@node("values.length")
def length(value: Any):
    return len(value)


@node("values.need_file")
def need_file(ctx: Context, path: str):
    Path(path).stat()
    return len(ctx.input)


@node("values.chatter")
def chatter(ctx: Context, lines: int, size: int):
    for number in range(lines):
        ctx.log(text_of(number, size))


@node("values.long_line")
async def long_line(ctx: Context, size: int):
    words = f"the key is {os.environ['EDGEWISE_SECRET_KEY0']} and more. "
    ctx.log(words * (size // len(words)))
    return "logged"

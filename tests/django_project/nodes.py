import asyncio

import workers.orders  # noqa: F401
from celery import current_app
from kombu import pools
from shop import tasks

from edgewise import Context, node

node("shop.charge")(tasks.charge)


@node("shop.ship")
def ship(ctx: Context, label: str):
    tasks.ship.delay(label)
    if ctx.attempt == 1:
        raise ConnectionError("so that Edgewise sends a message too")
    return [current_app.main, pools.get_limit()]


@node("shop.ship_async")
async def ship_async(label: str):
    tasks.ship.delay(label)
    await asyncio.to_thread(tasks.ship.delay, f"{label} in a thread")
    return current_app.main

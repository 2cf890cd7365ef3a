import asyncio
import os

from asgiref.sync import sync_to_async
from django.db import connection
from shop.models import Order, backend_pid

from edgewise import node

OPENED_ON_IMPORT = backend_pid()


@node("shop.backend")
def backend():
    return {"backend": backend_pid(), "on_import": OPENED_ON_IMPORT, "pid": os.getpid()}


@node("shop.drop_connection")
def drop_connection():
    """Leaves Django with a connection that it believes to be good."""
    pid = backend_pid()
    with connection.Database.connect(os.environ["SHOP_DATABASE_URL"]) as other:
        other.execute("SELECT pg_terminate_backend(%s, 10000)", [pid])
    return pid


@node("shop.backend_async")
async def backend_async():
    order = await Order.objects.acreate(label="async")
    assert await Order.objects.aget(id=order.id) == order
    return [await sync_to_async(backend_pid)(), await asyncio.to_thread(backend_pid)]


@node("shop.label")
def label(order_id: int):
    return Order.objects.get(id=order_id).label

from __future__ import annotations

import time
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from celery import Task, current_app, shared_task
from celery.exceptions import Ignore, SoftTimeLimitExceeded
from mysite.celery import app, note

from edgewise import node


@shared_task(bind=True)
def ship(self, label):
    note("shipped", [label, self.request.delivery_info["routing_key"], self.request.parent_id])
    return label


class Audited(Task):
    def __call__(self, *args, **kwargs):
        return {"audited": super().__call__(*args, **kwargs)}

    def on_retry(self, exc, task_id, args, kwargs, einfo):
        note("on_retry", task_id)


@app.task(bind=True, base=Audited)
def charge(self, amount: Decimal, *args, declines: int = 0):
    """Charges a card."""
    if self.request.retries < declines:
        raise self.retry(exc=ConnectionError("the bank is away"), countdown=0.05)
    return {"amount": str(amount), "id": self.request.id, "retries": self.request.retries, "app": current_app.main}


@node("shop.sync_stock")
@shared_task(autoretry_for=(OSError,), retry_kwargs={"max_retries": 4, "countdown": 0.01})
def sync_stock(error: str):
    raise {"OSError": OSError, "KeyError": KeyError}[error]("no stock")


@node("shop.hang")
@shared_task(time_limit=0.2, autoretry_for=(Exception,))
def hang():
    time.sleep(60)


@node("shop.tricks")
@shared_task(bind=True, soft_time_limit=0.2)
def tricks(self, trick: str):
    if trick == "ignore":
        raise Ignore
    if trick == "replace":
        return self.replace(ship.s("in its place"))
    if trick == "other arguments":
        raise self.retry(args=["ignore"], countdown=0)
    if trick == "eta":
        raise self.retry(eta=datetime.now(UTC) + timedelta(hours=1))
    try:
        time.sleep(60)
    except SoftTimeLimitExceeded:
        return "wrapped up"

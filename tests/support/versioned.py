"""Node types of which a worker has the majors that PAY_MAJORS lists, or else both."""

import os

from edgewise import Context, node

MAJORS = os.environ.get("PAY_MAJORS", "1 2").split()


def pay_cents(cents: int = 100) -> str:
    return f"{cents} cents"


def pay_dollars(dollars: int = 1) -> str:
    return f"{dollars} dollars"


async def fail_once(ctx: Context) -> int:
    if ctx.attempt == 1:
        raise ConnectionError("try again")
    return ctx.attempt


if "1" in MAJORS:
    node("versioned.only_in_1")(fail_once)
    node("versioned.pay", version="1.0.0")(pay_cents)
if "2" in MAJORS:
    node("versioned.pay", version="2.0.0")(pay_dollars)

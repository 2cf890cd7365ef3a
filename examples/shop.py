"""Node types for the examples. They pretend to call a shop's services, so the examples need no network."""

from pydantic import BaseModel

from edgewise import Context, node


class Item(BaseModel):
    sku: str
    cents: int


@node("shop.price")
def price(items: list[Item]) -> dict[str, int]:
    return {"cents": sum(item.cents for item in items)}


@node("shop.charge")
async def charge(ctx: Context, cents: int) -> dict[str, int]:
    if ctx.attempt == 1:
        raise ConnectionError("the payment service is busy")
    ctx.log(f"charged {cents} cents")
    return {"paid": cents}

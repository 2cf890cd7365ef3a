"""Edgewise through its public API. Modes: default, unsliced (EDGEWISE_SLICE_MS=0), fsync (appendfsync always)."""

import asyncio
import os
import sys
import time
from functools import cache
from itertools import pairwise

import redis

from benchmarks.workloads import NAP_SECONDS, WAIT_SECONDS, WORKLOADS, measure, service_url
from edgewise import Context, embedded, node
from tests.support.graphs import flow, n


@node("inc")
def inc(ctx: Context):
    return ctx.input + 1


@node("echo")
def echo(ctx: Context):
    return ctx.input


@node("nap")
def nap(ctx: Context):
    time.sleep(NAP_SECONDS)
    return ctx.input + 1


@node("wait")
async def wait(ctx: Context):
    await asyncio.sleep(WAIT_SECONDS)
    return ctx.input + 1


@node("join")
def join(ctx: Context):
    return sum(ctx.inputs) + 1


@node("total")
def total(user: int, stock: int):
    return user + stock + 1


def graph(stages):
    ids = [[f"s{number}n{position}" for position in range(len(stage))] for number, stage in enumerate(stages)]
    nodes = [n(*pair) for names, stage in zip(ids, stages, strict=True) for pair in zip(names, stage, strict=True)]
    return flow(*nodes, edges=" ".join(f"{a}>{b}" for before, after in pairwise(ids) for a in before for b in after))


def order_flow():
    """The other systems do its 12 steps of work. Its branches and glue are only `if`s there, and nodes here."""

    def fetch(name, value):
        return n(name, "http.request", url=service_url("{{" + value + "}}"))

    return flow(
        n("start", "trigger.manual"),
        n("parse", "inc"),
        n("valid", "condition", condition="parse > 0"),
        n("reject", "fail"),
        n("order", "inc"),
        fetch("user", "order"),
        fetch("stock", "order"),
        n("price", "total", user="{{user.body.n}}", stock="{{stock.body.n}}"),
        n("tier", "switch", value="{{user.status}}", cases=[{"equals": 200, "handle": "member"}]),
        n("discount", "inc"),
        n("guest", "inc"),
        n("tax", "set", value="{{$input + 1}}"),
        fetch("charge", "tax"),
        n("paid", "condition", condition="{{charge.body.n}}"),
        n("declined", "fail"),
        n("invoice", "set", value="{{charge.body.n + 1}}"),
        n("label", "inc"),
        fetch("ship", "label"),
        n("tracking", "set", value="{{ship.body.n}}"),
        n("notify", "inc"),
        edges="""start>parse parse>valid valid:false>reject valid:true>order order>user order>stock user>price
            stock>price price>tier tier:member>discount tier:default>guest discount>tax guest>tax tax>charge
            charge>paid paid:false>declined paid:true>invoice invoice>label label>ship ship>tracking tracking>notify""",
    )


def main(mode):
    os.environ["EDGEWISE_HTTP_ALLOW"] = "127.0.0.1"
    if mode == "unsliced":
        os.environ["EDGEWISE_SLICE_MS"] = "0"
    with embedded(nodes=[__file__], concurrency=2) as client:
        if mode == "fsync":
            redis.Redis.from_url(client.deployment.redis_url).config_set("appendfsync", "always")

        @cache
        def saved(name):
            return client.save(
                {**(order_flow() if name == "order" else graph(WORKLOADS[name].stages)), "name": name}
            ).name

        def run(name, _, inputs):
            return [each.wait(120).output for each in [client.enqueue(saved(name), value) for value in inputs]]

        measure(run)


if __name__ == "__main__":
    main(sys.argv[1])

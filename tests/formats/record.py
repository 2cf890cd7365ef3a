"""Records today's stored data as a fixture: python -m tests.formats.record

Run it once for each new format. Never record an old format again: later releases must open what it really was.
"""

import json
import sqlite3
import tempfile
from pathlib import Path

from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.layout import FORMAT
from edgewise.orchestrator.store.tables import REVISION
from tests.support.deployment import RedisServer
from tests.support.graphs import chain, flow, n
from tests.support.stepping import Stepper

READERS = {
    "string": ("GET",),
    "hash": ("HGETALL",),
    "list": ("LRANGE", 0, -1),
    "set": ("SMEMBERS",),
    "zset": ("ZRANGE", 0, -1, "WITHSCORES"),
}


def runs_in_every_state(stepper):
    """Each run's id, with the output that it must end with."""
    save, wait = stepper.engine.workflows.save, n("w", "wait_for_event", eventType="go")
    save(flow(n("a", "set", value="old"), name="saved"))
    save(
        flow(
            n("t", "trigger.cron", expression="0 0 29 2 *"),
            n("h", "trigger.http"),
            n("a", "set", value=10**30),
            name="saved",
        )
    )
    save(flow(wait, name="child"))
    loop = n("l", "loop", collection=[1, 2, 3], concurrency=2)
    flaky = n("f", "step", code="if (item === 2 && ctx.attempt === 1) throw new Error('once'); return item")
    expected = {
        stepper.run("saved").id: 10**30,
        stepper.run(flow(loop, flaky, edges="l:body>f")).id: {"results": [1, 2, 3]},
    }
    stepper.archive()
    guarded = flow(
        n("t", "try_catch"), n("c", "sub_workflow", workflowId="child"), n("z", "merge"), edges="t:try>c t:finally>z"
    )
    for definition, output in [
        (flow(loop, n("nap", "sleep", duration="1h"), edges="l:body>nap"), {"results": [1, 2, 3]}),
        (guarded, {"result": {"payload": 1}, "error": None}),
        (flow(n("f", "probe.flaky", {"retries": 1, "retryDelayMs": "1h"}, fail_times=1)), 2),
        (flow(n("a", "set", value="not archived")), "not archived"),
    ]:
        expected[stepper.run(definition).id] = output
    limits = {"concurrency": {"key": "{{trigger}}", "limit": 1}, "rateLimit": {"limit": 1, "per": "1h"}}
    limited = flow(n("a", "probe.add", limits), name="limited", settings=limits)
    expected |= {stepper.run(limited, 1).id: 2 for _ in range(2)} | {stepper.enqueue("saved", delay="1h").id: 10**30}
    expected[stepper.enqueue(chain(n("a", "probe.add"), n("b", "probe.add")), 1).id] = 3
    stepper.start()
    wide = flow(*(n(f"n{i}", "set", value=i) for i in range(9)), settings={"maxConcurrency": 7})
    return expected | {stepper.enqueue(wide, priority=3).id: 8}


def main():
    server = RedisServer()
    with tempfile.TemporaryDirectory() as folder:
        stepper = Stepper(Connection(server.url), f"sqlite:///{folder}/edgewise.db")
        try:
            expected, keys = runs_in_every_state(stepper), []
            for key in sorted(stepper.redis("KEYS", "*")):
                kind = stepper.redis("TYPE", key).decode()
                keys.append(
                    [key, kind, stepper.redis("TTL", key), stepper.redis(READERS[kind][0], key, *READERS[kind][1:])]
                )
            sql = list(sqlite3.connect(f"{folder}/edgewise.db").iterdump())
        finally:
            server.close()
    with Path(__file__).with_name(f"redis-{FORMAT}-sql-{REVISION}.json").open("x", encoding="utf-8") as file:
        json.dump({"outputs": expected, "redis": keys, "sql": sql}, file, indent=0, default=bytes.decode)


if __name__ == "__main__":
    main()

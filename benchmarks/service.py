"""The HTTP API, with one server, one worker, Redis and the load on one machine: python -m benchmarks.service"""

import asyncio
import json
import statistics
import tempfile
import time

from edgewise.orchestrator.store import tables
from tests.support.deployment import TOKEN, Deployment, PostgresServer
from tests.support.graphs import chain, n
from tests.support.waiting import until

STORED_RUNS = 1_000_000


async def post_many(port, path, body, count, status):
    """Seconds for each request on one connection. A plain socket leaves the CPU to the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST {path} HTTP/1.1\r\nhost: x\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {len(body)}\r\n\r\n"
    seconds = []
    for _ in range(count):
        started = time.perf_counter()
        writer.write((head + body).encode())
        answer = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(answer.split(b"content-length: ")[1].split()[0]))
        seconds.append(time.perf_counter() - started)
        assert answer.startswith(b"HTTP/1.1 %d" % status), answer
    writer.close()
    return seconds


async def enqueues(deployment, port, size, count):
    body, started = json.dumps({"input": {"text": "x" * size}}), time.perf_counter()
    await asyncio.gather(*(post_many(port, "/api/workflows/job/executions", body, count // 16, 202) for _ in range(16)))
    rate = count / (time.perf_counter() - started)
    until(lambda: not deployment.redis.client.exists("edgewise:runs"), 120)
    return rate


def fill(deployment):
    rows = []
    with deployment.client._engine.store.open().transaction() as connection:
        for number in range(STORED_RUNS):
            status = "failed" if number % 1000 == 0 else "succeeded"
            run = {"id": f"{number:032x}", "workflow": f"w{number % 97}", "status": status}
            summary = json.dumps({**run, "version": 1})
            rest = {"digest": "", "finished_at": "2027", "seq": 1, "summary": summary, "snapshot": summary * 5}
            rows.append(run | rest)
            if len(rows) == 10_000:
                connection.execute(tables.runs.insert(), rows)
                rows.clear()


def slowest_listing_ms(api):
    queries = ["", "status=failed", "status=canceled", "workflow=w5", "workflow=w5&status=failed", f"before={500:032x}"]

    def timed(query):
        return api.get(f"/api/executions?{query}").raise_for_status().elapsed.total_seconds()

    return 1000 * max(statistics.median(timed(query) for _ in range(9)) for query in queries)


def measure(name, database_url):
    with tempfile.TemporaryDirectory() as folder:
        deployment = Deployment(folder, ("--appendonly", "yes"), database_url)
        try:
            deployment.worker()
            api = deployment.server()
            port = api.base_url.port
            deployment.client.save(chain(n("a", "probe.digest"), name="job"))
            script = chain(n("t", "trigger.http"), n("a", "step", code="return input.n + 1"), name="sum", kind="script")
            deployment.client.save(script)
            asyncio.run(enqueues(deployment, port, 10, 800))
            small, large = (asyncio.run(enqueues(deployment, port, *load)) for load in [(10, 16_000), (100_000, 1600)])
            trips = asyncio.run(post_many(port, "/hooks/sum", '{"n": 1}', 1000, 200))
            cuts = statistics.quantiles(trips, n=100)
            fill(deployment)
            print(
                f"{name}: {small:,.0f} enqueues/s ({large:,.0f} with 100 KB inputs); a script's round trip "
                f"p50 {1000 * cuts[49]:.1f} ms, p99 {1000 * cuts[98]:.1f} ms; "
                f"slowest listing of {STORED_RUNS:,} runs {slowest_listing_ms(api):.1f} ms"
            )
        finally:
            deployment.close()


if __name__ == "__main__":
    measure("SQLite", None)
    postgres = PostgresServer()
    try:
        measure("PostgreSQL", postgres.new_database())
    finally:
        postgres.close()

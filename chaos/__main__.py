"""Starts runs at a steady rate while it injects faults, then checks every run. Exits 1 if anything is wrong.

It needs PostgreSQL's programs. Everything that it starts and harms is its own, on loopback.
"""

import argparse
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import Future
from contextlib import ExitStack, suppress

import redis

from chaos.archive import check_large_values
from chaos.cluster import Cluster
from chaos.faults import FAULTS
from chaos.workload import Workload
from edgewise.orchestrator.state.layout import Key
from tests.support.stepping import LASTING_KEYS
from tests.support.waiting import until

_SECONDS_PER_FAULT = 4.2  # About; it sets the rate of the runs.
_NOT_OF_A_RUN = (*LASTING_KEYS, b"edgewise:types", b"edgewise:workers", b"_kombu.")


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m chaos", description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--faults", type=int, default=112, help="each kind comes once before any comes again")
    parser.add_argument("--only", nargs="+", choices=[fault.__name__ for fault in FAULTS], metavar="FAULT")
    parser.add_argument("--sql-down", type=float, default=150, metavar="SECONDS", help="while other faults go on")
    parser.add_argument("--patience", type=float, default=120, metavar="SECONDS", help="for the last runs to end")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-recovery", action="store_true", help="keep leases from running out, which must fail")
    return parser.parse_args()


def in_background(action):
    """A daemon thread, so that a failure elsewhere does not wait for it."""
    future = Future()

    def run():
        try:
            future.set_result(action())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def leftover_keys(cluster):
    """Large values count too, with their holds and digests. One that no run came to hold takes 30 s to go."""
    with suppress(redis.RedisError):
        client = cluster.primary().client
        pinned = [key for key in client.scan_iter("edgewise:plan:*", 10_000) if client.ttl(key) == -1]
        return pinned + [key for key in client.scan_iter(count=10_000) if not key.startswith(_NOT_OF_A_RUN)]
    return ["Redis does not answer"]


def print_state(cluster):
    """What is left in Redis, which is gone by the time that anyone reads of the failure."""
    client = cluster.primary().client
    read = {b"hash": client.hgetall, b"zset": lambda key: client.zrange(key, 0, -1, withscores=True)}
    for key in sorted(key for key in leftover_keys(cluster) if isinstance(key, bytes))[:200]:
        if key.startswith(Key.VALUE.encode()):
            print(key, client.hkeys(key), "held by", client.hget(key, "runs"))
        elif not key.startswith(b"edgewise:plan:") and (reader := read.get(client.type(key))):
            print(key, reader(key))


def drive(cluster, options):
    chance, workload = random.Random(options.seed), Workload(cluster.client, random.Random(options.seed))
    kinds = [fault for fault in FAULTS if not options.only or fault.__name__ in options.only]
    faults = [fault for _ in range(options.faults) for fault in chance.sample(kinds, len(kinds))][: options.faults]
    done, began = [], time.monotonic()

    def produce():
        pause = _SECONDS_PER_FAULT * len(faults) / options.runs
        for number in range(options.runs):
            workload.start_one()
            if len(done) < len(faults):
                time.sleep(max(began + number * pause - time.monotonic(), 0))

    def stop_sql():
        until(lambda: len(done) >= len(faults) // 4, 3600)
        cluster.postgres.stop()
        time.sleep(options.sql_down)
        cluster.postgres.start()

    if options.no_recovery:
        cluster.primary().client.hset("edgewise:upkeep", mapping={"ticked": 2**50, "trusted": 2**50})
    helpers = [in_background(produce), *([in_background(stop_sql)] if options.sql_down else [])]
    for fault in faults:
        time.sleep(chance.uniform(0.3, 1.2))
        print(f"{time.monotonic() - began:5.0f} s {len(workload.started):6} runs  {fault.__name__}", flush=True)
        fault(cluster, chance)
        done.append(fault.__name__)
    for helper in helpers:
        helper.result()
    with suppress(AssertionError):
        until(lambda: time.sleep(0.5) or not leftover_keys(cluster), options.patience)
    wrong = [f"{len(keys)} keys are left over, such as {keys[:5]}"] if (keys := leftover_keys(cluster)) else []
    wrong += [f"a worker exited:\n{w.log.read_text()[-2000:]}" for w in cluster.workers if w.poll() is not None]
    wrong += workload.what_is_wrong()
    wrong += check_large_values(cluster.deployment.env["EDGEWISE_DATABASE_URL"])
    if wrong:
        print_state(cluster)
    statuses = Counter(run.status for run in cluster.client.list(limit=2 * options.runs) if run.workflow != "blocker")
    print(
        f"{len(workload.started):,} runs {dict(statuses)} under {len(done)} faults in {time.monotonic() - began:.0f} s"
    )
    return wrong


def main():
    options = parse_arguments()
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="chaos-"))
        wrong = drive(Cluster(folder, stack), options)
    print(*wrong[:20], f"{len(wrong)} things wrong" if wrong else "none lost, hung or wrong", sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())

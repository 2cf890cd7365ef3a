"""Checks the workflow that cron starts every second."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

from chaos.shop import SCHEDULE

_LONGEST_GAP_SECONDS = 45  # Longer than a few faults in a row stop all workers, and far shorter than SQL is down.


def _ticks(entries):
    return [entry for entry in entries if entry["kind"] == "tick"]


def has_fired(entries, since, major):
    ticks = [entry for entry in _ticks(entries) if entry["major"] == major]
    return any(datetime.fromisoformat(entry["order"]) >= since for entry in ticks)


def check_schedule(client, entries, runs, began, faults_ended):
    """Returns what is wrong. `runs` are the summaries of all runs."""
    scheduled = [client.get(run.id) for run in runs if run.workflow == SCHEDULE]
    wrong = [f"the scheduled run {run.id} is {run.status}" for run in scheduled if run.status != "succeeded"]
    counts = Counter(run.input["scheduledAt"] for run in scheduled)
    wrong += [f"the tick of {at} made {count} runs" for at, count in counts.items() if count > 1]
    keys = defaultdict(set)
    for entry in _ticks(entries):
        keys[entry["order"]].add(entry["key"])
    # The ledger also knows of a run that a failover made Redis forget.
    wrong += [f"the tick of {at} acted under {len(keys[at])} keys" for at in keys if len(keys[at]) > 1]
    wrong += [f"the tick of {at} did not act" for at in counts.keys() - keys.keys()]
    times = sorted([began, faults_ended, *map(datetime.fromisoformat, counts)])
    gap = max((later - earlier).total_seconds() for earlier, later in pairwise(times))
    if gap > _LONGEST_GAP_SECONDS:
        wrong.append(f"the schedule did not fire for {gap:.0f} s")
    if not has_fired(entries, faults_ended, major=2):
        wrong.append("the schedule did not fire on the new major after the last fault")
    print(f"the schedule made {len(scheduled):,} runs, at most {gap:.0f} s apart")
    return wrong

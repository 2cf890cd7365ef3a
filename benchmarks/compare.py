"""Runs Edgewise and its peers in turns, and writes the table and chart of docs/performance.md.

    pip install -e ".[bench]" && python -m benchmarks.compare

It needs redis-server, PostgreSQL's programs and the `temporal` CLI, and a machine with nothing else to do.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.workloads import WORKLOADS
from tests.support.deployment import free_port

DOCS = Path(__file__).parents[1] / "docs"
OURS, CELERY = "Edgewise", "Celery canvas"
EVERY = list(WORKLOADS)
# The column, the module and its mode, and the workloads that the mode is used for.
TURNS = [
    (OURS, "on_edgewise default", EVERY),
    (CELERY, "on_celery prefork", [name for name in EVERY if name != "io"]),
    (CELERY, "on_celery threads", ["io"]),
    ("Temporal, local", "on_temporal local", EVERY),
    ("DBOS, steps", "on_dbos steps", EVERY),
    ("Slices off", "on_edgewise unsliced", EVERY),
    ("`appendfsync always`", "on_edgewise fsync", EVERY),
]
# These are slower than the same systems' in-process modes, so one turn is enough to show it.
TURNS_ONCE = [
    ("Temporal, eager", "on_temporal eager", ["chain", "fan", "io", "latency"]),
    ("DBOS, queue", "on_dbos queue", ["many", "latency"]),
]
OTHERS = ["Temporal, local", "Temporal, eager", "DBOS, steps", "DBOS, queue"]


def measure(rounds):
    samples, port = defaultdict(lambda: defaultdict(list)), str(free_port())
    with subprocess.Popen([sys.executable, "-m", "benchmarks.counter", port]) as service:
        try:
            for column, mode, names in TURNS * rounds + TURNS_ONCE:
                command = [sys.executable, "-m", *f"benchmarks.peers.{mode}".split(), *names]
                printed = subprocess.check_output(command, env={**os.environ, "BENCH_SERVICE_PORT": port}, timeout=900)
                print(mode, printed.splitlines()[-1].decode(), flush=True)
                for name, milliseconds in json.loads(printed.splitlines()[-1]).items():
                    samples[name][column].append(milliseconds)
        finally:
            service.kill()
    return {name: {column: statistics.median(each) for column, each in row.items()} for name, row in samples.items()}


def ratios(row):
    return row[CELERY] / row[OURS], min(row[column] for column in OTHERS if column in row) / row[OURS]


def table(figures):
    columns = [OURS, CELERY, *OTHERS, "Slices off", "`appendfsync always`"]
    lines = [["Workload", "× Celery", "× best other", *columns], ["---", *["--:"] * (len(columns) + 2)]]  # noqa: RUF001
    for name, row in figures.items():
        times = [f"{row[each]:,.{1 if row[each] < 100 else 0}f}" if each in row else "" for each in columns]
        lines.append([WORKLOADS[name].title, *(f"**{ratio:.1f}**" for ratio in ratios(row)), *times])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def draw(figures, path):
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes, places = figure.subplots(), range(len(figures))
    for side, (label, colour) in enumerate([(CELERY, "#2563eb"), ("the best of Temporal and DBOS", "#f59e0b")]):
        widths = [ratios(row)[side] for row in figures.values()]
        bars = axes.barh(
            [place + 0.4 * side - 0.2 for place in places], widths, 0.38, color=colour, label=f"than {label}"
        )
        axes.bar_label(bars, fmt="%.1f", padding=3)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(
        yticks=places,
        yticklabels=[WORKLOADS[name].title for name in figures],
        title="How many times faster Edgewise is",
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    figures, page = measure(parser.parse_args().rounds), DOCS / "performance.md"
    print(table(figures))
    page.write_text(re.sub(r"(?s)(?<=<!-- table -->\n).*(?=<!-- end of table -->)", table(figures), page.read_text()))
    draw(figures, DOCS / "performance.png")


if __name__ == "__main__":
    main()

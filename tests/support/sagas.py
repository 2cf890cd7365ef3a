"""Workflows on the ledger, and ways to run them."""

from tests.support.graphs import flow, n
from tests.support.ledger import do, ledger, undo

SAGA = flow(
    *map(do, ["reserve", "charge", "mail", "ship"]),
    undo("release"),
    undo("refund"),
    edges="reserve>charge charge>mail mail>ship reserve:compensate>release charge:compensate>refund",
)


def with_cleanup(label, *more, edges=""):
    nodes = n("t", "try_catch"), do("charge"), do("ship"), do("cleanup"), *more
    return flow(*nodes, edges=f"t:try>charge charge>ship t:{label}>cleanup {edges}")


def run_with(stepper, workflow, *down, value=None):
    ledger.down = set(down)
    run = stepper.enqueue(workflow, value)
    stepper.run_all()
    return run


def run_up_to(stepper, node_id):
    while (task := stepper.start()).node_id != node_id:
        stepper.finish(task)
    return task

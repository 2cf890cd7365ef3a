"""A failover loses the last writes, and a worker may still hold a node that only the deposed primary gave it."""

import pytest

from edgewise.nodes.running.jobs import prepare
from edgewise.orchestrator.state.connection import Connection
from edgewise.orchestrator.state.outcomes import Postponed
from tests.support.graphs import flow
from tests.support.ledger import do, ledger, undo

SAGA = flow(
    do("mail"), do("charge"), undo("refund"), do("ship"), edges="mail>charge charge>ship charge:compensate>refund"
)


@pytest.fixture(autouse=True)
def behind_sentinel(monkeypatch):
    ledger.reset()
    monkeypatch.setattr(Connection, "may_fail_over", True)


def replicate(stepper):
    """Returns a function that fails over to a replica which has nothing later."""
    copies = {key: stepper.redis("DUMP", key) for key in stepper.redis("KEYS", "*")}

    def fail_over():
        stepper.redis("FLUSHDB")
        for key, copy in copies.items():
            stepper.redis("RESTORE", key, 0, copy)

    return fail_over


def attempt(stepper, task):
    return prepare(task.assignment.job).run(task.assignment, task.claim, stepper)


@pytest.mark.parametrize("in_one_task", [False, True])
def test_a_charge_that_the_new_primary_does_not_know_of_is_not_made(real_stepper, in_one_task):
    run = real_stepper.enqueue(SAGA)
    task = real_stepper.start()
    fail_over = replicate(real_stepper)
    if not real_stepper.finish(task, ride=in_one_task):
        task = real_stepper.start()
    assert task.node_id == "charge"
    fail_over()
    assert isinstance(attempt(real_stepper, task), Postponed)
    run.cancel()
    real_stepper.run_all()
    assert (run.wait(0).status, ledger.standing()) == ("canceled", ["mail"])


def test_a_refund_that_the_new_primary_does_not_know_of_is_not_made(real_stepper):
    run = real_stepper.enqueue(SAGA)
    real_stepper.finish(real_stepper.start())
    real_stepper.finish(real_stepper.start())
    fail_over = replicate(real_stepper)
    ledger.down = {"ship"}
    real_stepper.finish(real_stepper.start())
    refund = real_stepper.start()
    fail_over()
    ledger.down = set()
    attempt(real_stepper, refund)
    real_stepper.run_all()
    assert (run.wait(0).status, ledger.standing()) == ("succeeded", ["charge", "mail", "ship"])

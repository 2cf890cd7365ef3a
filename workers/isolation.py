"""Keeping a node's changes to context variables from the nodes after it."""

import decimal
from collections.abc import Callable
from contextvars import copy_context
from typing import TypeVar

from edgewise.nodes.attempts.call import Call

T = TypeVar("T")


def in_own_context(work: Callable[[Call], T], call: Call) -> T:
    def run() -> T:
        decimal.setcontext(
            decimal.getcontext().copy()
        )  # It is changed in place, so a copy of the variable is too little.
        return work(call)

    return copy_context().run(run)

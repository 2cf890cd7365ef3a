"""Refusing named concurrency limits that are nested in opposite orders, since their holders can wait for each other."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from edgewise.orchestrator.definitions import ir
from edgewise.orchestrator.planning.graph import Graph, Vertex
from edgewise.orchestrator.planning.layout import Layout, Region


class _Slot(NamedTuple):
    """What a taker can count on: one of the limit's slots, or under a holder of the same limit, that holder's."""

    name: str
    key: str
    lender: str | None
    """A node's id, or empty for the run."""


class _Holder(NamedTuple):
    id: str
    slot: _Slot


def check_limit_order(graph: Graph, layout: Layout) -> None:
    # For each slot, the slots that are held while it is waited for, and a node that waits so.
    held_around: dict[_Slot, dict[_Slot, Vertex]] = defaultdict(dict)

    def visit(region: Region, holders: list[_Holder]) -> None:
        for vertex in region.members:
            inside = holders
            if slot := _slot_of(vertex.node.config, holders):
                for holder in holders:
                    held_around[slot].setdefault(holder.slot, vertex)
                inside = [*holders, _Holder(vertex.node.id, slot)]
            for arm in layout.arms.get(vertex, ()):
                visit(arm, inside)

    of_run = _slot_of(graph.workflow.settings, [])
    visit(layout.root, [_Holder("", of_run)] if of_run else [])
    try:
        TopologicalSorter(held_around).prepare()
    except CycleError as error:
        waits = [(held_around[inner][outer], inner, outer) for outer, inner in pairwise(error.args[1])]
        listed = ", and ".join(
            f"{vertex.node.id!r} waits for {inner.name!r} inside {outer.name!r}" for vertex, inner, outer in waits
        )
        message = f"these limits could wait for each other for ever: {listed}; nest them in one order"
        graph.report(waits[-1][0], "limit_order", message, ("config", "concurrency"))


def _slot_of(settings: ir.FlowControl | None, holders: list[_Holder]) -> _Slot | None:
    """A limit without a name has one place in the definition, and so cannot be in two orders."""
    limit = settings.concurrency if settings else None
    if not limit or not limit.name:
        return None
    lenders = (each.id for each in reversed(holders) if (each.slot.name, each.slot.key) == (limit.name, limit.key))
    return _Slot(limit.name, limit.key, next(lenders, None))

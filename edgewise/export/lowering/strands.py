"""Ordering a region's nodes so that what is independent still runs at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from edgewise.orchestrator.planning.graph import Vertex

Neighbours = Mapping[Vertex, Sequence[Vertex]]


@dataclass(eq=False)
class Strand:
    """Nodes that run one after the other."""

    vertices: list[Vertex]
    after: list["Strand"] = field(default_factory=list)


def stages(order: Sequence[Vertex], predecessors: Neighbours) -> list[list[Strand]]:
    """A stage starts when the one before it has ended. Its strands run at once, each after those that it names."""
    before = {vertex: list(dict.fromkeys(predecessors[vertex])) for vertex in order}
    behind: dict[Vertex, list[Vertex]] = {vertex: [] for vertex in order}
    for vertex in order:
        for predecessor in before[vertex]:
            behind[predecessor].append(vertex)
    alone = _related_to_all_earlier(order, before) & _related_to_all_earlier(reversed(order), behind)
    return [
        [Strand(list(vertices))] if is_alone else _strands(vertices, before, behind)
        for is_alone, vertices in groupby(order, alone.__contains__)
    ]


def _related_to_all_earlier(order: Iterable[Vertex], neighbours: Neighbours) -> set[Vertex]:
    found, loose_ends = set(), set[Vertex]()
    for vertex in order:
        loose_ends.difference_update(neighbours[vertex])
        if not loose_ends:
            found.add(vertex)
        loose_ends.add(vertex)
    return found


def _strands(vertices: Iterable[Vertex], before: Neighbours, behind: Neighbours) -> list[Strand]:
    strand_of: dict[Vertex, Strand] = {}
    for vertex in vertices:
        awaited = [each for each in before[vertex] if each in strand_of]
        if len(awaited) == 1 and len(behind[awaited[0]]) == 1:
            strand_of[vertex] = strand_of[awaited[0]]
            strand_of[vertex].vertices.append(vertex)
        else:
            strand_of[vertex] = Strand([vertex], [strand_of[each] for each in awaited])
    return list(dict.fromkeys(strand_of.values()))

"""How an edge settles in the generated code: a condition, and the variable that holds its value."""

from collections import defaultdict
from typing import NamedTuple

from edgewise.export.lowering.variables import Variables
from edgewise.export.syntax import Lines, string
from edgewise.orchestrator.planning.analysis import Analysis
from edgewise.orchestrator.planning.graph import Link, Vertex
from edgewise.orchestrator.planning.layout import Region


class Edge(NamedTuple):
    condition: str | None
    """None if it is always active."""
    variable: str

    @property
    def value(self) -> str:
        """Undefined if it is inactive."""
        is_plain = self.condition in (None, f"{self.variable} !== undefined")
        return self.variable if is_plain else f"{self.condition} ? {self.variable} : undefined"


class Edges:
    def __init__(self, analysis: Analysis, variables: Variables) -> None:
        self._layout, self._variables = analysis.layout, variables
        self.handles: dict[Vertex, str] = {}
        """For nodes that choose one, the variable that holds it."""
        self._triggers = analysis.graph.start_triggers()
        self._arm_inputs: dict[Region, str] = {}
        self._carriers: dict[Link, str] = {}
        self._leaving: dict[Region, list[Link]] = defaultdict(list)
        for vertex, region in self._layout.region.items():
            for link in vertex.incoming:
                for arm in self._layout.origin(link).within(region):
                    self._leaving[arm].append(link)

    def leaves(self, arm: Region) -> bool:
        return arm in self._leaving

    def into(self, vertex: Vertex) -> list[Edge]:
        if vertex.incoming:
            return list(map(self._edge, vertex.incoming))
        if not vertex.behaviour.trigger or len(self._triggers) == 1:
            return [Edge(None, "trigger")]
        fired = f"run.fired === {string(vertex.node.id)}"
        return [Edge(f"(!run.fired || {fired})" if vertex is self._triggers[0] else fired, "trigger")]

    def enter(self, arm: Region, arm_input: str) -> Lines:
        """An edge from the container that leaves its arm at once carries the arm's input."""
        self._arm_inputs[arm] = arm_input
        leaving = (link for link in arm.entries if self._layout.region[link.target] is not arm)
        return [self._carry(link, arm_input) for link in leaving]

    def leave(self, arm: Region, counts_if: str | None = None) -> Lines:
        """For the end of a container that has succeeded. The edges of an arm that failed or lost stay inactive."""
        assert arm.owner
        if not (counts_if or (arm.owner.config and arm.owner.config.continue_on_error)):
            return []
        lines = [self._carry(link, self._edge(link).value) for link in self._leaving.get(arm, ())]
        return [f"if ({counts_if}) {line}" for line in lines] if counts_if else lines

    def _carry(self, link: Link, value: str) -> str:
        name = self._carriers[link] = self._variables.names.new(f"{link.source.node.id} to {link.target.node.id}")
        self._variables.declare(name)
        return f"{name} = {value};"

    def _edge(self, link: Link) -> Edge:
        origin = self._layout.origin(link)
        name = self._carriers.get(link) or self._variables.outputs[self._layout.index[link.source]]
        if link not in self._carriers and origin.owner is link.source:
            return Edge(None, self._arm_inputs[origin])
        if link not in self._carriers and link.source in self.handles:
            return Edge(f"{self.handles[link.source]} === {string(link.handle)}", name)
        return Edge(None if self._variables.is_certain(name) else f"{name} !== undefined", name)

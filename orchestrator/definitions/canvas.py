"""The canvas format, and its conversion to IR."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Annotated, Any

from pydantic import Field

from edgewise.orchestrator.definitions import ir
from edgewise.orchestrator.definitions.durations import Duration, Timeout
from edgewise.orchestrator.definitions.triggers import Trigger

IR_KEYS = {"data": "params", "config": "settings", "label": "sourceHandle"}
"""The IR's keys of a node or an edge, and what a canvas calls them."""
_RETRY_FIELDS = {"retries", "retry_delay_ms", "backoff", "max_delay", "max_delay_ms", "jitter"}


class NodeSettings(ir.FlowControl):
    retries: ir.Count | None = None
    retry_delay_ms: Duration | None = None
    backoff: ir.Backoff | None = None
    max_delay: Duration | None = None
    max_delay_ms: Duration | None = None
    """The same, spelled like the canvas's other durations."""
    jitter: ir.Jitter | None = None
    timeout_ms: Timeout | None = None
    continue_on_error: bool | None = None
    shield: bool | None = None

    def to_config(self) -> dict[str, Any] | None:
        retries = {
            "limit": self.retries,
            "delay": self.retry_delay_ms,
            "backoff": self.backoff,
            "maxDelay": self.max_delay_ms if self.max_delay is None else self.max_delay,
            "jitter": self.jitter,
        }
        config = {
            "retries": retries if self.model_fields_set & _RETRY_FIELDS else None,
            "timeout": self.timeout_ms,
            "continueOnError": self.continue_on_error,
            "shield": self.shield,
            "queue": self.queue,
            "concurrency": self.concurrency,
            "rateLimit": self.rate_limit,
        }
        return config if self.model_fields_set else None


class Node(ir.Open):
    id: ir.Name
    type: ir.Name
    name: str | None = None
    position: Any = None
    version: ir.TypeVersion | None = None
    params: ir.Params = Field(default_factory=dict)
    settings: NodeSettings | None = None


class Edge(ir.Open):
    id: str | None = None
    source: str
    target: str
    source_handle: str | None = None


class Canvas(ir.Open):
    name: ir.Name | None = None
    description: str | None = None
    kind: ir.Kind = "workflow"
    nodes: Annotated[list[Node], Field(min_length=1, max_length=ir.MAX_NODES)]
    edges: Annotated[list[Edge], Field(max_length=ir.MAX_EDGES)] = Field(default_factory=list)
    input_schema: ir.InputSchema = None
    trigger: Trigger | None = None
    settings: ir.Settings | None = None

    def to_ir(self, version_of: Callable[[str], str | None]) -> ir.Workflow:
        targets = {edge.target for edge in self.edges}
        starts = [node.id for node in self.nodes if node.id not in targets]
        taken = {edge.id for edge in self.edges}
        free_ids = (name for name in map("e{}".format, count(1)) if name not in taken)
        return ir.Workflow.model_validate(
            {
                **(self.model_extra or {}),
                "kind": self.kind,
                "metadata": {"name": self.name, "description": self.description},
                "nodes": [_convert_node(node, node.version or version_of(node.type)) for node in self.nodes],
                "edges": [_convert_edge(edge, free_ids) for edge in self.edges],
                "entryNodeId": starts[0] if len(starts) == 1 else None,
                "inputSchema": self.input_schema,
                "trigger": self.trigger,
                "settings": self.settings,
            }
        )


def _convert_node(node: Node, version: str | None) -> dict[str, Any]:
    return {
        **(node.model_extra or {}),
        "id": node.id,
        "type": node.type,
        "name": node.name or node.id,
        "position": node.position or {"x": 0, "y": 0},
        "version": version,
        "provider": "edgewise",
        "data": node.params,
        "config": node.settings and node.settings.to_config(),
    }


def _convert_edge(edge: Edge, free_ids: Iterator[str]) -> dict[str, Any]:
    return {
        **(edge.model_extra or {}),
        "id": edge.id or next(free_ids),
        "source": edge.source,
        "target": edge.target,
        "label": None if edge.source_handle == "main" else edge.source_handle,
    }

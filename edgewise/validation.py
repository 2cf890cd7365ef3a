"""Checking a definition without a server."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

from edgewise.nodes.catalog.known import declared_types
from edgewise.nodes.catalog.loading import load_nodes
from edgewise.orchestrator.definitions.reading import encode_definition
from edgewise.orchestrator.errors import Fault, InvalidWorkflow
from edgewise.orchestrator.planning.behaviour import NodeType
from edgewise.orchestrator.planning.plan import compile_plan
from edgewise.orchestrator.planning.versions import merged

NodeSources = Iterable[str | PathLike[str]] | str | PathLike[str]

embedded_types: dict[str, Sequence[NodeType]] = {}
"""The types that embedded() has loaded in its workers, and so not in this process."""


def source_list(nodes: NodeSources) -> list[str]:
    return [str(nodes)] if isinstance(nodes, str | PathLike) else [str(source) for source in nodes]


def validate(definition: Any, *, nodes: NodeSources = ()) -> list[Fault]:
    """Every fault of a definition in either format; empty if it is valid.

    It knows the built-in types, installed plugins, what this process has declared or given to embedded(), and `nodes`.
    """
    load_nodes(source_list(nodes))
    try:
        compile_plan(encode_definition(definition), merged(declared_types(), embedded_types))
    except InvalidWorkflow as invalid:
        return invalid.errors
    return []

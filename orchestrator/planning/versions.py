"""Versions of node types. A plan names each type by a pin, such as `shop.pay#2`, which holds its major version."""

import re

from edgewise.orchestrator.definitions import ir
from edgewise.orchestrator.planning.behaviour import Catalog, NodeType


def numbers_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.split("[-+]", version)[0].split(".")))


def major_of(version: str) -> int:
    return int(version.partition(".")[0])


def pin(name: str, version: str | None) -> str:
    """Without a version it is the bare name, which any major fits."""
    return f"{name}#{major_of(version)}" if version else name


def find_type(catalog: Catalog, name: str, version: str | None = None) -> NodeType | None:
    for node_type in catalog.get(name, ()):
        if not version or major_of(version) == major_of(node_type.version):
            return node_type
    return None


def merged(*catalogs: Catalog) -> Catalog:
    """The earlier ones are preferred."""
    names = {name for catalog in catalogs for name in catalog}
    return {name: [each for catalog in catalogs for each in catalog.get(name, ())] for name in names}


def with_versions(workflow: ir.Workflow, catalog: Catalog) -> ir.Workflow:
    """Writes down the version that each of the user's own nodes gets today, so that a deploy does not change it."""
    nodes = []
    for node in workflow.nodes:
        node_type = find_type(catalog, node.type)
        if node_type and not node_type.is_builtin and not node.version:
            node = node.model_copy(update={"version": node_type.version})
        nodes.append(node)
    return workflow.model_copy(update={"nodes": nodes})

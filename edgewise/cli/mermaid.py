"""Drawing a workflow as a Mermaid flowchart."""

import re
from collections.abc import Iterator

from edgewise.cli.output import printable
from edgewise.orchestrator.planning.behaviour import MAIN
from edgewise.orchestrator.planning.graph import Graph, Vertex
from edgewise.orchestrator.planning.layout import Layout, Region

# Even in quotes, Mermaid reads signs as Markdown, HTML, icons or maths. Only one that joins two words is safe, and
# not after "www", which starts a link, or "direction", which is a statement wherever it stands.
_UNSAFE = re.compile(r"(?!(?<=[^\W_])(?<!www)(?<!direction)[ ._-][^\W_])[\W_]", re.IGNORECASE)


def flowchart(graph: Graph, layout: Layout) -> str:
    lines = ["flowchart TD", *_region(layout.root, layout, "  ")]
    for vertex in graph.by_id.values():
        for link in vertex.outgoing:
            label = "" if link.handle == MAIN else f"|{_quoted(link.handle)}|"
            lines.append(f"  {_key(vertex)} -->{label} {_key(link.target)}")
    return "\n".join(lines)


def _region(region: Region, layout: Layout, indent: str) -> Iterator[str]:
    for vertex in region.members:
        yield indent + _node(vertex)
        arms = [*layout.arms.get(vertex, ()), layout.compensations.get(vertex)]
        for number, arm in enumerate(arms, 1):
            if arm and arm.members:
                handle = arm.entries[0].handle
                title = f"arm {number}" if handle == MAIN else handle
                yield f"{indent}subgraph {_key(vertex)}_{number}[{_quoted(title)}]"
                yield from _region(arm, layout, f"{indent}  ")
                yield f"{indent}end"


def _node(vertex: Vertex) -> str:
    node, behaviour = vertex.node, vertex.behaviour
    label = _quoted("\n".join([*dict.fromkeys([node.name or node.id, node.id]), node.type]))
    if behaviour.trigger:
        return f"{_key(vertex)}([{label}])"
    if behaviour.is_container:
        return f"{_key(vertex)}[[{label}]]"
    return f"{_key(vertex)}[{label}]"


def _key(vertex: Vertex) -> str:
    """The node's own id could be a keyword, or hold anything."""
    return f"n{vertex.position + 1}"


def _quoted(text: str) -> str:
    lines = (_UNSAFE.sub(lambda sign: f"#{ord(sign[0])};", printable(line)) for line in re.split(r"\r?\n", text))
    return f'"{"<br>".join(lines)}"'

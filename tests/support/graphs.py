"""Short ways to write a canvas definition."""

from itertools import pairwise


def n(id, type, settings=None, **params):
    return {"id": id, "type": type, "params": params, **({"settings": settings} if settings else {})}


def flow(*nodes, edges="", **top):
    """`edges` reads "a>b a:handle>c"."""
    parsed = []
    for text in edges.split():
        start, target = text.split(">")
        source, _, handle = start.partition(":")
        parsed.append({"source": source, "target": target, **({"sourceHandle": handle} if handle else {})})
    return {"nodes": list(nodes), "edges": parsed, **top}


def chain(*nodes, **top):
    return flow(*nodes, edges=" ".join(f"{a['id']}>{b['id']}" for a, b in pairwise(nodes)), **top)


def statuses(snapshot):
    return {node_id: node.status for node_id, node in snapshot.nodes.items()}

"""Turning a run's fields in Redis into its snapshot, as JSON. Users' values are passed on without being decoded."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from edgewise.orchestrator.jsontext import decode, dumps

Fields = dict[bytes, bytes]
SUMMARY_FIELDS = ("workflow", "version", "status", "active", "error", "startedAt", "finishedAt", "parentId")

_SHOWN_AS_IS = {b"running", b"succeeded", b"failed", b"skipped", b"canceled"}
_NEEDS_A_WORKER = (b"queued", b"dispatched", b"delayed")
_HELD_BY: dict[bytes | None, str] = {b"time": "its time to start", b"limit": "a concurrency or rate limit"}
_PENDING = b'{"status":"pending","output":null,"error":null,"attempts":0,"startedAt":null,"finishedAt":null}'
_NODE = b'{"status":"%b","output":%b,"error":%b,"attempts":%b,"startedAt":%b,"finishedAt":%b%b%b%b}'


class NodeKey(NamedTuple):
    label: bytes
    """The node's id as a JSON key."""
    number: bytes
    type: str
    queue: str
    handles: list[str]
    """Their names by number, if it has several."""


def node_keys(ids: bytes) -> list[NodeKey]:
    return [
        NodeKey(dumps(node_id).encode() + b":", b"%d" % index, *rest) for node_id, (index, *rest) in decode(ids).items()
    ]


def as_fields(flat: Sequence[bytes]) -> Fields:
    return dict(zip(flat[::2], flat[1::2], strict=True))


def summary(run_id: str, fields: Fields) -> dict[str, Any]:
    status = fields[b"status"].decode()
    members = {
        "id": run_id,
        "workflow": fields[b"workflow"].decode(),
        "version": int(fields[b"version"]),
        "status": "waiting" if status == "running" and fields[b"active"] == b"0" else status,
        "error": decode(fields[b"error"]) if b"error" in fields else None,
    }
    names = ("startedAt", "finishedAt", "parentId")
    return members | {name: value.decode() for name in names if (value := fields.get(name.encode()))}


def snapshot_json(
    run_id: str,
    run: Fields,
    arms: Sequence[Fields],
    keys: Sequence[NodeKey],
    missing_for: Callable[[NodeKey], str | None],
) -> bytes:
    """`arms` are the open scopes below the run. A node in a loop shows its latest iteration."""
    holders = {name: arm for arm in sorted(arms, key=_iteration) for name in arm}
    nodes = b",".join([key.label + _node_json(key, holders, run) for key in keys])
    output = b"null"
    if run[b"status"] == b"succeeded" and run[b"last"] != b"0":
        output = _output(run[b"last"], run[b"n" + run[b"last"]].split(b"|")[4], run)
    members = summary(run_id, run)
    if b"finishedAt" not in run:
        records = [(key, holders.get(b"n" + key.number, run).get(b"n" + key.number, b"")) for key in keys]
        ready = {key[2:4]: key for key, record in records if record.startswith(_NEEDS_A_WORKER)}
        reasons = {*map(missing_for, ready.values()), _HELD_BY.get(run.get(b"held"))}
        if any(record.startswith(b"limited") for _, record in records):
            reasons.add(_HELD_BY[b"limit"])
        members["waitingFor"] = sorted(filter(None, reasons)) or None
    head = dumps(members).encode()[:-1]
    return b'%b,"input":%b,"output":%b,"nodes":{%b}}' % (head, run[b"input"], output, nodes)


def _iteration(arm: Fields) -> list[int]:
    return [int(slot) for slot in arm.get(b"iteration", b"0").split(b",")]


def _output(index: bytes, handle: bytes, fields: Fields) -> bytes:
    return fields.get(b"v%b.%b" % (index, handle), b"null") if handle else b"null"


def _choices(key: NodeKey, fields: Fields) -> bytes:
    """The handles that have a value, and the values if there are several."""
    values = {
        dumps(name).encode(): value
        for number, name in enumerate(key.handles)
        if (value := fields.get(b"v%b.%d" % (key.number, number)))
    }
    outputs = b',"outputs":{%b}' % b",".join(map(b":".join, values.items())) if len(values) > 1 else b""
    return b',"handles":[%b]%b' % (b",".join(values), outputs)


def _progress(index: bytes, fields: Fields, holders: dict[bytes, Fields]) -> bytes:
    if not (done := fields.get(b"done" + index)):
        return b""
    item = holders.get(b"item" + index, fields).get(b"item" + index)
    total = fields.get(b"total" + index, b"null")
    return b',"progress":{"done":%b,"total":%b}%b' % (done, total, b',"item":' + item if item else b"")


def _node_json(key: NodeKey, holders: dict[bytes, Fields], run: Fields) -> bytes:
    index = key.number
    fields = holders.get(b"n" + index, run)
    record = fields.get(b"n" + index)
    if not record:
        return _PENDING
    state, attempts, _, _, handle, started, finished, _ = record.split(b"|", 7)
    error = fields.get(b"x" + index)
    traceback = error and fields.get(b"t" + index)
    return _NODE % (
        state if state in _SHOWN_AS_IS else b"waiting" if started else b"pending",
        _output(index, handle, fields),
        error or b"null",
        attempts,
        b'"%b"' % started if started else b"null",
        b'"%b"' % finished if finished else b"null",
        b',"traceback":' + dumps(traceback.decode()).encode() if traceback else b"",
        b',"childId":"%b"' % child if (child := fields.get(b"c" + index)) else b"",
        _choices(key, fields) if key.handles else _progress(index, fields, holders),
    )

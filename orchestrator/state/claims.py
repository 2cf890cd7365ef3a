"""The transitions of a Celery task: claiming a node, and reporting what became of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from edgewise.orchestrator.jsontext import dumps
from edgewise.orchestrator.planning.behaviour import Lane
from edgewise.orchestrator.state.connection import PREFIX, Argument, Connection

_KEPT = f"{PREFIX}kept:".encode()
_FIELDS_PER_CALL = 250

Stored = bytes | list[bytes]
"""JSON, or for a large value its address: key, field, and a stamp that changes when the value does."""


class Assignment(NamedTuple):
    """A node to run. Values are JSON, decoded only if the node reads them."""

    ref: bytes
    """The same on every attempt, and different for each run, node and iteration."""
    node_id: bytes
    job: bytes
    attempt: bytes
    """Empty if the node is not to run yet, and only the keys of its limits are wanted."""
    inputs: bytes | list[Stored]
    """The active inputs: as one JSON list, or one by one if some are large. For a wide join, only its scope's key."""
    memo: bytes | None
    """What the node left for itself when it suspended; None unless it is resuming."""
    signals: bytes | None
    reads: Sequence[Stored | None]
    """The values that its expressions name; None for a node that has no output."""


class Opening(NamedTuple):
    arm: int
    slot: int
    input: bytes
    shielded: bool = False


class Child(NamedTuple):
    id: str
    workflow: str
    version: int
    plan: str
    input: bytes
    awaited: bool
    keys: str | Literal[False] = False
    """Those of its limits, as JSON."""


@dataclass(slots=True)
class Success:
    values: Mapping[int, bytes]
    """By handle number."""
    halts: bool = False
    arms: Sequence[int] = ()
    """The arms whose leaving edges stay active."""


@dataclass(slots=True)
class Suspension:
    """The node lets go of its worker until something that it names here wakes it."""

    memo: bytes = b"null"
    arms: Sequence[Opening] = ()
    child: Child | None = None
    wake_in: int | None = None
    wake_at: int | None = None
    event: str | None = None
    cleanup: bool = False
    """When the node is interrupted, stop its arms and go on resuming it, where it would otherwise just end."""
    keep: Mapping[str, bytes] = field(default_factory=dict)
    """Values too large to carry in the memo, for `Claim.recall`."""
    handled: int | None = None
    """The slot of a failed arm that is dealt with, and that resuming the run must leave alone."""
    provisional: bool = False
    """This is only cleanup after a bad end: resuming the run takes the node back to its previous memo."""
    total: int | None = None
    """How many iterations there will be, to show progress."""


@dataclass(slots=True)
class Failure:
    error: dict[str, str]
    traceback: str = ""
    retryable: bool = True
    least_delay_ms: int = 0
    insists: bool = False
    """The node counts its own retries, and gets this one whatever its settings allow."""


@dataclass(slots=True)
class LimitKeys:
    keys: Sequence[str]


class Postponed:
    """The node cannot run just now, through no fault of its own."""


class Claim:
    """One execution of a Celery task. The `holder` token tells it from a duplicate of its message."""

    def __init__(self, connection: Connection, task_id: str, holder: str, profile: str) -> None:
        self._connection, self._task_id, self._holder, self._profile = connection, task_id, holder, profile
        self._step = 0
        self._lines = 0

    def take(self, queue: str) -> Assignment | None:
        return self._assigned(self._connection.transition("claim", self._task_id, self._holder, queue))

    def hand_in(
        self, outcome: Success | Suspension | LimitKeys, was_quick: bool, has_time_left: bool
    ) -> Assignment | None:
        """Records the outcome. Returns the next node for this task, if there is one."""
        args: Sequence[Argument]
        if isinstance(outcome, Success):
            name, args = "succeed", _success(outcome)
        else:
            name, args = (
                ("suspend", _order(outcome)) if isinstance(outcome, Suspension) else ("line_up", [dumps(outcome.keys)])
            )
        head = self._task_id, self._holder, self._step, self._profile, int(was_quick), int(has_time_left)
        return self._assigned(self._connection.transition(name, *head, *args))

    def fail(self, failure: Failure, was_quick: bool) -> int | None:
        """Returns a delay in milliseconds if this task is to carry the retry."""
        retry = "insists" if failure.insists else int(failure.retryable)
        details = dumps(failure.error), failure.traceback, retry, failure.least_delay_ms
        delay: int | None = self._connection.transition(
            "fail", self._task_id, self._holder, self._profile, int(was_quick), *details, self._step
        )
        return delay

    def log(self, level: str, message: str) -> None:
        self._lines += 1
        self._connection.transition("log", self._task_id, self._holder, self._lines, level, dumps(message))

    def is_held(self) -> bool:
        record = self._connection.command("HGET", f"{PREFIX}tasks", self._task_id)
        return bool(record and record.startswith(f"{self._holder}|".encode()))

    def fetch(self, key: bytes, fields: Sequence[Argument]) -> Iterator[bytes]:
        """Those of a scope's fields that have a value."""
        for start in range(0, len(fields), _FIELDS_PER_CALL):
            is_there, *values = self._connection.command(
                "HMGET", key, "open", *fields[start : start + _FIELDS_PER_CALL]
            )
            if not is_there:
                raise LookupError("the node was stopped before it read its data")
            yield from filter(None, values)

    def load(self, stored: Stored) -> bytes:
        return stored if isinstance(stored, bytes) else next(self.fetch(stored[0], stored[1:2]))

    def recall(self, assignment: Assignment, names: Sequence[str]) -> list[bytes | None]:
        values: list[bytes | None] = self._connection.command("HMGET", _KEPT + assignment.ref, *names)
        return values

    def _assigned(self, reply: list[Any] | None) -> Assignment | None:
        self._step += 1
        return Assignment._make([*reply[:7], reply[7:]]) if reply else None


def hand_back(
    connection: Connection, task_id: str, holder: str = "", lane: Lane | None = None, pause: bool = False
) -> None:
    """Returns a task's node to the queue at no cost to it, and moves it to `lane` if that is given."""
    connection.transition("hand_back", task_id, holder, lane or "", int(pause))


def renew(connection: Connection, holders: Iterable[tuple[str, str]]) -> set[str]:
    """Extends the leases of (task id, holder) pairs. Returns the ids of those that hold no node."""
    return {task_id.decode() for task_id in connection.call("renew", *(part for pair in holders for part in pair))}


def _success(success: Success) -> list[Argument]:
    values = success.values
    output = 0 if 0 in values else next(iter(values)) if len(values) == 1 else ""
    verdict = dumps({"halts": success.halts, "arms": success.arms}) if success.halts or success.arms else ""
    args: list[Argument] = [output, verdict]
    for pair in values.items():
        args += pair
    return args


def _order(suspension: Suspension) -> list[Argument]:
    """Users' JSON travels beside the order, which gives its position, so that Lua need not decode it."""
    positions: dict[bytes, int] = {}

    def position(payload: bytes) -> int:
        return positions.setdefault(payload, len(positions) + 1)

    child = suspension.child
    order = {
        "memo": position(suspension.memo),
        "keep": {name: position(value) for name, value in suspension.keep.items()},
        "arms": [{**opening._asdict(), "input": position(opening.input)} for opening in suspension.arms],
        "child": child and {**child._asdict(), "input": position(child.input)},
        "wake_in": suspension.wake_in,
        "wake_at": suspension.wake_at,
        "event": suspension.event,
        "cleanup": suspension.cleanup,
        "handled": suspension.handled,
        "provisional": suspension.provisional,
        "total": suspension.total,
    }
    return [dumps({key: value for key, value in order.items() if value is not None}), *positions]

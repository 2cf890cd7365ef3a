"""What wakes a suspended node."""

import hashlib
from typing import Literal, NamedTuple, TypedDict

from edgewise.orchestrator.jsontext import decode
from edgewise.orchestrator.values.masking import mask


class Signal(TypedDict):
    """A timer has only `kind`; an event has `result` too; an arm or a child run has `outcome` and `error` as well."""

    kind: Literal["timer", "event", "arm", "child", "too_deep", "started_before", "resumed"]
    slot: int
    outcome: Literal["succeeded", "failed", "halted", "canceled"]
    """An arm that a `break` ended has halted."""
    result: bytes
    """As it is stored."""
    error: dict[str, str]
    retryable: bool


def read_signal(line: bytes) -> Signal:
    head, _, result = line.partition(b"\t")
    signal: Signal = decode(head)
    signal["result"] = result
    return signal


class Topic(NamedTuple):
    """An event's type as Redis has it, since the type may hold a secret."""

    hash: str
    shown: str


def topic_of(event_type: str) -> Topic:
    return Topic(hashlib.sha1(event_type.encode(), usedforsecurity=False).hexdigest(), mask(event_type))

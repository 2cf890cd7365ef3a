"""What wakes a suspended node."""

from typing import Literal, TypedDict

from edgewise.orchestrator.jsontext import decode


class Signal(TypedDict):
    """A timer has only `kind`; an event has `result` too; an arm or a child run has `outcome` and `error` as well."""

    kind: Literal["timer", "event", "arm", "child", "too_deep", "resumed"]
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

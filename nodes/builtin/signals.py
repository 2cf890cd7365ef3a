"""What wakes a suspended node, and how a container passes on the way that an arm ended."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict

from edgewise.nodes.attempts.call import ArmFacts, Call
from edgewise.nodes.attempts.context import encode_output
from edgewise.orchestrator.jsontext import decode, dumps
from edgewise.orchestrator.state.claims import Failure, Opening, Success

_RECALLED_AT_ONCE = 2000


class Signal(TypedDict):
    """A timer has only `kind`; an event has `result` too; an arm or a child run has `outcome` and `error` as well."""

    kind: Literal["timer", "event", "arm", "child", "too_deep", "deadlock", "resumed"]
    slot: int
    outcome: Literal["succeeded", "failed", "halted", "canceled"]
    """An arm that a `break` ended has halted."""
    result: Any
    error: dict[str, str]
    retryable: bool


def memo_of(value: Any) -> bytes:
    return dumps(value).encode()


def enter(arm: ArmFacts, arm_input: bytes, shielded: bool = False) -> Opening:
    """For an arm that is entered once, and so has its number as its slot."""
    return Opening(arm.number, arm.number, arm_input, shielded)


def arm_labelled(call: Call, label: str) -> ArmFacts | None:
    return next((arm for arm in call.job.arms if arm.label == label), None)


def failure_of(signal: Signal) -> Failure:
    """The error stays that of the node inside which failed."""
    return Failure(signal["error"], retryable=signal["retryable"])


def end_as(signal: Signal, output: Any, arms: Sequence[int]) -> Success | Failure:
    if signal["outcome"] == "failed":
        return failure_of(signal)
    return Success({0: encode_output(output)}, halts=signal["outcome"] == "halted", arms=arms)


def results_to_keep(signals: Sequence[Signal]) -> dict[str, bytes]:
    """Results are kept by slot, so that a resume costs the same however many there are."""
    return {str(signal["slot"]): encode_output(signal["result"]) for signal in signals}


def all_results(call: Call, slots: range, latest: Sequence[Signal]) -> dict[int, Any]:
    """By slot and in order, for the arms that have ended."""
    results = {signal["slot"]: signal["result"] for signal in latest}
    for start in range(0, len(slots), _RECALLED_AT_ONCE):
        part = slots[start : start + _RECALLED_AT_ONCE]
        results |= {
            slot: decode(kept) for slot, kept in zip(part, call.recall(list(map(str, part))), strict=True) if kept
        }
    return dict(sorted(results.items()))


def until_decisive(signals: list[Signal]) -> list[Signal]:
    """The signals up to and including the first arm that failed or halted."""
    return next((signals[: count + 1] for count, each in enumerate(signals) if each["outcome"] != "succeeded"), signals)

"""Recognizing values that pydantic-core can write at once, with nothing to prove.

It is several times as fast as the json module, but it would also write NaN, or two keys that become the same.
"""

from collections.abc import Iterable, Sequence
from math import isfinite
from typing import Any

MAX_DIGITS = 4300
"""Neither Python nor pydantic reads a longer integer."""
TOO_LARGE = 10**MAX_DIGITS
_LONG_LIST = 64


def are_plain(values: Iterable[Any], levels_left: int, longest_text: int, is_exact: bool) -> bool:
    """Unless `is_exact`, tuples and integer keys count as plain, though JSON turns them into lists and text.

    Every value passes through here, so it is one loop that calls itself only for containers.
    """
    for value in values:
        if value is None:
            continue
        kind = type(value)
        if kind is str:
            if len(value) > longest_text:
                return False
        elif kind is int:
            if abs(value) >= TOO_LARGE:
                return False
        elif kind is dict:
            for key in value:
                if type(key) is not str:
                    if is_exact or not _are_small_integers(list(value)):
                        return False
                    break
            if not levels_left or not are_plain(value.values(), levels_left - 1, longest_text, is_exact):
                return False
        elif kind is list or (kind is tuple and not is_exact):
            if not levels_left:
                return False
            if len(value) > _LONG_LIST and _are_plain_and_alike(value, longest_text):
                continue
            if not are_plain(value, levels_left - 1, longest_text, is_exact):
                return False
        elif kind is float:
            if not isfinite(value):
                return False
        elif kind is not bool:
            return False
    return True


def _are_plain_and_alike(values: Sequence[Any], longest_text: int) -> bool:
    """A quicker proof for a list of only numbers or only text."""
    kind = type(values[0])
    if not _are_all(kind, values[:_LONG_LIST]):  # Most lists that are mixed show it early.
        return False
    if kind is str:
        return _are_all(str, values) and max(map(len, values)) <= longest_text
    if kind is float:
        return _are_all(float, values) and isfinite(sum(values))
    return kind is int and _are_small_integers(values)


def _are_small_integers(values: Sequence[Any]) -> bool:
    return _are_all(int, values) and bool(sum(map(abs, values)) < TOO_LARGE)


def _are_all(kind: type, values: Sequence[Any]) -> bool:
    return list(map(type, values)).count(kind) == len(values)

"""Finding comparisons that cannot mean what they say."""

import re

from edgewise.orchestrator.errors import suggest
from edgewise.orchestrator.planning.schemas.shapes import UNKNOWN, Form, Shape
from edgewise.orchestrator.planning.schemas.uses import Comparison
from edgewise.orchestrator.planning.schemas.wording import in_words

_ORDERINGS = {"<", "<=", ">", ">="}
_NUMERIC_TEXT = re.compile(r"\s*([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|0[xob][\da-f]+|[-+]?infinity)?\s*", re.IGNORECASE)
_NEVER_NUMERIC = {"date", "date-time", "time", "duration", "uuid"}
_NUMERIC = {"number", "boolean"}
_HOLDERS = {"list", "object"}


def fault_of(comparison: Comparison, left: Shape, right: Shape) -> str | None:
    """Why it is a mistake, in words that read on from its text."""
    if left is UNKNOWN or right is UNKNOWN:
        return None
    # Any value may be null, as that of a skipped node is, so null shows nothing.
    pairs = [(one, other) for one in left for other in right if "null" not in (one.kind, other.kind)]
    if comparison.operator in _ORDERINGS:
        for one, other in pairs:
            if reason := _ordered_as_text(one, other, comparison.in_python):
                return reason
    if not pairs or any(_can_mean_it(comparison, one, other) for one, other in pairs):
        return None
    one, other = pairs[0]
    if one.kind == other.kind == "text":
        written, known = sorted((one.choices, other.choices), key=len)
        return f"compares {in_words(left)} with {in_words(right)}, which are never equal{suggest(written[0], known)}"
    if one.kind == other.kind:
        return f"compares two {one.kind}s, which {comparison.operator} does not do by what they hold"
    return f"compares {in_words(left)} with {in_words(right)}"


def _ordered_as_text(one: Form, other: Form, in_python: bool) -> str | None:
    if one.kind != "text" or other.kind != "text":
        return None
    if "decimal" in (one.format, other.format):
        convert = "Decimal()" if in_python else "Number()"
        return f"orders decimals as the text that they are stored as, so 900 is above 5000; put each in {convert}"
    if "duration" in (one.format, other.format):
        return "orders durations as the text that they are stored as, so PT9S is above PT10S"
    return None


def _can_mean_it(comparison: Comparison, one: Form, other: Form) -> bool:
    kinds, is_ordering = {one.kind, other.kind}, comparison.operator in _ORDERINGS
    if kinds == {"text"}:
        return is_ordering or _may_be_equal(one, other)
    if kinds & _HOLDERS:
        return len(kinds) == 1 and _compares_holders(comparison, one, other)
    if kinds <= _NUMERIC:
        return len(kinds) == 1 or comparison.operator not in ("===", "!==")
    text = one if one.kind == "text" else other
    converts = not comparison.in_python and comparison.operator not in ("===", "!==")
    return converts and _may_be_numeric(text)


def _compares_holders(comparison: Comparison, one: Form, other: Form) -> bool:
    is_ordering = comparison.operator in _ORDERINGS
    if comparison.in_python:
        return not is_ordering or one.kind == "list"
    if is_ordering:  # JavaScript orders their text.
        return False
    # It asks whether they are the very same, which one that is written out never is.
    return comparison.left != (one,) and comparison.right != (other,)


def _may_be_equal(one: Form, other: Form) -> bool:
    return not one.choices or not other.choices or not set(one.choices).isdisjoint(other.choices)


def _may_be_numeric(text: Form) -> bool:
    if text.choices:
        return any(map(_NUMERIC_TEXT.fullmatch, text.choices))
    return text.format not in _NEVER_NUMERIC

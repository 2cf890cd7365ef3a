"""Shapes in messages, and guesses at what was meant."""

from itertools import islice

from edgewise.orchestrator.errors import near_match
from edgewise.orchestrator.planning.schemas.shapes import DATE_OBJECT, UNKNOWN, Form, Shape, is_text_of

_SHOWN = 10
_SEARCHED = 200
_KINDS = {"null": "null", "boolean": "a boolean", "number": "a number", "list": "a list", "object": "an object"}


def in_words(shape: Shape) -> str:
    forms = [form for form in shape if form.kind != "null"] or shape
    return " or ".join(dict.fromkeys(map(_form_in_words, forms)))


def _form_in_words(form: Form) -> str:
    if form.choices:
        return "the text " + " or ".join(repr(each[:50]) for each in form.choices[:_SHOWN])
    if form in DATE_OBJECT:
        return "a Date"
    if form.format:
        return f"a {form.format} that is stored as text"
    return _KINDS.get(form.kind, "text")


def with_keys(shape: Shape) -> str:
    keys = list(_members(shape))
    if not keys:
        return in_words(shape)
    more = ", ..." if len(keys) > _SHOWN else ""
    return f"{in_words(shape)} with the keys {', '.join(map(repr, keys[:_SHOWN]))}{more}"


def hint_for_missing(shape: Shape, key: str) -> str:
    """A clause to end a message with."""
    if key.startswith(("to", "get")) and (advice := hint_for_stored_text(shape)):  # Such as toFixed and getTime.
        return advice
    members = _members(shape)
    for name, inner in members.items():
        if any(key in form.keys for form in inner):
            return _hint(f"{name}.{key}")
    has_length = any(form.kind in ("list", "text") for form in shape)
    if match := near_match(key, [*members, "length"] if has_length else members):
        return _hint(match)
    return hint_for_wrapped(shape, key)


def hint_for_stored_text(shape: Shape, in_python: bool = False) -> str:
    """How code gets the value that a text stands for."""
    if is_text_of(shape, "decimal"):
        return "; put it in Decimal()" if in_python else "; put it in Number()"
    if is_text_of(shape, "date", "date-time"):
        return "; put it in datetime.fromisoformat()" if in_python else "; put it in new Date()"
    return ""


def hint_for_wrapped(shape: Shape, key: str) -> str:
    """An object with one unknown part wraps data, as an HTTP answer does, and the key may be meant of that."""
    unknown = [name for name, inner in _members(shape).items() if inner is UNKNOWN]
    return _hint(f"{unknown[0]}.{key}") if len(unknown) == 1 else ""


def _members(shape: Shape) -> dict[str, Shape]:
    objects = (form for form in shape if form.kind == "object")
    return {key: form.keys[key] for form in objects for key in islice(form.keys, _SEARCHED)}


def _hint(meant: str) -> str:
    return f"; did you mean {meant!r}?"

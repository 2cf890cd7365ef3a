"""The shapes of values. A shape allows at least all that a run can produce, so what it rules out is a mistake."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["any", "null", "boolean", "number", "text", "list", "object"]
# Past these a shape is unknown, so that it cannot grow along a chain of nodes.
MAX_FORMS = 16
MAX_DEPTH = 12


@dataclass(eq=False, slots=True)
class Form:
    """One kind of value. It is never changed, so shapes share it."""

    kind: Kind
    keys: Mapping[str, "Shape"] = field(default_factory=dict)
    rest: "Shape" = ()
    """A list's items, or what an object has under other keys."""
    format: str | None = None
    """What a text stands for, as JSON Schema names it."""
    choices: tuple[str, ...] = ()
    """All that a text can be, where that is known."""
    depth: int = 0


Shape = tuple[Form, ...]
"""The forms that a value may have. With none, there is no such value."""

UNKNOWN: Shape = (Form("any"),)
NULL: Shape = (Form("null"),)
BOOLEAN: Shape = (Form("boolean"),)
NUMBER: Shape = (Form("number"),)
TEXT: Shape = (Form("text"),)
DATE_OBJECT: Shape = (Form("number", format="Date"),)
"""JavaScript's `new Date()`, which is ordered as its milliseconds are."""
_SCALARS = {bool: BOOLEAN, int: NUMBER, float: NUMBER, str: TEXT}


def either(shapes: Iterable[Shape]) -> Shape:
    forms: Shape = ()
    for shape in shapes:
        if shape is UNKNOWN:
            return UNKNOWN
        forms = tuple(dict.fromkeys(forms + shape)) if forms else shape
        if len(forms) > MAX_FORMS:
            return UNKNOWN
    return forms


def object_with(keys: Mapping[str, Shape], rest: Shape = ()) -> Shape:
    return _holding("object", keys, rest)


def list_of(item: Shape) -> Shape:
    return _holding("list", {}, item or UNKNOWN)


def row_of(items: list[Shape]) -> Shape:
    """A list in which each place has its own shape."""
    if len(items) > MAX_FORMS:
        return list_of(either(items))
    return _holding("list", {str(index): item for index, item in enumerate(items)}, either(items) or UNKNOWN)


def _holding(kind: Kind, keys: Mapping[str, Shape], rest: Shape) -> Shape:
    depth = 0
    for shape in (rest, *keys.values()):
        for form in shape:
            if form.depth > depth:
                depth = form.depth
    if depth >= MAX_DEPTH:
        return (Form(kind, dict.fromkeys(keys, UNKNOWN), rest and UNKNOWN, depth=1),)
    return (Form(kind, keys, rest, depth=depth + 1),)


def member(shape: Shape, key: str) -> Shape:
    """What may be under the key. It is empty if no form can have the key."""
    if len(shape) == 1:
        return _member(shape[0], key)
    return either(_member(form, key) for form in shape) if shape else UNKNOWN


def _member(form: Form, key: str) -> Shape:
    if form.kind == "any":
        return UNKNOWN
    if key in form.keys:
        return form.keys[key] or UNKNOWN
    if form.kind == "object":
        return form.rest
    if form.kind not in ("list", "text"):
        return ()
    if key == "length":
        return NUMBER
    if not key.isdecimal():
        return ()
    return form.rest or TEXT


def is_text_of(shape: Shape, *formats: str) -> bool:
    """Whether it is always text of one of these formats, unless it is null."""
    forms = [form for form in shape if form.kind != "null"]
    return bool(forms) and all(form.kind == "text" and form.format in formats for form in forms)


def items_of(shape: Shape) -> Shape:
    if shape is UNKNOWN:
        return UNKNOWN
    return either(form.rest for form in shape if form.kind == "list") or UNKNOWN


def shape_of_value(value: Any) -> Shape:
    """Such a value is a setting or a sample, where a null or a missing key may stand for something left unset."""
    if isinstance(value, dict):
        return (Form("object", _Members(value), UNKNOWN, depth=1),)
    if not isinstance(value, list):
        return _SCALARS.get(type(value), UNKNOWN)
    return list_of(either(map(shape_of_value, value)))


class _Members(Mapping[str, Shape]):
    """Those of an object that is written out. It may be large, so only what is read is looked at."""

    def __init__(self, value: dict[str, Any]) -> None:
        self._value = value

    def __contains__(self, key: object) -> bool:
        return key in self._value

    def __getitem__(self, key: str) -> Shape:
        return shape_of_value(self._value[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._value)

    def __len__(self) -> int:
        return len(self._value)

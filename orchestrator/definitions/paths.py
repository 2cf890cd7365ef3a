"""Paths such as `orders.results[0]?.id`: the expressions that need no JavaScript."""

import json
import re
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

_QUOTED = r"""(?:"(?:[^"\\]|\\["'\\])*"|'(?:[^'\\]|\\["'\\])*')"""
_ROOT = re.compile(rf"\$node\s*\[\s*(?P<name>{_QUOTED})\s*\]|\$inputs?\b|\w[\w-]*")
_STEP = re.compile(rf"(?P<dot>\??\.)(?P<key>[\w$][\w$-]*)|(?P<maybe>\?\.)?\[\s*(?P<index>[0-9]+|{_QUOTED})\s*\]")
# These have the shape of a path, but are JavaScript unless a node has that id.
_JAVASCRIPT_ROOT = re.compile(r"true|false|null|undefined|NaN|Infinity|Math|Number|[0-9][0-9e_-]*")
_LITERAL = rf"null|true|false|\[\]|-?(?:0|[1-9][0-9]{{0,14}})(?:\.[0-9]+)?|{_QUOTED}"
_FALLBACK = re.compile(rf"(?P<operator>\?\?|\|\|)\s*(?P<literal>{_LITERAL})\s*\Z")


class MissingValue(LookupError):
    pass


class Step(NamedTuple):
    key: str
    optional: bool


class Fallback(NamedTuple):
    """The end of `{{a.x ?? 0}}`."""

    operator: str
    json: str


@dataclass(frozen=True, slots=True)
class Path:
    text: str
    root: str
    """A node id or a variable; with `by_name`, what stood in `$node["..."]`."""
    by_name: bool
    steps: tuple[Step, ...]
    in_code: bool = False
    """It stood without braces. As in JavaScript, a missing key is then no error until a key of it is read."""
    fallback: Fallback | None = None

    @property
    def hint(self) -> str:
        """For a path that looks like a subtraction, a clause to end a message with."""
        looks_like_one = re.search(r"\w-([0-9]+|[a-z])$", self.text)
        return "; to subtract, put spaces around the -" if looks_like_one else ""

    def may_subtract(self, node_ids: Container[str]) -> bool:
        """Whether a `-` in it would be a minus in JavaScript, and is not part of a node's id."""
        unquoted = re.sub(_QUOTED, "", self.text)
        return "-" in (unquoted.removeprefix(self.root) if self.root in node_ids else unquoted)

    def made_optional(self) -> "Path":
        return replace(self, steps=tuple(Step(step.key, True) for step in self.steps))

    def required(self) -> list[bool]:
        """For each step, whether a missing key is an error. It is, unless `?.` stands before or after it."""
        return [not any(step.optional for step in self.steps[at : at + 2]) for at in range(len(self.steps))]

    def or_fallback(self, value: Any) -> Any:
        if not self.fallback:
            return value
        is_false = value in (False, "") and self.fallback.operator == "||"
        return json.loads(self.fallback.json) if value is None or is_false else value

    def follow(self, value: Any) -> Any:
        """Walk from the root's value. Raises MissingValue for a key that is required."""
        for position, (key, _) in enumerate(self.steps):
            if isinstance(value, dict) and key in value:
                value = value[key]
            elif isinstance(value, list) and key.isdecimal() and int(key) < len(value):
                value = value[int(key)]
            elif key == "length" and isinstance(value, list | str):
                value = len(value) if isinstance(value, list) else len(value.encode("utf-16-le")) // 2
            elif self.in_code and isinstance(value, str) and key.isdecimal():
                value = value[int(key) : int(key) + 1] or None
            elif any(step.optional for step in self.steps[position : position + 2]):
                return self.or_fallback(None)
            elif self.in_code and value is not None:
                value = None
            else:
                raise MissingValue(
                    f"{{{{{self.text}}}}} has no value: there is no {key!r} in {_describe(value)}{self.hint}"
                )
        return self.or_fallback(value)


def parse_path(text: str, node_ids: Container[str] = ()) -> Path | None:
    """The path that `text` spells, or None if it is anything else."""
    text = text.strip()
    root = _ROOT.match(text)
    if not root or (_JAVASCRIPT_ROOT.fullmatch(root[0]) and root[0] not in node_ids):
        return None
    steps, position = [], root.end()
    while position < len(text):
        step = _STEP.match(text, position)
        if not step:
            return None
        steps.append(Step(step["key"] or _unquote(step["index"]), step["dot"] == "?." or bool(step["maybe"])))
        position = step.end()
    return Path(text, _unquote(root["name"] or root[0]), bool(root["name"]), tuple(steps))


def parse_path_with_fallback(text: str, node_ids: Container[str] = ()) -> Path | None:
    """A path that may end in `??` or `||` and a literal, for the places where braces can hold no JavaScript."""
    ending = _FALLBACK.search(text)
    if not ending:
        return parse_path(text, node_ids)
    path = parse_path(text[: ending.start()], node_ids)
    if not path:
        return None
    literal = ending["literal"]
    if literal[0] in "\"'":
        literal = json.dumps(_unquote(literal))
    return replace(path.made_optional(), fallback=Fallback(ending["operator"], literal))


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text[0] in "\"'" else text


def _describe(value: Any) -> str:
    if isinstance(value, dict):
        keys = ", ".join(map(repr, list(value)[:10])) + (", ..." if len(value) > 10 else "")
        return f"an object with the keys {keys}" if value else "an empty object"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return {str: "a string", bool: "a boolean", type(None): "null"}.get(type(value), "a number")

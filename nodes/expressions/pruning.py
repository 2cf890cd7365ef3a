"""Handing code only the keys that it reads.

Otherwise code that reads `trigger.url` for each of 100,000 items would be handed all the items each time.
"""

import re
from typing import Any

KeyTree = dict[str, "KeyTree"] | None
"""The keys of a value that are read, and of those in turn; None for the whole value."""

_KEY = re.compile(r"""\??\.([\w$]+)|\[["']([\w$ -]+)["']\]""")
_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")
_KEY_OR_INDEX = re.compile(rf"{_KEY.pattern}|(?:\?\.)?\[({_INDEX.pattern})\]")
_ASSIGNMENT = re.compile(r"(?<![=!<>])=(?![=>])|<<=|>>=|\+\+|--|\b(for|delete)\b")
_HIDES_USES = re.compile(r"\b(eval|Function|arguments|globalThis|locals)\b|\\u")
# A method needs the whole of its object, and in a {{path}} a `-` goes on with the key.
_CALL_OR_DASH = re.compile(r"(\s|!|\?\.|<[^;]{0,200}?>)*[(`]|\s*/[*/]|-")


def may_assign(source: str) -> bool:
    return bool(_ASSIGNMENT.search(source))


def keys_used(name: str, source: str, by_index: bool = False) -> KeyTree:
    """Wherever the name stands, even in a comment, all that is at the end of its chain of keys counts as read."""
    chains = []
    key = _KEY_OR_INDEX if by_index else _KEY
    for use in re.finditer(rf"(?<![\w$]){re.escape(name)}(?![\w$])(?:{key.pattern})*+", source):
        keys = ["".join(groups) for groups in key.findall(use[0], len(name))]
        chains.append(keys[:-1] if _CALL_OR_DASH.match(source, use.end()) else keys)
    return None if _HIDES_USES.search(source) else _tree(chains)


def _tree(chains: list[list[str]]) -> KeyTree:
    if not chains or not all(chains):
        return None
    return {key: _tree([rest for first, *rest in chains if first == key]) for key in {chain[0] for chain in chains}}


def merged(first: KeyTree, second: KeyTree) -> KeyTree:
    if first is None or second is None:
        return None
    return first | {key: merged(first[key], inner) if key in first else inner for key, inner in second.items()}


def pruned(value: Any, keys: KeyTree, by_index: bool = False) -> Any:
    """With `by_index`, a list of which only some items are read becomes an object with those."""
    if isinstance(value, list) and keys == {"length": None}:
        return {"length": len(value)}
    if by_index and keys and isinstance(value, list) and all(map(_INDEX.fullmatch, keys.keys() - {"length"})):
        items = {key: value[int(key)] for key in keys.keys() - {"length"} if int(key) < len(value)}
        value = {**items, "length": len(value)}
    if keys is None or not isinstance(value, dict):
        return value
    return {key: pruned(value[key], inner, by_index) for key, inner in keys.items() if key in value}

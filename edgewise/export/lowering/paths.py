"""A path as property access, with the checks that make it fail where Edgewise would."""

import re
from collections.abc import Iterable
from itertools import groupby

from edgewise.export.lowering.names import INHERITED
from edgewise.export.syntax import is_identifier, string
from edgewise.orchestrator.definitions.paths import Path


def access(root: str, path: Path, may_be_absent: bool) -> str:
    """`may_be_absent` is for a node that may have no output, into which every path gives null."""
    value, shown = root, string(path.text)
    null_without = [root] if may_be_absent and not path.in_code else []
    for is_required, run in groupby(zip(path.required(), path.steps, strict=True), lambda pair: pair[0]):
        keys = [step.key for _, step in run]
        if not is_required:
            null_without.append(value := _chain(value, keys))
        elif path.in_code:  # There a missing key is no error until a key of it is read.
            value = _chain(f"needObject({_chain(value, keys[:-1])}, {shown})", keys[-1:])
        else:
            value = f"need({_chain(value, keys)}, {shown})"
    if value in null_without or (path.in_code and (path.steps or may_be_absent)):
        value, null_without = f"orNull({value})", [each for each in null_without if each != value]
    if not null_without or not any(path.required()):
        return value
    return f"({' || '.join(f'{each} === undefined' for each in null_without)} ? null : {value})"


def _chain(value: str, keys: Iterable[str]) -> str:
    for key in keys:
        if key in INHERITED:
            value = f"own({value}, {string(key)})"
        elif is_identifier(key):
            value += f"?.{key}"
        else:
            value += f"?.[{key if re.fullmatch('0|[1-9][0-9]{0,9}', key) else string(key)}]"
    return value

"""`{{a.b.c ?? other}}`, in which the path is optional as a whole, where JavaScript would fail on a missing `b`."""

import re
from collections.abc import Container

from edgewise.orchestrator.definitions.paths import Path, parse_path
from edgewise.orchestrator.jsontext import dumps

_OPERATOR = re.compile(r"\?\?|\|\|")


def with_optional_paths(source: str, node_ids: Container[str]) -> str:
    """The JavaScript for what stood between braces."""
    done, position = "", 0
    for operator in _OPERATOR.finditer(source):
        path = parse_path(source[position : operator.start()], node_ids)
        if not path or path.may_subtract(node_ids):
            break
        done += f"{_optional(path)} {operator[0]}"
        position = operator.end()
    return done + source[position:]


def _optional(path: Path) -> str:
    if path.by_name or not path.root.replace("$", "_").isidentifier():
        return f"{{{{{path.text}}}}}"
    # Without braces the root is still a name in code, in which `fetch_user` means the node `fetch-user`.
    return path.root + "".join(_step(step.key) for step in path.steps)


def _step(key: str) -> str:
    if key.isidentifier():
        return f"?.{key}"
    return f"?.[{key}]" if re.fullmatch("0|[1-9][0-9]{0,8}", key) else f"?.[{dumps(key)}]"

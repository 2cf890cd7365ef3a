"""The scripts in runtime/. A run loads only those that its code names, because each costs time."""

import json
import os
import re
from collections.abc import Set
from functools import cache
from importlib.resources import files

from edgewise.nodes.sandbox import limits
from edgewise.nodes.sandbox.javascript import engine
from edgewise.nodes.sandbox.javascript.references import REFLECTIVE

# Each script with the names that call for it, in loading order.
_SCRIPTS = {
    "services": {"URL", "URLSearchParams", ".subtle", ".locale"},
    "errors": {"NonRetryableError"},
    "python": {"$py"},
    "json": {"JSON", "fetch"},
    "console": {"console"},
    "timers": {"setTimeout", "clearTimeout"},
    "utc": {"Date"},
    "locales": {".locale"},
    "crypto": {"crypto", ".subtle"},
    "clone": {"structuredClone"},
    "encoding": {"TextEncoder", "TextDecoder", "fetch", ".subtle"},
    "subtle": {".subtle"},
    "search-params": {"URL", "URLSearchParams"},
    "url": {"URL"},
    "headers": {"Headers", "fetch"},
    "fetch": {"fetch"},
}
# Members are no variables, so they are looked for in the code's text.
_MEMBERS = {
    ".subtle": re.compile(rb"subtle"),
    # A call such as date[name]() may be one of these too.
    ".locale": re.compile(rb"toLocale|localeCompare|\](\?\.)?\(|\]\.(call|apply|bind)\("),
}
_CALLERS = frozenset().union(*_SCRIPTS.values())
GLOBALS = _CALLERS - {"Date", *_MEMBERS}
"""What the scripts add to the language's own globals."""


def scripts_for(names: Set[str], code: bytes) -> tuple[str, ...]:
    wanted = names | {member for member, pattern in _MEMBERS.items() if pattern.search(code)}
    if not REFLECTIVE.isdisjoint(names):
        wanted = _CALLERS
    return tuple(script for script, callers in _SCRIPTS.items() if not callers.isdisjoint(wanted))


def source(script: str) -> str:
    """An expression whose value is a function."""
    return (files(__package__) / "runtime" / f"{script}.js").read_text(encoding="utf-8").rstrip(";\n")


@cache
def bytecode(script: str) -> bytes:
    return engine.compile_own(source(script))


@cache
def core_bytecode() -> bytes:
    return engine.compile_own(f"({source('core')})({source('outcomes')}, {source('paths')})")


def settings(script: str) -> str:
    """What a script needs to know for one run, as JSON."""
    if script == "console":
        return json.dumps({"logMessages": limits.LOG_MESSAGES, "logLimitNotice": limits.LOG_LIMIT_NOTICE})
    if script == "crypto":
        return json.dumps({"seed": os.urandom(32).hex()})
    return "{}"

"""Concurrency and rate limits in a plan, and working out their keys."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypedDict

from edgewise.orchestrator.definitions import ir
from edgewise.orchestrator.definitions.durations import milliseconds
from edgewise.orchestrator.definitions.paths import Path, parse_path_with_fallback
from edgewise.orchestrator.definitions.templates import Hole, split
from edgewise.orchestrator.jsontext import as_text, dumps


class KeySource(TypedDict):
    group: list[str | None]
    """What the limit belongs to, so that the same key elsewhere is another limit."""
    template: str


class Declared(NamedTuple):
    setting: str
    limit: ir.ConcurrencyLimit


def declared_in(settings: ir.FlowControl | None) -> list[Declared]:
    """The rate comes last, since its slot is used up by starting."""
    pairs = [("concurrency", settings.concurrency), ("rateLimit", settings.rate_limit)] if settings else []
    return [Declared(setting, limit) for setting, limit in pairs if limit]


def parts_of(template: str) -> Iterator[str | Path]:
    """Raises ValueError for anything but text and paths."""
    for part in split(template, ()):
        if isinstance(part, Hole) and not (path := parse_path_with_fallback(part.source)):
            raise ValueError(f"{part.text} is not a path, and a limit's key can hold no JavaScript")
        yield path if isinstance(part, Hole) and path else str(part)


def source_of(declared: Declared, owner: Sequence[str | None]) -> KeySource:
    name = declared.limit.name
    return {"group": [declared.setting, *([name] if name else [None, *owner])], "template": declared.limit.key}


def resolve(source: KeySource, follow: Callable[[Path], Any]) -> str:
    text = "".join(part if isinstance(part, str) else as_text(follow(part)) for part in parts_of(source["template"]))
    return hashlib.sha256(dumps([source["group"], text]).encode()).hexdigest()[:32]


def records_of(
    declared: Sequence[Declared], owner: Sequence[str | None]
) -> tuple[list[dict[str, Any]], list[KeySource]]:
    """The limits as Lua reads them, and if any key has an expression, what all of the keys are made from."""
    sources = [source_of(each, owner) for each in declared]
    is_keyed = any("{{" in source["template"] for source in sources)
    records = [
        {"limit": each.limit.limit}
        | ({} if is_keyed else {"key": resolve(source, str)})
        | ({"period": milliseconds(each.limit.per)} if isinstance(each.limit, ir.RateLimit) else {})
        for each, source in zip(declared, sources, strict=True)
    ]
    return records, sources if is_keyed else []

"""The worker's secrets: what `env.NAME` reads, and what must not show in events, logs and errors."""

import base64
import json
import os
import re
from collections.abc import Callable
from functools import cache
from typing import TypeVar
from urllib.parse import quote, quote_plus

PREFIX = "EDGEWISE_SECRET_"
_MASK = "***"
_DISTINCTIVE = 8  # Shorter secrets are masked only as whole words, or they would riddle ordinary text.

T = TypeVar("T")
_caches: list[Callable[[], None]] = []


def until_forgotten(compute: Callable[[], T]) -> Callable[[], T]:
    """Caches what follows from the environment, until `forget_secrets`."""
    cached = cache(compute)
    _caches.append(cached.cache_clear)
    return cached


@until_forgotten
def secrets() -> dict[str, str]:
    return {name.removeprefix(PREFIX): value for name, value in os.environ.items() if name.startswith(PREFIX)}


def forget_secrets() -> None:
    """They are read from the environment again when they are next needed."""
    for clear in _caches:
        clear()


def mask(text: str) -> str:
    pattern = _pattern()
    return pattern.sub(_MASK, text) if pattern else text


@until_forgotten
def _pattern() -> re.Pattern[str] | None:
    forms = {form for value in secrets().values() if value.strip() for form in _spellings(value)}
    longest_first = sorted(forms, key=len, reverse=True)
    whole = [re.escape(form) if len(form) >= _DISTINCTIVE else _word(form) for form in longest_first]
    # Messages often shorten a long value to its start and "...".
    shortened = [rf"{re.escape(form[:_DISTINCTIVE])}.{{0,200}}?\.\.\." for form in forms if len(form) > _DISTINCTIVE]
    # Some keep its end too, so a tail after "..." goes as well.
    tails = [re.escape(form[-size:]) for form in longest_first for size in range(min(len(form) - 1, 40), 3, -1)]
    cut = rf"(?:{'|'.join(shortened)}|\.\.\.(?=[^\s.]))(?:{'|'.join(tails)})|{'|'.join(shortened)}"
    return re.compile("|".join([*whole, cut] if shortened else whole)) if forms else None


def _word(form: str) -> str:
    return rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"


def _spellings(value: str) -> set[str]:
    """The ways in which a secret is commonly written into URLs, JSON, headers and exceptions."""
    raw = os.fsencode(value)
    # Messages show a URL without its login and query, and its path or password may be the secret part.
    url = re.fullmatch(r"\w+://(?:[^/@:]*:?([^/@]*)@)?[^/?#]*([^?#]*)\??([^#]*).*", value.strip())
    parts = {
        each for part in (url.groups("") if url else ()) for each in (part, quote(part)) if len(each) > _DISTINCTIVE
    }
    escaped = {json.dumps(value, ensure_ascii=False)[1:-1], json.dumps(value)[1:-1], repr(value)[1:-1], repr(raw)[2:-1]}
    return {
        value,
        value.strip(),
        quote(raw, safe=""),
        quote(raw),
        quote_plus(raw),
        base64.b64encode(raw).decode(),
        *(each for each in _inside_base64(raw) if len(each) >= _DISTINCTIVE),
        *escaped,
        *parts,
    }


def _inside_base64(raw: bytes) -> list[str]:
    """What it becomes within longer base64, such as a Basic login, depends on where it starts."""
    return [base64.b64encode(raw[skip:][: (len(raw) - skip) // 3 * 3]).decode() for skip in range(3)]

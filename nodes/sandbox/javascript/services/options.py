"""The locale and options of a locale method. What is not understood is refused, since ignoring it gives wrong text."""

import json
from collections.abc import Collection
from typing import Any

_LOCALES = {"en": "en-US", "en-us": "en-US", "en-gb": "en-GB", "de": "de-DE", "de-de": "de-DE"}


class Unsupported(Exception):
    """The message reads on from "does not support"."""


def choose_locale(given: Any, supported: Collection[str]) -> str:
    locale = _LOCALES.get(str(given).lower(), "")
    if locale not in supported:
        raise Unsupported(f"the locale {json.dumps(given)} (it has {', '.join(supported)})")
    return locale


class Options:
    def __init__(self, given: dict[str, Any]) -> None:
        self._left = dict(given)

    def take(self, name: str, allowed: Collection[Any], default: Any = None) -> Any:
        if name not in self._left:
            return default
        value = self._left.pop(name)
        if isinstance(value, list | dict) or value not in allowed:
            raise Unsupported(f"{name}: {json.dumps(value)}")
        return value

    def refuse_the_rest(self) -> None:
        if self._left:
            raise Unsupported(f"the option {next(iter(self._left))}")

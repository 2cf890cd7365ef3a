"""Standing in for a value that only a run will know."""

import re
from enum import Enum
from typing import NoReturn

from edgewise.orchestrator.errors import InvalidInput
from edgewise.orchestrator.values.comparing import StandIn


class Reference(StandIn):
    """A path. As text it is its `{{ }}` expression, so it works in f-strings and in code."""

    def __init__(self, path: str) -> None:
        self.__path = path

    def __getattr__(self, key: str) -> "Reference":
        if key.startswith("_"):  # Libraries probe for such names.
            raise AttributeError(f"for a key that starts with _, write [{key!r}]")
        return self[key]

    def __getitem__(self, key: str | int | Enum) -> "Reference":
        step = key.value if isinstance(key, Enum) else key
        if isinstance(step, str):
            return Reference(self.__path + (f".{step}" if is_word(step) else f"[{quoted(step)}]"))
        if type(step) is not int or step < 0:
            raise InvalidInput(f"a path takes a text or an index from 0, not {key!r}; use code for the rest")
        return Reference(f"{self.__path}[{step}]")

    def __repr__(self) -> str:
        return f"{{{{{self.__path}}}}}"

    def __format__(self, spec: str) -> str:
        return self._has_no_value() if spec else repr(self)

    def _has_no_value(self, *_: object) -> NoReturn:
        """Python's own answer would quietly become part of the definition, or its error would not say why."""
        raise TypeError(
            f"{self} has no value until the run; put it in an f-string, "
            'as text or as the code of a step or a condition: f"{value} > 1"'
        )

    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __iter__ = __contains__ = _has_no_value
    __hash__ = __int__ = __float__ = __add__ = __radd__ = __sub__ = __rsub__ = _has_no_value
    __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _has_no_value


def is_word(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text))


def quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'

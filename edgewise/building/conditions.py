"""Conditions that are written with Python's operators, and become JavaScript that gives Python's answers."""

from typing import Any, NoReturn

from edgewise.orchestrator.values.comparing import StandIn

BRACKETS = "Write &, | and ~ for `and`, `or` and `not`, and put each comparison in brackets: (1 < x) & (x < 5)"


class Testable(StandIn):
    """What is true or false in a run. Its methods start with _, since a reference's other attributes are keys."""

    def _truth(self) -> str:
        """JavaScript that `!`, `&&` and `||` can take without brackets around it."""
        raise NotImplementedError

    def _as_condition(self) -> str:
        return self._truth()

    def __and__(self, other: "Testable | bool") -> "Condition":
        return _joined(self, "&&", other)

    def __rand__(self, other: bool) -> "Condition":
        return _joined(other, "&&", self)

    def __or__(self, other: "Testable | bool") -> "Condition":
        return _joined(self, "||", other)

    def __ror__(self, other: bool) -> "Condition":
        return _joined(other, "||", self)

    def __invert__(self) -> "Condition":
        return Condition(f"!{self._truth()}")

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self!r} has no value until the run, so Python cannot test it. {BRACKETS}")


class Condition(Testable):
    def __init__(self, code: str) -> None:
        self._code = code

    def _truth(self) -> str:
        return self._code

    def __repr__(self) -> str:
        """As a param, it is an expression that gives true or false."""
        return f"{{{{ {self._code} }}}}"

    def __format__(self, spec: str) -> NoReturn:
        raise TypeError("a condition cannot be part of text or code; give it as a whole, and join it with &, | and ~")

    def _cannot_be_compared(self, _: object) -> NoReturn:
        raise TypeError(f"a condition cannot be compared. {BRACKETS}")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _cannot_be_compared


def as_code(condition: Any) -> Any:
    """What a definition holds for a condition. Text is code already."""
    return condition._as_condition() if isinstance(condition, Testable) else condition


def _joined(left: object, operator: str, right: object) -> Condition:
    return Condition(f"({_truth_of(left)} {operator} {_truth_of(right)})")


def _truth_of(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if not isinstance(value, Testable):
        raise TypeError(f"& and | join conditions and references, not {value!r}. {BRACKETS}")
    return value._truth()

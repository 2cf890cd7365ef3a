"""What a node's params do with values, as far as it can be checked before a run."""

from collections.abc import Callable, Collection, Container, Sequence
from typing import Any, NamedTuple

from edgewise.orchestrator.definitions.paths import Path
from edgewise.orchestrator.errors import Place
from edgewise.orchestrator.planning.schemas.shapes import Shape

Operand = Path | Shape
"""A value that is read, or one that is written out."""


class Comparison(NamedTuple):
    """Or a sum, whose operator is `+`."""

    text: Callable[[], str]
    """Only a fault needs it."""
    operator: str
    left: Operand
    right: Operand
    in_python: bool = False


Inherited = Container[tuple[str, str]]
"""Kinds of value, each with a key that it has from the language, such as that of a method."""


class Survey(NamedTuple):
    """What a sandbox finds in code. It leaves out whatever the code itself may define or change."""

    chains: Sequence[Path] = ()
    comparisons: Sequence[Comparison] = ()
    free_names: Container[str] = ()
    """The names whose values must come from outside."""
    inherited: Inherited = ()


class PathUse(NamedTuple):
    path: Path
    place: Place
    is_bare: bool = False
    """It stands without braces, so nothing has yet checked that its root exists."""


class CaseUse(NamedTuple):
    """A case of a `switch`."""

    path: Path
    equals: Any
    place: Place


class CodeUse(NamedTuple):
    survey: Callable[[], Survey]
    """It takes time, so it is called only where something is known of what the code reads."""
    names: Collection[str]
    unbound: Collection[str]
    paths: Sequence[Path]
    own_names: Collection[str]
    """Those that the node itself gives to the code."""
    place: Place

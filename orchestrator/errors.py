"""The errors that Edgewise raises to its callers. Their messages are written to be shown as they are."""

from collections.abc import Iterable
from difflib import get_close_matches

from edgewise.orchestrator.models import Model

Place = tuple[str | int, ...]
"""Keys and indexes that lead to a value in a definition."""

_SHOWN_FAULTS = 50


class EdgewiseError(Exception):
    """The base of every error below."""


class ConfigurationError(EdgewiseError):
    """A setting, a nodes file or a server is not as Edgewise needs it."""


class WrongDatabase(ConfigurationError):
    """The database is not the one that belongs to this Redis."""


class Unavailable(EdgewiseError):
    """Redis or the database cannot be reached, or cannot take the request."""


class RedisFull(Unavailable):
    """Redis has reached its maxmemory, and takes no new work until runs have ended."""


class OlderFormat(ConfigurationError):
    """Redis holds the data of an earlier release, which has not been migrated yet."""


class InternalError(EdgewiseError):
    """A fault in Edgewise itself, or data that something else has changed."""


class Conflict(EdgewiseError):
    """The run's status does not allow that."""


class CleanupHasRun(Conflict):
    """Resuming the run needs a choice, since a `catch` or a `finally` may have undone work."""


class NotFound(EdgewiseError, LookupError):
    """There is no such workflow or run."""


class InvalidInput(EdgewiseError, ValueError):
    """An argument, such as a run's input, cannot be used."""


class Fault(Model):
    """One thing that is wrong with a definition."""

    code: str
    path: str
    message: str
    node_id: str | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


class InvalidWorkflow(EdgewiseError, ValueError):
    """A definition was rejected. `errors` holds all of its faults."""

    def __init__(self, errors: list[Fault]) -> None:
        super().__init__(errors)
        self.errors = errors

    def __str__(self) -> str:
        rest = len(self.errors) - _SHOWN_FAULTS
        return "\n".join([*map(str, self.errors[:_SHOWN_FAULTS]), *([f"and {rest:,} more"] if rest > 0 else [])])


def format_place(place: Place) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).removeprefix(".")


def near_match(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {choice.casefold(): choice for choice in choices}
    return next((by_folded[match] for match in get_close_matches(word[:100].casefold(), by_folded, 1, cutoff)), None)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A clause to end a message with; empty if nothing is close."""
    match = near_match(word, choices)
    return f"; did you mean {match!r}?" if match else ""

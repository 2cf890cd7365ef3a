"""The parts of a project that are the same for every workflow."""

import hashlib
from pathlib import Path

from edgewise.export.syntax import ascii_words

_LONGEST_SLUG = 50


def copied(folder: Path, destination: str) -> dict[str, str]:
    """The folder's TypeScript, by its paths in the project."""
    return {f"{destination}/{file.name}": file.read_text(encoding="utf-8") for file in sorted(folder.glob("*.ts"))}


def slug(name: str) -> str:
    """A workflow's name for places that take only lower case letters, digits and dashes. Different names differ."""
    plain = "-".join(ascii_words(name)).lower()
    if plain == name and len(plain) <= _LONGEST_SLUG:
        return plain
    digest = hashlib.sha256(name.encode()).hexdigest()[:8]
    return f"{plain[: _LONGEST_SLUG - 9].rstrip('-') or 'workflow'}-{digest}"

"""What code may change in the values that it is given. Their schemas say nothing of those parts."""

from dataclasses import dataclass, field, replace

from edgewise.orchestrator.definitions.paths import Path


@dataclass
class Changes:
    """Any value may have a second name, so it is not asked which value is changed."""

    keys: set[str] = field(default_factory=set)
    items: bool = False
    anything: bool = False

    def untouched(self, path: Path) -> Path:
        """The path, up to the first key that may have changed."""
        for position, (key, _) in enumerate(path.steps):
            if self.anything or key in self.keys or (self.items and key.isdecimal()):
                return replace(path, steps=path.steps[:position])
        return path

"""An arm's code, as its container places it."""

from typing import NamedTuple, Protocol

from edgewise.export.syntax import Lines, clauses
from edgewise.orchestrator.planning.layout import Region


class ArmCode(NamedTuple):
    lines: Lines
    result: str
    may_break: bool

    def until_break(self, flag: str) -> Lines:
        """A `break` ends these lines and sets the flag, since the container has an output all the same."""
        if not self.may_break:
            return self.lines
        return clauses(("try", self.lines), ("catch (thrown)", [f"{flag} = expectBreak(thrown);"]))

    def as_function_body(self, result: str | None = None) -> Lines:
        result = result or self.result
        if not self.may_break:
            return [*self.lines, f"return {result};"]
        on_break = ["expectBreak(thrown);", f"return new Break({result});"]
        return [*clauses(("try", self.lines), ("catch (thrown)", on_break)), f"return {result};"]


class ArmWriter(Protocol):
    def arm(self, region: Region, run: str, arm_input: str, certain_times: int = 0) -> ArmCode: ...

    def is_read_from_outside(self, region: Region) -> bool: ...

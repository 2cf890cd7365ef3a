"""The variables of the generated function: which there are, where they are declared, and which have a value."""

from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import wrap

from edgewise.export.lowering.names import Names
from edgewise.export.syntax import Lines
from edgewise.orchestrator.planning.layout import Layout, Region


class Variables:
    def __init__(self, layout: Layout) -> None:
        self.names = Names()
        self.outputs = {index: self.names.new(vertex.node.id) for vertex, index in layout.index.items()}
        """By the node's index. Undefined while the node has no output."""
        self.of_arms: dict[Region, dict[str, str]] = {}
        """The variables of loops, `catch` and `finally`, by the names that the definition gives them."""
        self.indexes: set[str] = set()
        self.reads_event = False
        self.loop_depth = 0
        self._loop_depths: dict[str, int] = {}
        self._to_declare: list[Lines] = []
        self._certain: dict[str, None] = {"trigger": None, "event": None}

    def constant(self, wish: str) -> str:
        """A name that its caller declares, with a value."""
        name = self.names.new(wish)
        self._loop_depths[name] = self.loop_depth
        self.assure(name)
        return name

    def declare(self, *names: str) -> None:
        self._to_declare[-1] += names
        self._loop_depths |= dict.fromkeys(names, self.loop_depth)

    @contextmanager
    def collecting(self) -> Iterator[Lines]:
        """Gives the variables that are declared meanwhile, for the caller to place."""
        self._to_declare.append([])
        yield self._to_declare[-1]
        self._to_declare.pop()

    def assure(self, name: str) -> None:
        self._certain[name] = None

    def is_certain(self, name: str) -> bool:
        return name in self._certain

    @contextmanager
    def maybe(self) -> Iterator[None]:
        """For code that may not run, or not to its end."""
        count = len(self._certain)
        yield
        while len(self._certain) > count:
            self._certain.popitem()

    def is_from_outside_loop(self, name: str) -> bool:
        return self._loop_depths.get(name, 0) < self.loop_depth


def declarations(names: Lines) -> Lines:
    rows = wrap(", ".join(names), 70, break_long_words=False)
    return [f"let {', '.join(f'{name}: Value' for name in row.rstrip(',').split(', '))};" for row in rows]


def resets(names: Lines) -> Lines:
    return [f"{row.rstrip(',').replace(',', ' =')} = undefined;" for row in wrap(", ".join(names), 70)]

"""The items that a loop has yet to go through. They are one value, with an item to a line, and are read as needed."""

from edgewise.nodes.attempts.call import Call
from edgewise.orchestrator.state.large_values import PIECE_BYTES
from edgewise.orchestrator.values.references import START, names_in, size_of


class Items:
    def __init__(self, call: Call, lines: bytes, offset: int = 0) -> None:
        """`lines` may be a reference, and the next item starts at `offset`."""
        self._values, self.lines, self.offset = call.large_values, lines, offset

    def take(self) -> bytes:
        if self.lines.startswith(START):
            item = self._stored_line(*names_in(self.lines))
        else:
            end = self.lines.find(b"\n", self.offset)
            item = self.lines[self.offset : end if end >= 0 else None]
        self.offset += len(item) + 1
        return item

    def _stored_line(self, name: str) -> bytes:
        parts, position = [], self.offset
        while position < size_of(name):
            number, start = divmod(position, PIECE_BYTES)
            piece = self._values.piece(name, number)
            if (end := piece.find(b"\n", start)) >= 0:
                parts.append(piece[start:end])
                break
            parts.append(piece[start:])
            position += len(piece) - start
        return b"".join(parts)

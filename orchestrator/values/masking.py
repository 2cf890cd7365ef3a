"""Masking secrets in text that nothing turns back: logs, errors and what nodes print.

Each spelling is searched for by itself, which is many times quicker than one pattern with all of them.
"""

import re
from collections.abc import Iterable, Iterator

from edgewise.orchestrator.values.secrets import secrets, until_forgotten
from edgewise.orchestrator.values.spellings import DISTINCTIVE, parts, spellings

MASK = "***"
_DOTS = "..."
_SHORTEST_END = 4
_SLACK = 8  # A cut may leave half of an escape before the dots.
Span = tuple[int, int]


def mask(text: str, start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` without secrets, also those that a cut goes through. Only the text near it is searched."""
    forms = _forms()
    if not forms.all:
        return text[start:end]
    end = len(text) if end is None else min(end, len(text))
    offset = max(start - forms.reach, 0)
    near = text[offset : end + forms.reach]
    done, end = start - offset, end - offset
    pieces: list[str] = []
    for first, last in sorted(forms.spans(near)):
        if last <= done or first >= end:
            continue
        if first >= done or not pieces:  # Secrets that overlap share a mask.
            pieces += [near[done:first], MASK]
        done = last
    return "".join([*pieces, near[done:end]])


def excerpt(text: str, limit: int) -> str:
    """Masked, valid as UTF-8, and without its middle if it is longer than the limit."""
    half = limit // 2
    if len(text) <= limit:
        text = start = end = _valid(mask(text))
        if len(text) <= limit:
            return text
    else:
        start, end = _valid(mask(text, 0, half)), _valid(mask(text, len(text) - half))
    return f"{start[:half]} [{len(text) - limit:,} characters left out] {end[-half:]}"


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


class Stream:
    """Masks text that comes in pieces. An end that may be the start of a secret waits for what follows."""

    def __init__(self) -> None:
        self._passed = ""  # The last of what has gone out, since a secret may have begun there.
        self._held = ""

    def add(self, piece: str) -> str:
        """What may go out now."""
        text = self._passed + self._held + piece
        return self._pass(text, _forms().undecided_from(text, len(self._passed)))

    def flush(self) -> str:
        """The first letters of a secret tell little, and ordinary text often ends in them."""
        if _forms().begun(self._passed + self._held) >= _SHORTEST_END:
            return ""
        return self.end()

    def end(self) -> str:
        """All that was held. If more comes after all, the rest of a secret is still masked."""
        text = self._passed + self._held
        is_telling = self._held and _forms().begun(text) >= DISTINCTIVE
        rest = self._pass(text, len(text))
        return MASK if is_telling else rest

    def _pass(self, text: str, end: int) -> str:
        start = len(self._passed)
        if end <= start:
            self._held = text[start:]
            return ""
        self._passed, self._held = text[max(end - _forms().reach, 0) : end], text[end:]
        return mask(text, start, end)


class _Forms:
    def __init__(self, forms: Iterable[str]) -> None:
        self.all = sorted(forms)
        self.reach = max(map(len, self.all), default=0) + _SLACK + len(_DOTS)
        """How far text can be from a character and still decide whether it is masked."""
        self._long = [form for form in self.all if len(form) >= DISTINCTIVE]
        # Shorter secrets are masked only as whole words, or they would riddle ordinary text.
        self._words = [_word(form) for form in self.all if len(form) < DISTINCTIVE]

    def spans(self, text: str) -> Iterator[Span]:
        for form in self._long:
            if form in text:
                yield from ((start, start + len(form)) for start in _places(form, text))
        for word in self._words:
            yield from (found.span() for found in word.finditer(text))
        if _DOTS in text:
            for form in self._long:
                yield from _starts_before_dots(form, text)
                yield from _ends_after_dots(form, text)

    def begun(self, text: str) -> int:
        """The length of the longest end of the text that is the start of a secret, or a short secret."""
        longest = 0
        for form in self.all:
            # A short secret is not known to be a whole word until the next character comes.
            most = len(form) - 1 if len(form) >= DISTINCTIVE else len(form)
            start = text.find(form[0], max(len(text) - most, 0))
            while start >= 0 and not form.startswith(text[start:]):
                start = text.find(form[0], start + 1)
            if start >= 0:
                longest = max(longest, len(text) - start)
        return longest

    def undecided_from(self, text: str, earliest: int) -> int:
        """Where the text may be cut, whatever follows it."""
        cut = len(text) - self.begun(text)
        if cut == len(text):
            return cut
        # A cut through a whole secret would give it two masks.
        offset = max(cut - self.reach, 0)
        for first, last in self.spans(text[offset:]):
            if first < cut - offset < last:
                return max(first + offset, earliest)
        return cut


@until_forgotten
def _forms() -> _Forms:
    forms: set[str] = set()
    for secret in filter(str.strip, secrets().values()):
        # The lines of a key are often logged one by one.
        pieces = [*parts(secret).values(), *map(str.strip, secret.splitlines())]
        for piece in [secret, *(each for each in pieces if len(each.strip()) >= DISTINCTIVE)]:
            for name, form in spellings(piece).items():
                if len(form) >= DISTINCTIVE or not name.startswith("base64-"):
                    forms.add(form)
    return _Forms(forms)


def _word(form: str) -> re.Pattern[str]:
    # With the literal first, the search skips ahead to it.
    literal = re.escape(form)
    return re.compile(rf"{literal}(?<![^\W_]{literal})(?![^\W_])")


def _places(form: str, text: str) -> Iterator[int]:
    start = text.find(form)
    while start >= 0:
        yield start
        start = text.find(form, start + len(form))


def _starts_before_dots(form: str, text: str) -> Iterator[Span]:
    """Messages often shorten a long value to its start and "..."."""
    for start in _places(form[:DISTINCTIVE], text):
        if text.startswith(form, start):
            continue
        end = start + DISTINCTIVE
        while text.startswith(form[end - start], end):
            end += 1
        dots = text.find(_DOTS, end - len(_DOTS), end + _SLACK)
        if dots >= 0:
            yield start, dots + len(_DOTS)


def _ends_after_dots(form: str, text: str) -> Iterator[Span]:
    """Some keep its end too."""
    for place in _places(form[-_SHORTEST_END:], text):
        end = place + _SHORTEST_END
        dots = text.rfind(_DOTS, max(end - len(form) - len(_DOTS), 0), place)
        if dots >= 0 and form.endswith(text[dots + len(_DOTS) : end]):
            yield dots, end

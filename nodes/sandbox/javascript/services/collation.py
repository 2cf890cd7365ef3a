"""The order of localeCompare: Unicode's default one, for ASCII and for Latin letters with the usual accents."""

import re
import string
import unicodedata
from typing import Any

from edgewise.nodes.sandbox.javascript.services.options import Options, Unsupported, choose_locale

_ORDER = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$" + string.digits + string.ascii_lowercase
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0327\u0328\u0304"
# Weights are characters above the space, which ends each level of a key.
_LOWEST = ord("!")


def sort_key(text: str, given_locale: Any, given_options: dict[str, Any]) -> str:
    """Keys compare as plain strings. Letters count first, then accents, then case."""
    choose_locale(given_locale, ("en-US", "en-GB", "de-DE"))
    options = Options(given_options)
    sensitivity = options.take("sensitivity", ("base", "accent", "case", "variant"), "variant")
    is_numeric = options.take("numeric", (True, False), False)
    options.refuse_the_rest()

    letters, accents, cases = [], [], []
    for piece in re.findall(r"(?s)[0-9]+|." if is_numeric else r"(?s).", unicodedata.normalize("NFD", text)):
        if piece in _ACCENTS:
            accents.append(_LOWEST + 1 + _ACCENTS.index(piece))
            continue
        letters += _weights(piece, is_numeric)
        accents.append(_LOWEST)
        cases.append(_LOWEST + piece.isupper())

    levels = [letters]
    if sensitivity in ("accent", "variant"):
        levels.append(accents)
    if sensitivity in ("case", "variant"):
        levels.append(cases)
    return " ".join("".join(map(chr, level)) for level in levels)


def _weights(piece: str, is_numeric: bool) -> list[int]:
    if not piece.isascii() or piece[0].lower() not in _ORDER:
        raise Unsupported(f"the character U+{ord(piece):04X}")
    if not (is_numeric and piece.isdigit()):
        return [_LOWEST + _ORDER.index(piece.lower())]
    # The longer number is the greater one.
    digits = piece.lstrip("0")
    return [_LOWEST + _ORDER.index("0"), *f"{len(digits):09}{digits}".encode()]

"""toLocaleString of numbers and BigInts."""

from decimal import MAX_PREC, ROUND_HALF_UP, Decimal, localcontext
from typing import Any

from edgewise.nodes.sandbox.javascript.services.options import Options, Unsupported, choose_locale

_COMMON_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "CAD": "CA$", "AUD": "A$", "CHF": "CHF"}
_SYMBOLS = {
    "en-US": _COMMON_SYMBOLS,
    "en-GB": _COMMON_SYMBOLS | {"USD": "US$", "JPY": "JP¥"},
    "de-DE": _COMMON_SYMBOLS | {"AUD": "AU$"},
}
_GERMAN_SEPARATORS = str.maketrans(",.", ".,")
_SPACE = "\N{NO-BREAK SPACE}"


def format_number(written: str, given_locale: Any, given_options: dict[str, Any]) -> str:
    locale = choose_locale(given_locale, _SYMBOLS)
    options = Options(given_options)
    style = options.take("style", ("decimal", "percent", "currency"), "decimal")
    currency = options.take("currency", _COMMON_SYMBOLS)
    is_grouped = options.take("useGrouping", (True, False), True)
    least, most = _fraction_digits(options, *_usual_digits(style, currency))
    options.refuse_the_rest()
    if style == "currency" and not currency:
        raise Unsupported("the currency style without a currency")

    number = Decimal(written)
    text = _digits(number.copy_abs(), 100 if style == "percent" else 1, least, most)
    if not is_grouped:
        text = text.replace(",", "")
    if locale == "de-DE":
        text = text.translate(_GERMAN_SEPARATORS)
    if style == "percent":
        text += f"{_SPACE}%" if locale == "de-DE" else "%"
    if style == "currency":
        text = _with_symbol(text, _SYMBOLS[locale][currency], locale)
    return f"-{text}" if number.is_signed() else text


def _usual_digits(style: str, currency: str | None) -> tuple[int, int]:
    if style == "decimal":
        return 0, 3
    if style == "percent" or currency == "JPY":
        return 0, 0
    return 2, 2


def _fraction_digits(options: Options, usual_least: int, usual_most: int) -> tuple[int, int]:
    least = options.take("minimumFractionDigits", range(21))
    most = options.take("maximumFractionDigits", range(21))
    if most is None:
        most = max(usual_most, least or 0)
    if least is None:
        least = min(usual_least, most)
    if least > most:
        raise Unsupported("a minimumFractionDigits above maximumFractionDigits")
    return int(least), int(most)


def _digits(number: Decimal, scale: int, least: int, most: int) -> str:
    if number.is_nan():
        return "NaN"
    if number.is_infinite():
        return "∞"
    with localcontext(prec=MAX_PREC, rounding=ROUND_HALF_UP):
        whole, _, fraction = f"{number * scale:,.{most}f}".partition(".")
    fraction = fraction.rstrip("0").ljust(least, "0")
    return f"{whole}.{fraction}" if fraction else whole


def _with_symbol(text: str, symbol: str, locale: str) -> str:
    if locale == "de-DE":
        return text + _SPACE + symbol
    if symbol.isalpha() and text[0].isdigit():
        return symbol + _SPACE + text
    return symbol + text

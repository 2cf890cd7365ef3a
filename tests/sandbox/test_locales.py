"""Locale methods and time zones. The expected texts are Node's."""

import time

import pytest

from edgewise.nodes.sandbox.interface import CodeError
from tests.sandbox.support import evaluate, run

DAY = "new Date('2026-09-02T20:05:09Z')"


@pytest.fixture
def in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (f"{DAY}.toLocaleString()", "9/2/2026, 8:05:09 PM"),
        (f"{DAY}.toLocaleString('en-GB', {{timeZone: 'Asia/Tokyo'}})", "03/09/2026, 05:05:09"),
        (f"{DAY}.toLocaleDateString('en-GB', {{dateStyle: 'medium'}})", "2 Sept 2026"),
        (f"{DAY}.toLocaleDateString('en', {{weekday: 'short', month: 'long', day: 'numeric'}})", "Wed, September 2"),
        (f"{DAY}.toLocaleString('en', {{dateStyle: 'long', timeStyle: 'short'}})", "September 2, 2026 at 8:05 PM"),
        (f"{DAY}.toLocaleTimeString(['en-US'], {{hour: '2-digit', minute: '2-digit'}})", "08:05 PM"),
        ("new Date(NaN).toLocaleString()", "Invalid Date"),
        ("(-1234.5).toLocaleString('en-US', {style: 'currency', currency: 'USD'})", "-$1,234.50"),
        ("(1234.5).toLocaleString('de-DE', {style: 'currency', currency: 'EUR'})", "1.234,50\xa0€"),
        ("(1.005).toLocaleString(undefined, {maximumFractionDigits: 2})", "1.01"),
        ("(0.125).toLocaleString('en', {style: 'percent'})", "13%"),
        ("12345678901234567891n.toLocaleString()", "12,345,678,901,234,567,891"),
        ("[1000.5, null, 'a', [2000]].toLocaleString('de')", "1.000,5,,a,2.000"),
        ("(1000)['toLoc' + 'aleString']('de')", "1.000"),
        ("Int16Array.of(1000).toLocaleString('de')", "1.000"),
        ("['Z', 'é', 'B', 'b', 'f', '_'].sort((a, b) => a.localeCompare(b)).join('')", "_bBéfZ"),
        ("'a10'.localeCompare('a9', 'en', {numeric: true})", 1),
        ("'É'.localeCompare('e', 'en', {sensitivity: 'base'})", 0),
        ("'é'.toLocaleUpperCase('fr')", "É"),
    ],
)
def test_a_locale_method_gives_the_right_answer(source, text):
    assert evaluate(source) == text


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"{DAY}.toLocaleDateString('fr-FR')", 'toLocaleDateString does not support the locale "fr-FR"'),
        (f"{DAY}.toLocaleString('en', {{timeZone: 'localtime'}})", "the time zone"),
        (f"{DAY}.toLocaleString('en', {{timeZoneName: 'short'}})", "the option timeZoneName"),
        (f"{DAY}.toLocaleString('en', {{year: 'numeric', day: 'numeric'}})", "the combination"),
        ("(1).toLocaleString('en', {notation: 'compact'})", "the option notation"),
        ("(1).toLocaleString('en', {style: 'currency', currency: 'KWD'})", 'currency: "KWD"'),
        ("'ä'.localeCompare('z', 'sv')", "the locale"),
        ("'я'.localeCompare('z')", "the character U.044F"),
        ("'i'.toLocaleUpperCase('tr')", "the locale"),
    ],
)
def test_a_locale_method_throws_rather_than_guess(source, message):
    with pytest.raises(CodeError, match=message):
        evaluate(source)


@pytest.mark.parametrize(
    "source",
    [
        "new Date(2026, 2, 8, 2, 30)",
        "new Date('2026-03-08T02:30')",
        "new Date(Date.parse('March 8, 2026 02:30'))",
        "new Date('Sun, 08 Mar 2026 04:30:00 +0200')",
        "new Date(new Date('2026-03-08').setHours(2, 30))",
        "new (class extends Date {})(2026, 2, 8, 2, 30)",
        "structuredClone(new Date(new Date(2026, 2, 8, 2, 30)))",
    ],
)
def test_javascript_is_in_utc_whatever_the_workers_zone(in_new_york, source):
    reading = f"const d = {source}; return [d, d.getHours(), d.getTimezoneOffset(), `${{d}}`, d.constructor === Date]"
    written = "Sun Mar 08 2026 02:30:00 GMT+0000 (Coordinated Universal Time)"
    assert run(reading) == ["2026-03-08T02:30:00.000Z", 2, 0, written, "extends" not in source]
    assert time.localtime(0).tm_hour == 19


def test_python_is_in_utc_too(in_new_york):
    assert run("from datetime import datetime\nreturn datetime.fromtimestamp(0).hour", language="python") == 0

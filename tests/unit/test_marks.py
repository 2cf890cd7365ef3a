"""Marks in place of secrets in stored values."""

import base64
import json
import random
from urllib.parse import quote

import pytest

from edgewise.orchestrator.values.marks import MARK, MissingSecret, conceal, reveal, shown
from tests.support import secrets as support

KEY = "n0t/a-real+key"
ACCOUNT = (
    '{"user": "bob", "db": {"url": "postgresql+psycopg://bob:p%40ssw0rd-1@db/x?key=query-token"}, "pin": 87654321}'
)
use = support.use


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def b64(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    ("secret", "value", "expected"),
    [
        (KEY, {"a": f"Bearer {KEY}!"}, {"a": "Bearer ***!"}),
        (KEY, {KEY: 1, quote(KEY): 2}, {"***": 1, "***(2)": 2}),
        (KEY, [b64(KEY), "Basic " + b64(f"me:{KEY}"), b64(f"{KEY}:")], ["***", "Basic bWU6***", "***"]),
        (KEY, ["\n" + KEY[1:], "\\" + KEY], ["\n" + KEY[1:], "\\***"]),
        (f" {KEY}\n", [KEY, f" {KEY}\n"], ["***", "***"]),
        ('quo"te\\é\n1', json.dumps(['quo"te\\é\n1']), '["***"]'),
        ("12345678", [12345678, -12345678.5, "12345678", 1234567], ["***", "***", "***", 1234567]),
        ("1,2,3,4,5", [1, 2, 3, 4, 5, "1,2,3,4,5"], [1, 2, 3, 4, 5, "***"]),
        ("1234567", ["1234567", b64("1234567")], ["1234567", b64("1234567")]),
        (ACCOUNT, [json.loads(ACCOUNT), "p@ssw0rd-1", "query-token", 87654321, "bob"], ["***"] * 4 + ["bob"]),
    ],
)
def test_a_secret_is_masked_and_comes_back(use, secret, value, expected):
    use(A=secret)
    stored = conceal(compact(value))
    assert reveal(stored) == compact(value)
    use()
    assert json.loads(shown(stored)) == expected


def test_what_holds_no_secret_is_not_copied(use):
    use(A=KEY)
    data = compact({"forged": "\x03A\x04\x04plain\x05 ***"})
    assert conceal(data) is reveal(data) is shown(data) is data


def test_references_marks_and_lines_are_left_alone(use):
    use(A="12345678", B="LONG_NAME", LONG_NAME=KEY)
    lines = b'[\x01"12345678\x02,12345678]\n' + compact(KEY)
    stored = conceal(lines)
    assert shown(stored) == b'[\x01"12345678\x02,"***"]\n"***"'
    assert conceal(stored) == stored
    assert reveal(stored) == lines


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_rotated_secret_comes_back_as_it_is_now(use, user):
    def value(secret):
        return compact([secret, quote(secret, safe=""), b64(f"{user}:{secret}")])

    use(A=KEY)
    stored = conceal(value(KEY))
    for rotated in ('new"', "a longer/one", "a longer/one!", "a longer/one!!"):
        use(A=rotated)
        assert reveal(stored) == value(rotated)


@pytest.mark.parametrize(
    ("secret", "value", "now", "message"),
    [
        (KEY, KEY, {}, "EDGEWISE_SECRET_A, which is not set"),
        (ACCOUNT, "query-token", {"A": "{}"}, "has no part /db/url/query.key"),
        ("12345678", 12345678, {"A": KEY}, "no longer a number"),
        (KEY, b64(f"{KEY}:and more"), {"A": KEY + "x"}, "no longer fits"),
    ],
)
def test_a_secret_that_cannot_come_back_is_an_error(use, secret, value, now, message):
    use(A=secret)
    stored = conceal(compact(value))
    use(**now)
    with pytest.raises(MissingSecret, match=message):
        reveal(stored)


def test_a_key_that_may_be_a_token_is_not_named(use):
    use(A='{"tok_4f9a8b7c": "administrator"}')
    stored = conceal(compact(["administrator", "tok_4f9a8b7c"]))
    assert shown(stored) == b'["***","***"]'
    assert b"4f9a" not in stored


@pytest.mark.parametrize("seed", range(20))
def test_any_value_comes_back_and_shows_no_secret(use, seed):
    rng = random.Random(seed)

    def noise(size):
        return "".join(rng.choices('nu01"\\\n\x01\x03é,:[]{ /', k=size))

    secrets = [f"n{noise(7)}x", f"0{noise(9)}y", f'"{noise(7)}\\', str(rng.randrange(10**8, 10**9)), '[1,"a",2,3]']
    use(**{f"S{number}": secret for number, secret in enumerate(secrets)})

    def text():
        secret = rng.choice(secrets)
        forms = [secret, secret[1:], quote(secret), json.dumps(secret), b64(noise(rng.randrange(4)) + secret), noise(3)]
        return "".join(rng.choices(forms, k=rng.randrange(4)))

    def value(depth):
        makers = [text, lambda: int(secrets[3] * rng.randint(1, 2)), lambda: [1, "a", 2, 3], lambda: None]
        if depth:
            makers = [*makers, lambda: [value(depth - 1) for _ in range(3)], lambda: {text(): value(depth - 1)}]
        return rng.choice(makers)()

    for _ in range(150):
        data = compact([value(3), value(3)])
        stored = conceal(data)
        assert reveal(stored) == data
        assert conceal(stored) == stored
        assert secrets[3].encode() not in stored
        assert MARK not in shown(stored)
        assert not [each for each in strings(json.loads(shown(stored))) for secret in secrets if secret in each]


def strings(value):
    if isinstance(value, dict):
        return [*value, *strings(list(value.values()))]
    if isinstance(value, list):
        return [each for member in value for each in strings(member)]
    return [value] if isinstance(value, str) else []

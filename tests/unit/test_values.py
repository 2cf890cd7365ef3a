"""Durations, addresses and URLs."""

import ssl
from ipaddress import ip_address

import pytest

from edgewise import ConfigurationError
from edgewise.nodes.web.addresses import AddressRefused, AddressRule, is_public
from edgewise.orchestrator.definitions.durations import milliseconds
from edgewise.orchestrator.state.connection import without_password
from edgewise.orchestrator.values import secrets
from edgewise.orchestrator.values.masking import mask
from edgewise.workers.celery_app import App


@pytest.mark.parametrize(
    ("duration", "expected"),
    [
        (250, 250),
        (0, 0),
        ("500", 500),
        ("500ms", 500),
        ("10 seconds", 10_000),
        ("1.1s", 1100),
        ("3 day", 259_200_000),
        ("1h30m", 5_400_000),
        (" 1 hour, 30 min ", 5_400_000),
        ("2 Weeks", 1_209_600_000),
    ],
)
def test_durations(duration, expected):
    assert milliseconds(duration) == expected


@pytest.mark.parametrize(
    "duration", ["", "soon", "-5s", -1, True, None, "5 parsecs", "1h30", "1,5s", "101 years", "1" * 9999 + "!"]
)
def test_what_is_no_duration(duration):
    with pytest.raises(ValueError, match="duration"):
        milliseconds(duration)


@pytest.mark.parametrize(
    "address",
    "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.2 169.254.0.1 172.16.0.1 192.168.0.1 224.0.0.1 :: ::1 fe80::1 fd00::1 "  # noqa: SIM905
    "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1".split(),
)
def test_addresses_that_are_not_public(address):
    assert not is_public(ip_address(address))


def test_the_rule_allows_public_addresses_and_listed_hosts_and_networks():
    rule = AddressRule("10.1.0.0/16, Intranet.example")
    assert rule.allowed_among("x", ["10.2.0.1", "10.1.0.1", "93.184.215.14"]) == ["10.1.0.1", "93.184.215.14"]
    assert rule.allowed_among("intranet.example.", ["10.2.0.1"]) == ["10.2.0.1"]
    with pytest.raises(AddressRefused, match=r"other.example \(10.2.0.1\)"):
        rule.allowed_among("other.example", ["10.2.0.1"])
    with pytest.raises(ConfigurationError, match="http://x"):
        AddressRule("http://x")


@pytest.mark.parametrize(
    "text",
    [
        "GET https://hooks.example/T0KENT0KENT0KEN answered 404",
        "input_value='https://hooks.exam...T0KENT0KEN?wait=true'",
        "it was ...0KENT0KEN?wait=true",
    ],
)
def test_parts_of_a_secret_are_masked(monkeypatch, text):
    monkeypatch.setenv("EDGEWISE_SECRET_HOOK", "https://hooks.example/T0KENT0KENT0KEN?wait=true")
    secrets.forget_secrets()
    masked = mask(text)
    secrets.forget_secrets()
    assert "0KEN" not in masked


def test_passwords_are_left_out_of_messages():
    assert without_password("redis://:p@ss@host:1/0") == "redis://:***@host:1/0"
    assert without_password("unix:///s?password=x&db=1") == "unix:///s?password=***&db=1"


def test_celery_uses_our_redis_and_checks_certificates_whatever_the_environment_says(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://theirs.invalid")
    connection = App("rediss://me:p%40ss@ours.invalid:7000?db=3").connection_for_write()
    assert (connection.hostname, connection.password, connection.virtual_host) == ("ours.invalid", "p@ss", "3")
    assert connection.ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED

"""The HTTP node, against loopback services."""

import base64
import json

import pytest

from tests.conftest import SECRET
from tests.support.deployment import free_port
from tests.support.graphs import flow, n
from tests.support.service import serving

TRICKY = 'a "b" & c/d\n\\'


@pytest.fixture
def call(fake_stepper, service):
    def call(path, value=None, settings=None, **params):
        url = service.url + path if path.startswith("/") else path
        return fake_stepper.run(flow(n("h", "http.request", settings, url=url, **params)), value)

    return call


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ({"t": "{{trigger.t}}", "n": "{{trigger.n}}"}, {"t": TRICKY, "n": 7}),
        ('{"t": "<{{trigger.t}}>", "n": "{{trigger.n}}"}', {"t": f"<{TRICKY}>", "n": 7}),
        (
            '{"t": {{trigger.t}}, "n": [{{trigger.n}}], "q": "\\"{{trigger["t"]}}"}',
            {"t": TRICKY, "n": [7], "q": f'"{TRICKY}'},
        ),
        ("{{trigger}}", {"t": TRICKY, "n": 7}),
    ],
)
def test_values_reach_a_json_body_intact(call, service, body, sent):
    assert call("/echo", {"t": TRICKY, "n": 7}, method="post", body=body).output["body"]["sent"] == sent
    assert service.requests[0]["headers"]["content-type"] == "application/json"


def test_other_text_is_a_template_and_fixed_json_is_sent_as_written(call, service):
    call("/echo", 7, method="PUT", body="n={{trigger}}")
    call("/echo", method="PUT", body='{ "a":  1.10 }')
    call("/echo", method="PUT", body={"a": "b c"}, headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert [each["body"] for each in service.requests] == ["n=7", '{ "a":  1.10 }', "a=b+c"]


def test_query_params_are_added_to_the_urls_own(call, service):
    call("/echo?a=1", TRICKY, queryParams={"b": "{{trigger}}", "c": [1, True], "d": None})
    assert service.requests[0]["target"] == "/echo?a=1&b=a%20%22b%22%20%26%20c%2Fd%0A%5C&c=1&c=true"


def test_headers_may_be_json_text(call):
    assert call("/echo", 'a"b', headers='{"X-Token": "T {{trigger}}"}').output["body"]["token"] == 'T a"b'


def test_an_expression_may_be_the_url_or_its_start(call, service):
    assert call("{{trigger}}", f"{service.url}/echo?q=1").output["body"]["query"] == {"q": "1"}
    assert call("{{trigger.0}}/x/{{trigger.1}}", [service.url, "a/b"]).output["body"]["path"] == "/x/a%2Fb"


@pytest.mark.parametrize(
    ("path", "value", "params"),
    [
        ("/users/{{trigger}}/profile", "..", {}),
        ("http://127.0.0.1{{trigger}}/", ":1@127.0.0.1", {}),
        ("/echo", "x\r\nX-Other: 1", {"headers": {"X-Token": "{{trigger}}"}}),
        ("{{trigger}}", "ftp://127.0.0.1/", {}),
    ],
)
def test_a_value_that_would_change_the_request_is_refused(call, service, path, value, params):
    snapshot = call(path, value, {"retries": 1}, **params)
    assert (snapshot.error.type, snapshot.nodes["h"].attempts, service.requests) == ("InvalidParams", 1, [])


@pytest.mark.parametrize(("status", "attempts"), [(400, 1), (404, 1), (408, 2), (429, 2), (500, 2)])
def test_which_statuses_are_retried(call, status, attempts):
    snapshot = call(f"/status/{status}?key={{{{env.TOKEN}}}}", settings={"retries": 1})
    assert (snapshot.error.type, snapshot.nodes["h"].attempts) == ("HttpError", attempts)
    assert SECRET not in snapshot.model_dump_json()


def test_network_errors_are_retried(call):
    snapshot = call(f"http://127.0.0.1:{free_port()}/", settings={"retries": 1})
    assert (snapshot.error.type, snapshot.nodes["h"].attempts) == ("NetworkError", 2)


def test_retry_after_is_honoured(call, fake_stepper):
    snapshot = call("/flaky/1/x?after=120", settings={"retries": 1})
    lines, _ = fake_stepper.engine.event_page(snapshot.id, 0)
    assert (snapshot.status, json.loads(lines[-1])["delayMs"]) == ("waiting", 120_000)


def test_the_address_rule_holds_after_dns_and_redirects(call, service, monkeypatch):
    with serving() as inner:
        monkeypatch.setenv("EDGEWISE_HTTP_ALLOW", "")
        assert "EDGEWISE_HTTP_ALLOW" in call(f"http://localhost:{inner.server_port}/").error.message
        monkeypatch.setenv("EDGEWISE_HTTP_ALLOW", "localhost")
        redirected = call(f"http://localhost:{service.server_port}/redirect?to={inner.url}/echo")
        assert (redirected.error.type, len(service.requests), inner.requests) == ("AddressRefused", 1, [])


def test_credentials_follow_a_redirect_only_to_the_same_origin(call):
    headers = {"X-Token": "t"}
    assert call("/redirect?to=/echo", headers=headers).output["body"]["token"] == "t"
    with serving() as other:
        echoed = call(f"/redirect?code=307&to={other.url}/echo", method="POST", body=[1], headers=headers).output[
            "body"
        ]
    assert (echoed["token"], echoed["sent"]) == (None, [1])


def test_runs_share_no_cookies(call, service):
    call("/cookie")
    call("/redirect?to=/echo")
    assert [each["headers"]["cookie"] for each in service.requests] == [None] * 3


def test_a_login_in_the_url_is_sent(call, service):
    call(f"http://me:pw@127.0.0.1:{service.server_port}/echo")
    assert service.requests[0]["headers"]["authorization"] == f"Basic {base64.b64encode(b'me:pw').decode()}"


def test_bodies_that_are_not_json(call):
    assert call("/bytes/e9?type=text/plain;charset=latin-1").output["body"] == "é"
    assert call("/bytes/7b?type=application/json").output["body"] == "{"
    binary = call("/bytes/ff00?type=image/png").output
    assert (binary["body"], binary["encoding"]) == ("/wA=", "base64")


def test_a_response_past_the_limit_is_refused_however_well_it_compresses(call):
    assert "more than 16,777,216 bytes" in call(f"/zeros/{2**24 + 1}").error.message


@pytest.mark.parametrize(
    ("method", "code", "arrives_as"),
    [
        ("PUT", 301, "PUT"),
        ("PUT", 302, "PUT"),
        ("PATCH", 302, "PATCH"),
        ("DELETE", 302, "DELETE"),
        ("POST", 301, "GET"),
        ("POST", 302, "GET"),
        ("PUT", 303, "GET"),
        ("POST", 308, "POST"),
    ],
)
def test_a_redirect_changes_the_method_as_fetch_does(call, service, method, code, arrives_as):
    call(f"/redirect?code={code}&to=/echo", method=method, body=[1])
    arrived = service.requests[1]
    body = ("", None) if arrives_as == "GET" else ("[1]", "application/json")
    assert (arrived["method"], arrived["body"], arrived["headers"]["content-type"]) == (arrives_as, *body)


@pytest.mark.parametrize(
    ("content_type", "data", "body"),
    [
        ("application/json", rb'["\ud83d", "\ud83d\ude00", "\\ud83d"]', ["\ufffd", "😀", r"\ud83d"]),
        ("application/json", b"[NaN]", "[NaN]"),
        ("application/json;charset=iso-8859-1", '["é"]'.encode(), ["é"]),
        ("application/json;charset=iso-8859-1", '["é"]'.encode("latin-1"), ["é"]),
        ("application/json;charset=utf-16le", "[1]".encode("utf-16le"), [1]),
        ("application/pdf;charset=iso-8859-1", b"%PDF\xe2", "JVBERuI="),
        ("application/pdf", b"%PDF", "JVBERg=="),
        ("application/octet-stream;charset=iso-8859-1", b"\xff", "/w=="),
        ("image/svg%2Bxml", b"<svg/>", "<svg/>"),
    ],
)
def test_a_body_is_read_by_its_type_before_its_charset(call, content_type, data, body):
    assert call(f"/bytes/{data.hex()}?type={content_type}").output["body"] == body


def test_cookies_come_as_a_list(call):
    assert call("/cookie").output["headers"]["set-cookie"] == ["session=1; Path=/", "list=a, b"]

import base64
import hmac

import pytest

from tests.server.conftest import HOOK_SECRET
from tests.support.graphs import chain, flow, n


def hook(api, name, *nodes, kind="script", **params):
    answer = api.post("/api/workflows", json=chain(n("t", "trigger.http", **params), *nodes, name=name, kind=kind))
    assert answer.status_code == 201, answer.text
    return answer.json()["triggers"][0]["trigger"]["path"]


@pytest.mark.parametrize(
    ("method", "request_options", "expected"),
    [
        ("POST", {"json": {"id": 10**30}}, {"id": 10**30}),
        ("POST", {"data": {"a": "é &", "b": ["1", "2"]}}, {"a": "é &", "b": ["1", "2"]}),
        ("POST", {"files": {"a": (None, "x")}}, {"a": "x"}),
        ("POST", {"content": b'{"a": 1}', "headers": {"content-type": "application/x-www-form-urlencoded"}}, {"a": 1}),
        ("POST", {"content": "a=é", "headers": {"content-type": "application/x-www-form-urlencoded"}}, {"a": "é"}),
        (
            "POST",
            {"content": "a=%E9", "headers": {"content-type": "application/x-www-form-urlencoded; charset=latin-1"}},
            {"a": "é"},
        ),
        ("PUT", {"content": "plain é", "headers": {"content-type": "text/plain"}}, "plain é"),
        ("GET", {"params": {"q": "a b"}}, {"q": "a b"}),
    ],
)
def test_a_script_answers_with_its_output(api, method, request_options, expected):
    answer = api.request(method, hook(api, "echo"), **request_options)
    assert (answer.status_code, answer.json()) == (200, expected)


@pytest.mark.parametrize(
    "request_options",
    [
        {"content": b"{", "headers": {"content-type": "application/json"}},
        {"content": b"\xff", "headers": {"content-type": "image/png"}},
        {"content": b"x", "headers": {"content-type": "multipart/form-data; boundary=b"}},
        {"files": {"a": ("a.txt", b"x")}},
        {"json": 1, "headers": {"idempotency-key": "k" * 2000}},
    ],
)
def test_malformed_input_is_refused_with_a_cause(api, request_options):
    answer = api.post(hook(api, "echo"), **request_options)
    assert (answer.status_code in (400, 415, 422), bool(answer.json()["detail"])) == (True, True)


def test_a_workflow_answers_with_its_run_and_only_the_trigger_that_fired_is_active(api, served):
    nodes = n("hand", "trigger.manual"), n("web", "trigger.http", path="/orders/new", method="POST")
    api.post("/api/workflows", json=flow(*nodes, name="orders"))
    first, again = (api.post("/orders/new/", json=1, headers={"idempotency-key": "k"}) for _ in range(2))
    assert (first.status_code, first.json()) == (202, again.json())
    assert [node.status for node in served.client.run(first.json()["id"]).wait(30).nodes.values()] == [
        "skipped",
        "succeeded",
    ]
    assert api.get("/orders/new").status_code == 405
    api.delete("/api/workflows/orders")
    assert api.post("/orders/new").status_code == 404


def test_a_webhook_needs_the_token_unless_it_is_declared_public(api, stranger):
    assert stranger.post(hook(api, "guarded"), json=1).status_code == 401
    assert stranger.post(hook(api, "guarded", auth={"type": "public"}), json=1).json() == 1


def test_a_failed_script_tells_only_the_token_holder_why(api, stranger):
    path = hook(api, "failing", n("f", "fail", message="internal detail"), auth={"type": "public"})
    assert [("internal detail" in each.text, each.status_code) for each in (api.post(path), stranger.post(path))] == [
        (True, 502),
        (False, 502),
    ]


def test_a_webhook_with_its_own_secret(api, stranger):
    path = hook(api, "shared", auth={"type": "secret", "secret": "HOOK"})
    tries = [
        {"x-webhook-secret": HOOK_SECRET},
        {"authorization": f"Bearer {HOOK_SECRET}"},
        {"x-webhook-secret": "no"},
        {},
    ]
    assert [stranger.post(path, headers=headers).status_code for headers in tries] == [200, 200, 401, 401]
    assert stranger.get("/api/workflows", headers=tries[1]).status_code == 401
    unset = hook(api, "shared", auth={"type": "secret", "secret": "UNSET"})
    assert stranger.post(unset, headers={"x-webhook-secret": ""}).status_code == 503


def test_a_signed_webhook(api, stranger):
    path, digest = (
        hook(api, "signed", auth={"type": "hmac", "secret": "HOOK"}),
        hmac.digest(HOOK_SECRET.encode(), b"[1]", "sha256"),
    )

    def status(body, signature):
        return stranger.post(path, content=body, headers={"x-hub-signature-256": signature}).status_code

    assert [status(b"[1]", f"sha256={digest.hex()}"), status(b"[1]", base64.b64encode(digest).decode())] == [200, 200]
    assert [status(b"[2]", digest.hex()), status(b"[1]", "")] == [401, 401]


def test_a_second_server_sees_a_new_webhook_at_once(api, served):
    with served.server() as other:
        assert other.post("/hooks/fresh").status_code == 404
        assert other.post(hook(api, "fresh"), json=5).json() == 5
    other.process.terminate()
    assert other.process.wait(30) == 0


def test_a_stranger_cannot_get_anothers_output_by_its_idempotency_key(api, stranger):
    path = hook(api, "open", auth={"type": "public"})
    assert [stranger.post(path, json=value, headers={"idempotency-key": "k"}).json() for value in (1, 2)] == [1, 2]


def test_an_input_that_does_not_fit_the_schema_is_refused(api):
    schema = {"type": "object", "required": ["sku"]}
    saved = api.post("/api/workflows", json=flow(n("t", "trigger.http"), name="typed", inputSchema=schema))
    answer = api.post(saved.json()["triggers"][0]["trigger"]["path"], json={})
    assert (answer.status_code, "input.sku is missing" in answer.json()["detail"]) == (422, True)
    types = {each["type"]: each for each in api.get("/api/node-types").json()}
    assert list(types["wait_for_event"]["output"]["properties"]) == ["payload"]

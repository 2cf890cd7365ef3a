"""Code in definitions: what it is given, and how its failures are reported."""

import json

import pytest

from edgewise import validate
from edgewise.nodes.expressions.pruning import keys_used, pruned
from edgewise.nodes.sandbox.javascript.code import JavaScriptCode
from tests.conftest import SECRET
from tests.support.graphs import chain, flow, n

USER = {**n("get-user", "set", value={"id": 2**70, "tags": ["x"], "content-type": "t"}), "name": "The user"}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("return get_user", USER["params"]["value"]),
        ("return [$node['The user'].tags, Object.keys($node)]", [["x"], ["The user"]]),
        ("return [{{get-user.nope}} ?? 0, '<{{get-user.content-type}}>', inputs.length]", [0, "<t>", 1]),
        ("return [env.TOKEN.length, env.NOT_A_SECRET ?? null, typeof process]", [len(SECRET), None, "undefined"]),
        ("return get_user.hasOwnProperty('id') && get_user.tags.length", 1),
        ("const b = 1; return b", 1),
    ],
)
def test_what_a_step_sees(fake_stepper, code, expected):
    snapshot = fake_stepper.run(chain(USER, n("b", "step", code=code)))
    assert (snapshot.error, snapshot.output) == (None, expected)


def test_code_receives_only_what_it_names(fake_stepper, monkeypatch):
    given = []
    monkeypatch.setattr(JavaScriptCode, "run", lambda _, variables, *__: given.append(variables))
    fake_stepper.run(
        chain(n("other", "merge"), USER, n("b", "step", code="return get_user.tags[0] + trigger.a.b")),
        {"a": {"b": 1, "c": 2}},
    )
    assert given == [{"get_user": {"tags": {"0": "x"}}, "trigger": {"a": {"b": 1}}}]


@pytest.mark.parametrize(
    "source",
    [
        "t.a.keys()",
        "t.a.m ()",
        "t.a.m?.()",
        "t.a.m<T>()",
        "f(t.a)",
        "t.a[k]",
        "t.a\n.b",
        "{{t.a.b-c}}",
        "t.a.b + t['a']",
        "t.a.m/**/()",
    ],
)
def test_pruning_keeps_all_of_an_object_that_may_be_read_in_any_way(source):
    assert pruned({"a": {"b": 1, "z": 2}, "y": 3}, keys_used("t", source)) == {"a": {"b": 1, "z": 2}}


def test_an_error_gives_its_type_and_the_users_line(fake_stepper):
    code = "interface A {\n  x: number\n}\nconsole.warn(env.TOKEN);\nreturn (trigger as any).x"
    run = fake_stepper.enqueue(flow(n("a", "step", code=code, retryLimit=1)))
    fake_stepper.run_all()
    failed = run.snapshot().nodes["a"]
    assert (failed.error.type, failed.attempts, failed.error.message.endswith("(line 5)")) == ("TypeError", 2, True)
    assert [(event.level, event.message) for event in run.events() if event.level] == [("warning", "***")] * 2


def test_config_replaces_the_retry_params(fake_stepper):
    assert fake_stepper.run(flow(n("a", "step", {"retries": 1}, code="throw 1", retryLimit=5))).nodes["a"].attempts == 2


@pytest.mark.parametrize(
    ("condition", "truth"),
    [
        ("{{trigger?.nope}}", False),
        ("trigger.a.b", False),
        ("trigger.a", True),
        ("{{trigger.a}} > 1", True),
        ("trigger.a-2", False),
    ],
)
def test_conditions_are_javascript_with_or_without_a_sandbox(fake_stepper, condition, truth):
    snapshot = fake_stepper.run(
        flow(n("c", "condition", condition=condition), n("y", "merge"), edges="c:true>y"), {"a": 2}
    )
    assert statuses_of(snapshot) == ["succeeded", "succeeded" if truth else "skipped"]


def statuses_of(snapshot):
    return [node.status for node in snapshot.nodes.values()]


def test_fetch_keeps_to_the_address_rule(fake_stepper, service, monkeypatch):
    monkeypatch.setenv("EDGEWISE_HTTP_ALLOW", "")
    snapshot = fake_stepper.run(flow(n("a", "step", code=f"await fetch('{service.url}')")))
    assert ("EDGEWISE_HTTP_ALLOW" in snapshot.error.message, service.requests) == (True, [])


def test_dollar_holes_are_encoded_in_an_exported_requests_url(fake_stepper, service):
    url = service.url + "/echo/${trigger.toUpperCase()}?q=${trigger}&price=${{trigger}}"
    echo = fake_stepper.run(flow(n("h", "http_request", url=url, body="", headers="", timeout="")), "a/b&c").output[
        "body"
    ]
    assert (echo["path"], echo["query"]) == ("/echo/A%2FB%26C", {"q": "a/b&c", "price": "$a/b&c"})


@pytest.fixture
def resend(service, monkeypatch):
    monkeypatch.setenv("EDGEWISE_RESEND_URL", service.url)
    return service


def test_an_ir_file_that_fetches_a_user_and_emails_them(fake_stepper, resend):
    definition = {
        "metadata": {"name": "welcome"},
        "entryNodeId": "fetch_user",
        "nodes": [
            {"id": "fetch_user", "type": "http_request", "data": {"url": resend.url + "/users/{{trigger.userId}}"}},
            {"id": "mail", "type": "resend_send_email", "data": {"to": "{{fetch_user.body}}", "subject": "Welcome"}},
        ],
        "edges": [{"id": "e", "source": "fetch_user", "target": "mail"}],
    }
    assert fake_stepper.run(definition, {"userId": 7}).output == {"id": "email-1"}
    sent = resend.requests[-1]
    assert (sent["method"], sent["target"], sent["headers"]["authorization"]) == (
        "POST",
        "/emails",
        "Bearer re_test_key",
    )
    assert json.loads(sent["body"]) == {
        "from": "Shop <shop@example.com>",
        "to": ["7@example.com"],
        "subject": "Welcome",
        "text": "Welcome",
    }


def test_an_email_keeps_its_idempotency_key_and_escapes_values_in_markup(fake_stepper, resend, monkeypatch):
    monkeypatch.setenv("EDGEWISE_RESEND_URL", f"{resend.url}/status/500?")
    mail = n("m", "resend_send_email", {"retries": 1}, to=["a@example.com"], subject="s", html="<p>{{trigger}}</p>")
    fake_stepper.run(flow(mail), "<b>")
    first, second = resend.requests
    assert first["headers"]["idempotency-key"] == second["headers"]["idempotency-key"] is not None
    assert json.loads(first["body"])["html"] == "<p>&lt;b&gt;</p>"


def test_a_resumed_email_gets_another_key_only_if_it_has_changed(fake_stepper, resend, monkeypatch):
    monkeypatch.setenv("EDGEWISE_RESEND_URL", f"{resend.url}/status/500?")
    run = fake_stepper.enqueue(flow(n("m", "resend_send_email", to="a@example.com", subject="s")))
    fake_stepper.run_all()
    run.resume()
    fake_stepper.run_all()
    monkeypatch.setattr(
        "edgewise.nodes.builtin.resend.env", lambda: {"RESEND_FROM": "b@a.example", "RESEND_API_KEY": "k"}
    )
    run.resume()
    fake_stepper.run_all()
    first, same, changed = (request["headers"]["idempotency-key"] for request in resend.requests)
    assert first == same != changed
    assert len(changed) <= 256


@pytest.mark.parametrize(
    "condition",
    [
        "trigger.s[0]",
        "{{trigger.n > 1}}",
        "trigger.id === 9007199254740993",
        "trigger.list.length === 2",
        "{{trigger.s}}",
    ],
)
def test_conditions_that_hold(fake_stepper, condition):
    workflow = flow(n("c", "condition", condition=condition), n("y", "merge"), edges="c:true>y")
    snapshot = fake_stepper.run(workflow, {"s": "abc", "n": 2, "id": 2**53 + 1, "list": [0, 0]})
    assert statuses_of(snapshot) == ["succeeded", "succeeded"]


def test_a_path_in_code_that_may_be_a_subtraction_is_refused():
    (fault,) = validate(flow(n("a", "step", code="return {{trigger.n-1}}")))
    assert "put spaces" in fault.message


def test_holes_in_keys_and_holes_with_regular_expressions(fake_stepper):
    value = {"{{trigger}}": """{{trigger.replace(/'/g, "")}} and {{trigger.replace(/'/g, "}}")}}"""}
    assert fake_stepper.run(flow(n("a", "set", value=value)), "a'b").output == {"a'b": "ab and a}}b"}


@pytest.mark.parametrize("login", ["", "u:", "us:", "use:"])
def test_a_secret_inside_base64_is_masked(fake_stepper, login):
    assert "***" in fake_stepper.run(flow(n("a", "step", code=f"throw btoa('{login}' + env.TOKEN)"))).error.message


def test_fields_that_an_editor_left_blank_have_their_defaults(fake_stepper):
    loop = n("l", "loop", loopType="", collection="[1]", concurrency="", maxIterations=None, itemVar="")
    workflow = flow(loop, n("a", "step", code="return item", language="", retryLimit=""), edges="l:body>a")
    assert fake_stepper.run(workflow).output == {"results": [1]}

import asyncio

import pytest

from edgewise.nodes.errors import InvalidOutput
from edgewise.nodes.sandbox.interface import CodeError, FetchRequest, FetchResponse
from tests.sandbox.support import FakeHost, answering, run


def test_fetch_sends_a_request_and_reads_the_response():
    host = answering(b'{"id": 12345678901234567891}', 404, [("X-A", "1"), ("x-a", "2")])
    source = """
        const r = await fetch(new URL('http://a.example'), {method: 'post', headers: {'X-T': 1}, body: 'é'})
        return [r.ok, r.status, r.statusText, r.url, r.headers.get('X-a'), await r.json()]"""
    assert run(source, host=host) == [
        False,
        404,
        "Not Found",
        "http://a.example/",
        "1, 2",
        {"id": 12345678901234567891},
    ]
    headers = [("content-type", "text/plain;charset=UTF-8"), ("x-t", "1")]
    assert host.requests == [FetchRequest("POST", "http://a.example/", headers, "é".encode())]


@pytest.mark.parametrize("data", [b"\xff\0a", "é\0".encode(), b""])
def test_bytes_cross_intact(data):
    host = answering(data)
    source = (
        "const r = await fetch('u'); await fetch('u', {method: 'PUT', body: await r.arrayBuffer()}); return r.text()"
    )
    assert run(source, host=host) == data.decode(errors="replace")
    assert [request.body for request in host.requests] == [None, data]


def test_search_params_are_sent_as_a_form():
    host = answering()
    run("await fetch('u', {method: 'POST', body: new URLSearchParams({a: 'b c'})})", host=host)
    assert host.requests[0].body == b"a=b+c"
    assert host.requests[0].headers == [("content-type", "application/x-www-form-urlencoded;charset=UTF-8")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("{body: 'x'}", "GET"),
        ("{method: 'POST', body: {}}", "JSON.stringify"),
        ("{headers: {a: 'b\\nc'}}", "line break"),
    ],
)
def test_a_malformed_request_is_not_sent(options, message):
    host = answering()
    with pytest.raises(CodeError, match=rf"{message}.*\(line 2\)"):
        run(f"\nawait fetch('u', {options})", host=host)
    assert host.requests == []


def test_a_response_is_no_result():
    with pytest.raises(InvalidOutput, match="Response"):
        run("return fetch('u')", host=answering())


def test_fetches_overlap():
    everyone = asyncio.Barrier(3)

    async def respond(request):
        await everyone.wait()
        return FetchResponse(200, [], request.url.encode(), request.url)

    source = "return Promise.all([...'abc'].map(async url => (await fetch(url)).text()))"
    assert run(source, host=FakeHost(respond)) == ["a", "b", "c"]


def test_a_hosts_error_can_be_caught_and_is_otherwise_raised_as_it_was():
    refusal = PermissionError("not public")

    async def respond(request):
        raise refusal

    assert run("try { await fetch('u') } catch (e) { return e.message }", host=FakeHost(respond)) == "not public"
    with pytest.raises(PermissionError) as caught:
        run("await fetch('u')", host=FakeHost(respond))
    assert caught.value is refusal


def hanging(canceled):
    async def respond(request):
        try:
            await asyncio.Event().wait()
        finally:
            canceled.append(request.url)

    return FakeHost(respond)


def test_leftover_fetches_are_canceled():
    canceled = []
    source = "return Promise.race([fetch('slow'), new Promise(done => setTimeout(done, 1, 'timer'))])"
    assert run(source, host=hanging(canceled)) == "timer"
    assert canceled == ["slow"]


def test_the_time_limit_cancels_a_fetch():
    canceled = []
    with pytest.raises(TimeoutError):
        run("await fetch('slow')", host=hanging(canceled), seconds=0.1)
    assert canceled == ["slow"]


def test_polling_does_not_starve_a_fetch():
    source = "let r; fetch('u').then(x => r = x); while (!r) await new Promise(done => setTimeout(done)); return r.ok"
    assert run(source, host=answering()) is True


def test_timers_fire_in_order_unless_cleared():
    source = """
        const seen = []
        setTimeout(() => seen.push('late'), 4)
        setTimeout(() => { seen.push('early'); Promise.resolve().then(() => seen.push('job')) }, 1)
        setTimeout(() => seen.push('next'), 1)
        clearTimeout(setTimeout(() => seen.push('cleared')))
        setTimeout(() => seen.push('after the end'), 1e7)
        await new Promise(done => setTimeout(done, 5))
        return seen"""
    assert run(source) == ["early", "job", "next", "late"]


def test_an_error_in_a_timer_fails_the_code():
    with pytest.raises(CodeError, match=r"late \(line 1\)"):
        run("await new Promise(() => setTimeout(() => { throw new Error('late') }))")


def test_an_exception_from_a_signal_handler_is_not_the_codes_to_catch():
    class Interrupted(FakeHost):
        def wait(self, awaitable):
            awaitable.close()
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run("try { await fetch('u') } catch {}", host=Interrupted())

import base64
import json

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.deployment import SIGNED_IN, TOKEN
from tests.support.graphs import chain, flow, n

WAIT = n("w", "wait_for_event", eventType="go")


def open_socket(api, **options):
    return connect(api.ws_url, **{"additional_headers": SIGNED_IN, "proxy": None, **options})


def ask(socket, kind, run_id, **more):
    socket.send(json.dumps({"type": kind, "room": f"execution:{run_id}", **more}))


def receive_until(socket, kind):
    messages = [json.loads(socket.recv(30))]
    while messages[-1]["type"] != kind:
        messages.append(json.loads(socket.recv(30)))
    return messages


def chatty(count, size=1):
    return n("talk", "probe.python", code=f"[ctx.log('x' * {size}) for _ in range({count})] and 1")


def test_joining_in_the_middle_leaves_no_gap(api, served):
    run = served.client.enqueue(flow(chatty(3000)))
    next(run.events(after=50))
    with open_socket(api) as socket:
        ask(socket, "join", run.id, after=10)
        joined, *events = receive_until(socket, "execution.finished")
    assert joined == {"type": "joined", "room": f"execution:{run.id}"}
    assert [event["seq"] for event in events] == list(range(11, 3005))


def test_leaving_a_room_stops_its_events(api, served):
    left, kept = (served.client.enqueue(flow(WAIT)) for _ in range(2))
    with open_socket(api) as socket:
        for run in (left, kept):
            ask(socket, "join", run.id)
            receive_until(socket, "node.waiting")
        ask(socket, "leave", left.id)
        receive_until(socket, "left")
        for run in (left, kept):
            run.send_event("go")
            run.wait(30)
        assert {event["executionId"] for event in receive_until(socket, "execution.finished")} == {kept.id}


def test_a_reader_that_does_not_read_holds_up_nobody_and_misses_nothing(api, served):
    run = served.client.enqueue(chain(WAIT, chatty(2000, 16_000)))
    with open_socket(api, max_queue=1, compression=None) as slow, open_socket(api) as quick:
        for socket in (slow, quick):
            ask(socket, "join", run.id)
        run.send_event("go")
        seen = receive_until(quick, "execution.finished")
        assert receive_until(slow, "execution.finished") == seen


def test_mistakes_get_an_error_and_the_socket_stays_open(api):
    with open_socket(api) as socket:
        for text in [
            "nonsense",
            b"\xff",
            "[]",
            '{"type": "join", "room": "other"}',
            '{"type": "join", "room": "execution:x"}',
        ]:
            socket.send(text)
            reply = json.loads(socket.recv(30))
            assert (reply["type"], bool(reply["detail"])) == ("error", True)


def test_it_needs_the_token_in_a_header_or_as_a_subprotocol(api):
    for options in [{}, {"subprotocols": ["edgewise", "token.wrong"]}]:
        with pytest.raises(InvalidStatus, match="403"):
            open_socket(api, additional_headers=None, **options)
    encoded = base64.urlsafe_b64encode(TOKEN.encode()).decode().rstrip("=")
    with open_socket(api, additional_headers=None, subprotocols=["edgewise", f"token.{encoded}"]) as socket:
        assert socket.subprotocol == "edgewise"

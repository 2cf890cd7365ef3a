"""What the server offers to Studio, without a browser."""

import httpx2
import pytest

from edgewise.server import studio
from tests.support.graphs import chain, flow, n
from tests.support.waiting import until


def test_the_page_needs_no_token_and_loads_nothing_from_elsewhere(api):
    page = httpx2.get(api.base_url, trust_env=False)
    assert (page.status_code, page.headers["content-type"]) == (200, "text/html; charset=utf-8")
    assert page.headers["content-security-policy"].startswith("default-src 'self';")


@pytest.mark.parametrize("path", ["/studio/none.js", "/studio/%2e%2e/gate.py", "/studio/", "/studio/%00"])
def test_only_the_bundle_is_served(api, path):
    assert api.get(path).status_code == 404


def test_without_the_bundle_the_page_says_what_is_needed(monkeypatch, tmp_path):
    monkeypatch.setattr(studio, "BUNDLE", tmp_path)
    assert b"Install Node" in studio.page().body


def test_convert_takes_a_faulty_graph_but_no_faulty_shape(api):
    converted = api.post("/api/convert", json=flow(n("a", "no.such.type", size=10**30)))
    assert [(node["id"], node["data"]) for node in converted.json()["nodes"]] == [("a", {"size": 10**30})]
    refused = api.post("/api/convert", json={"nodes": [{"id": "a", "type": "set", "params": 3}]})
    assert (refused.status_code, refused.json()["errors"][0]["nodeId"]) == (422, "a")


def details_of(api, definition):
    name = api.post("/api/workflows", json=definition).json()["name"]
    run_id = api.post(f"/api/workflows/{name}/executions", json={}).json()["id"]
    until(lambda: api.get(f"/api/executions/{run_id}").json()["status"] == "succeeded")
    return api.get(f"/api/executions/{run_id}?details=true").json()["nodes"]


def test_details_name_the_handle_that_a_node_chose(api):
    assert details_of(api, chain(n("c", "condition", condition="1 > 2"), name="chooses"))["c"]["handles"] == ["false"]


@pytest.mark.parametrize("last", ["z", None, "z" * 20_000], ids=range(3))
def test_details_give_a_loops_progress_and_last_item(api, last):
    nodes = n("each", "loop", collection=["x", "y", last]), n("a", "set", value=1)
    each = details_of(api, flow(*nodes, edges="each:body>a", name="loops"))["each"]
    assert (each["progress"], each["item"]) == ({"done": 3, "total": 3}, last)

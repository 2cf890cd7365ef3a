"""The fetch of the targets that run on Node, behind a loopback proxy."""

import json
import os
import subprocess

import pytest

from edgewise.export import export
from edgewise.export.writing import write
from tests.export.providers import node_modules
from tests.support.graphs import chain, n
from tests.support.proxy import proxying

pytestmark = pytest.mark.timeout(600)  # It may have to install Inngest's packages.
SCRIPT = """
import { AddressRule } from "./src/node/addresses.ts";
import { checkedFetch } from "./src/node/fetch.ts";
const endings = [];
for (const [allowed, exceptions, url] of JSON.parse(process.argv[2])) {
  process.env.NO_PROXY = exceptions;
  const sent = checkedFetch(new AddressRule(allowed))(url);
  endings.push(await sent.then((response) => response.status, (error) => error.message));
}
console.log(JSON.stringify(endings));
"""


def test_a_proxy_is_used_under_the_address_rule(node, service, tmp_path):
    (tmp_path / "node_modules").symlink_to(node_modules("inngest"))
    write(export(chain(n("a", "merge")), "inngest").files, tmp_path)
    (tmp_path / "try.mts").write_text(SCRIPT)
    port = service.server_port
    requests = [
        ("127.0.0.1", "", f"http://localhost:{port}/"),
        ("localhost", "", f"http://localhost:{port}/redirect?to={service.url}/refused"),
        ("", "", f"http://localhost:{port}/refused"),
        ("127.0.0.1", "shop.test, 127.0.0.0/8", service.url),
    ]
    with proxying() as proxy:
        command = ["node", "--import", "tsx", "try.mts", json.dumps(requests)]
        printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"http_proxy": proxy.url})
    pinned, redirected, refused, direct = json.loads(printed)
    assert (pinned, direct) == (200, 200)
    assert "not a public address" in redirected
    assert "not a public address" in refused
    assert proxy.asked == [f"CONNECT 127.0.0.1:{port}", f"CONNECT localhost:{port}"]

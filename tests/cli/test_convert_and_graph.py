import json
import re

import pytest

from tests.conformance.test_cases import CASES
from tests.support import probes
from tests.support.graphs import chain, flow, n


def test_converting_again_gives_the_same(cli, write):
    for case in (case for case in CASES if "invalid" not in case["expect"]):
        first = cli("convert", write(case["definition"]))
        assert first.exit_code == 0, first.stderr
        assert cli("convert", write(first.stdout, "again.json")).stdout == first.stdout


def test_convert_keeps_every_digit(cli, write):
    ir = json.loads(cli("convert", write(flow(n("a", "set", {"retries": 2}, value=[10**30 + 1, None])))).stdout)
    assert (ir["metadata"]["name"], ir["entryNodeId"]) == ("my flöw", "a")
    assert ir["nodes"][0]["data"] == {"value": [10**30 + 1, None]}
    assert ir["nodes"][0]["config"] == {"retries": {"limit": 2}}


@pytest.mark.parametrize("command", ["convert", "graph"])
def test_an_invalid_definition_exits_2_with_its_faults(cli, write, command):
    result = cli(command, write(flow(n("a", "set"), n("b", "crm.lookup"), edges="a>b b>a")))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "params.value is missing" in result.stderr
    assert "cycle" in result.stderr


@pytest.mark.parametrize("command", ["convert", "graph"])
def test_unknown_types_are_faults_only_with_nodes_files(cli, write, command):
    file = write(flow(n("a", "crm.lookup", user=1), n("b", "merge"), edges="a:found>b"))
    result = cli(command, file)
    assert (result.exit_code, "found" in result.stdout, "'crm.lookup'" in result.stderr) == (0, True, True)
    assert "1.0.0" not in result.stdout.partition('"b"')[0]  # Its version is not known.
    assert cli(command, file, "--nodes", probes.__file__).exit_code == 2


def test_arms_are_subgraphs_and_handles_are_labels(cli, write):
    nodes = [n("each", "loop", collection="[]"), n("both", "parallel"), n("x", "merge") | {"name": "Left"}]
    file = write(flow(*nodes, n("end", "merge"), edges="each:body>both both>x each:then>end"))
    assert cli("graph", file).stdout.splitlines() == [
        "flowchart TD",
        '  n1[["each<br>loop"]]',
        '  subgraph n1_1["body"]',
        '    n2[["both<br>parallel"]]',
        '    subgraph n2_1["arm 1"]',
        '      n3["Left<br>x<br>merge"]',
        "    end",
        "  end",
        '  n4["end<br>merge"]',
        '  n1 -->|"body"| n2',
        '  n1 -->|"then"| n4',
        "  n2 --> n3",
    ]


def test_a_compensation_is_a_subgraph(cli, write):
    file = write(flow(n("charge", "merge"), n("refund", "merge"), edges="charge:compensate>refund"))
    assert cli("graph", file).stdout.splitlines()[1:] == [
        '  n1["charge<br>merge"]',
        '  subgraph n1_1["compensate"]',
        '    n2["refund<br>merge"]',
        "  end",
        '  n1 -->|"compensate"| n2',
    ]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ('a"]; b', "a#34;#93;#59;#32;b"),
        ("%%#35;", "#37;#37;#35;35#59;"),
        ("`<b>_é_`", "#96;#60;b#62;#95;é#95;#96;"),
        ("a\nend\x1b", "a<br>end#92;u001b"),
        ("direction LR", "direction#32;LR"),
    ],
)
def test_names_and_handles_stay_text(cli, write, name, written):
    definition = chain(n("a", "crm.lookup") | {"name": name}, n("b", "merge"))
    definition["edges"][0]["sourceHandle"] = name
    labels = re.findall(r'"(.*)"', cli("graph", write(definition)).stdout)
    assert labels == [f"{written}<br>a<br>crm.lookup", "b<br>merge", written]

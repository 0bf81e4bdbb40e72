"""`status --all` and `trace ADDRESS`.

    client -- a == b == c -- server
"""

import json
import re

import pytest
from harness.waiting import eventually


def topology(net):
    net.add_line()
    net.file["classes"] = {"web": {"priority": 2}}
    net.file["rules"] = [{"match": {"port": 443}, "class": "web"}, {"match": {"port": 23}, "mode": "reject"},
                         {"match": {"from": "10.1.0.9"}, "mode": "tunnel"}]


def line_of_rule(node, number):
    lines = (node.files / "network.yaml").read_text().splitlines()
    return [place for place, line in enumerate(lines, start=1) if line.startswith("- match")][number]


def trace(node, *arguments):
    """Returns the text and the conversation."""
    text, document = (node.attempt("shortpipe", "trace", *arguments, *flags) for flags in ([], ["--json"]))
    conversation = json.loads(document.stdout)["conversation"]
    assert text.returncode == document.returncode == (1 if conversation["stops_at"] else 0)
    return text.stdout, conversation


def test_status_lists_every_node_with_its_release_file_and_segments(own_net):
    own_net.start()
    a, b, c = own_net.nodes
    release = a.cli("--version").split()[1]
    own_net.file["chains"] = [["a", "b", "c"]]
    own_net.reload(b)
    eventually(lambda: re.search(rf"^b +{release} +\w+ \(differs\) +→ [ac] +up ", a.cli("status", "--all"), re.M),
               "b's new file to show")
    nodes = json.loads(a.cli("status", "--all", "--json"))["network"]
    assert [(node["name"], node["file"]) for node in nodes] == [(it.name, it.status()["file"]) for it in (a, b, c)]
    assert [sorted(segment["to"] for segment in node["segments"]) for node in nodes] == [["b"], ["a", "c"], ["b"]]
    c.stop()
    eventually(lambda: re.search(r"→ c +down.*^c .* unreachable", a.cli("status", "--all"), re.M | re.S), "c to go")


@pytest.mark.parametrize("arguments, rule, expected", [
    (["10.3.0.7:443"], 0, "mode split, class web"),
    (["[fd00:3::7]:443", "--protocol", "UDP"], 0, "mode tunnel, class web"),
    (["10.3.0.7", "--from", "10.1.0.9"], 2, "mode tunnel, class default"),
    (["10.253.0.3"], None, "Rules: none matches")])
def test_trace_names_the_node_the_rule_and_the_class(net, arguments, rule, expected):
    text, conversation = trace(net["a"], *arguments)
    assert expected in text and "b → c" in text and "It reaches c, whose file lets it out" in text
    assert conversation["served_by"] == "c"
    assert conversation["rule_lines"] == ([] if rule is None else [line_of_rule(net["a"], rule)])


@pytest.mark.parametrize("arguments, cause", [
    (["10.3.0.7:23"], "It stops at a: the rule on line"),
    (["10.7.0.1"], "It stops at a: no node of its file serves 10.7.0.1"),
    (["10.3.0.7", "--from", "10.8.0.1"], "10.8.0.1 is behind a"),
    (["10.1.0.2"], "does not cross the network")])
def test_trace_says_what_stays_here(net, arguments, cause):
    assert cause in trace(net["a"], *arguments)[0]


@pytest.mark.parametrize("arguments", [["c", "--from", "10.1.0.2"], ["10.3.0.7:x"], ["10.3.0.7", "--from", "fd00::2"]])
def test_trace_refuses_bad_input(net, arguments):
    assert net["a"].attempt("shortpipe", "trace", *arguments).returncode == 2


@pytest.mark.parametrize("node, key, cause", [
    ("c", "subnets", "its file does not say that it serves 10.3.0.7"),
    ("a", "subnets", "is behind a"),
    (None, "rules", "the rule on line")])
def test_trace_finds_the_far_edges_stale_file(own_net, node, key, cause):
    own_net.start()
    a, _, c = own_net.nodes
    if node:
        del own_net.file["nodes"][node][key]
    else:
        own_net.file["rules"] = [{"match": {}, "mode": "reject"}]
    own_net.reload(c)
    eventually(lambda: "c has another version of the network file" in trace(a, "10.3.0.7")[0], "the file to differ")
    _, conversation = trace(a, "10.3.0.7")
    assert conversation["stops_at"] == "c" and cause in conversation["why"]


def test_trace_finds_a_transit_nodes_stale_file(own_net):
    own_net.start()
    a, b, _ = own_net.nodes
    del own_net.file["segments"][1]
    own_net.reload(b)
    eventually(lambda: "the network file of b does not have it" in trace(a, "10.3.0.7")[0], "the segment to be missed")
    assert trace(a, "10.3.0.7")[1]["stops_at"] == "b"


def test_probes_stay_out_of_the_flow_log(own_net):
    own_net.start()
    own_net["a"].cli("trace", "c")
    own_net.check_for_leaks()
    assert all("info: flow " not in node.log() for node in own_net.nodes)

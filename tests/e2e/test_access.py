"""Rules that only the far edge has, since the others' file is stale.

    client -- a == b == c -- server        a:6000 is forwarded to server:5000
"""

import re

import pytest
from harness.traffic import assert_carries, assert_datagrams_pass, assert_silent, assert_talks, connect
from harness.waiting import eventually

TUNNELLED = 179
DEFAULT_DENY = [
    {"match": {"from": "a", "to": "c", "port": 443}, "mode": "split"},
    {"match": {"from": "C"}, "mode": "split"},
    {"match": {}, "mode": "reject"},
]


def topology(net):
    a, _, c = net.add_line()
    net.add_forward("web", a, 6000, c, "10.3.0.2:5000")
    net.file["rules"] = [{"match": {"port": [TUNNELLED]}, "mode": "tunnel"}]
    net.start()
    net.file["rules"] = DEFAULT_DENY
    net.reload(c)


@pytest.mark.parametrize("port", [22, TUNNELLED])
def test_the_far_edge_refuses_a_connection_and_logs_the_rules_line(net, version, port):
    c, target = net["c"], net["server"].ip[version]
    before = c.counter("rejected_at_exit")
    with net["server"].listen(target, port) as listener:
        with pytest.raises(ConnectionRefusedError):
            net["client"].dial((target, port))
        assert_silent(listener)
    assert c.counter("rejected_at_exit") == before + 1
    pattern = rf"rejected tcp from \S+ \(at a\) to \[?{re.escape(target)}\]?:{port} by the rule on line (\d+) of"
    line = int(eventually(lambda: re.search(pattern, c.log()), "a line in the log")[1])
    assert (c.files / "network.yaml").read_text().splitlines()[line - 1] == "- match: {}"


def test_the_far_edge_refuses_pings_and_datagrams(net, version):
    assert net["client"].attempt("ping", "-c", 1, "-W", 5, net["server"].ip[version]).returncode == 1
    server = net["server"].udp(net["server"].ip[version])
    client = net["client"].udp(net["client"].ip[version])
    client.connect(server.getsockname())
    client.send(bytes(5000))
    with pytest.raises(ConnectionRefusedError):
        client.recv(1)
    assert_silent(server)


def test_what_is_allowed_passes_with_its_replies(net, version):
    assert_talks(*connect(net["client"], net["server"], version, 443))
    assert_datagrams_pass(net["client"], net["server"], version, 443, size=5000)
    assert_carries(net["server"], net["client"], version)
    assert_datagrams_pass(net["server"], net["client"], version, size=5000)
    net["server"].run("ping", "-c", 1, net["client"].ip[version])


def test_a_nodes_name_stands_for_its_own_ip_too(net):
    assert_talks(*connect(net["a"], net["c"], port=443))
    with pytest.raises(ConnectionRefusedError):
        connect(net["a"], net["c"], port=444)


def test_forwards_and_probes_are_not_subject_to_rules(net):
    assert_talks(*connect(net["client"], net["server"], port=5000, via=(net["a"].lan_ip[4], 6000)))
    assert "No reading" not in net["a"].cli("trace", "c")


def test_check_warns_and_still_succeeds(bare_net):
    a, _, _ = bare_net.add_line()
    bare_net.add_node("lonely")
    bare_net.file["rules"] = [{"match": {}, "mode": "split"}, {"match": {"port": 22}, "mode": "reject"}]
    a.configure(bare_net.file)
    result = a.attempt("shortpipe", "check", "network.yaml")
    assert result.returncode == 0 and result.stdout.startswith("network.yaml: ok")
    node, rule = result.stderr.splitlines()
    assert re.match(r"network.yaml:\d+:\d+: warning: node lonely has no segment", node)
    assert re.match(r"network.yaml:\d+:\d+: warning: this rule can never fire", rule)

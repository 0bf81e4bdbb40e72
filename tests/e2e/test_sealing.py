"""What a transit node can see, and what the edges say of it.

    client -- a == b == c -- server        a:6000 is forwarded to server:5000
"""

import json
import re
import signal
import socket

import pytest
from harness.load import Stream
from harness.traffic import MB, Transfer, assert_talks, connect, read_exactly
from harness.waiting import eventually
from harness.web import LOOPBACK, Browser, metrics

TUNNELLED = 179


def topology(net):
    a, _, c = net.add_line()
    net.add_forward("payroll", a, 6000, c, "10.3.0.2:5000")
    net.file["rules"] = [{"match": {"port": TUNNELLED}, "mode": "tunnel"}]
    net.file["nodes"]["a"]["http"] = LOOPBACK


def memory_of(node):
    """All that the daemon can write to, freed or not."""
    with open(f"/proc/{node.daemon.pid}/maps") as maps, open(f"/proc/{node.daemon.pid}/mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw", maps.read(), re.MULTILINE):
            memory.seek(int(start, 16))
            yield memory.read(int(end, 16) - int(start, 16))


def holds(node, text):
    return any(text in region for region in memory_of(node))


def sealing_between(near, far):
    [node] = [node for node in near.status()["nodes"] if node["name"] == far.name]
    return node["sealing"]


@pytest.mark.transports("tcp", "quic")
@pytest.mark.parametrize("mode", [None, "required", "off"])
def test_a_text_is_in_the_far_edges_memory_and_not_in_the_transit_nodes(own_net, mode):
    net, (a, b, c) = own_net, own_net.nodes
    if mode:
        net.file["end_to_end"] = mode
    net.start()

    def check(text):
        assert (holds(c, text), holds(b, text)) == (True, mode == "off"), text

    for way, options in {"flow": {}, "tunnel": {"port": TUNNELLED},
                         "forward": {"port": 5000, "via": (a.lan_ip[4], 6000)}}.items():
        client, server = connect(net["client"], net["server"], **options)
        text = f"<the secret of the {way}>".encode()
        client.sendall(text * 1000)
        assert read_exactly(server, 1000 * len(text)) == text * 1000
        check(text)

    listener = net["server"].udp("10.3.0.2")
    text = b"<the secret of the datagram>"
    net["client"].udp("10.1.0.2").sendto(text * 40, listener.getsockname())
    assert listener.recv(2000) == text * 40
    check(text)
    assert mode == "off" or not holds(b, socket.inet_aton("10.1.0.2") + socket.inet_aton("10.3.0.2"))


def test_only_the_edges_know_which_host_is_busy(own_net):
    a, b, c = own_net.nodes
    own_net.start()
    client, server = connect(own_net["client"], own_net["server"])

    def busiest(node, other):
        return [host["address"] for host in node.segment_to(other)["busiest_hosts"]]

    with Stream(client, server), Stream(server, client):
        for edge in a, c:
            assert eventually(lambda: busiest(edge, b), "a busy host") == ["10.1.0.2"]
        [name] = eventually(lambda: busiest(b, c), "a busy host")
    assert name.startswith("sealed #")


@pytest.mark.sanitized
@pytest.mark.transports("tcp", "quic")
def test_streams_outlive_key_rotation_reloads_and_a_transit_restart(own_net):
    net, (a, b, c) = own_net, own_net.nodes
    net.file["end_to_end"] = "off"
    net.start()
    client, server = connect(net["client"], net["server"])
    transfers = Transfer(client, server, 150 * MB, seed=1), Transfer(server, client, 150 * MB, seed=2)

    def go_on():
        for transfer in transfers:
            transfer.read(10 * MB)

    net.file["end_to_end"] = "required"
    net.reload()
    go_on()
    for node in a, b, c:
        new_key = node.new_key("new.key")
        net.file["nodes"][node.name]["public_key"] = [node.public_key, new_key]
        net.reload()
        node.sh("mv new.key node.key")
        net.reload(node)
        go_on()
        net.file["nodes"][node.name]["public_key"] = new_key
        net.reload()
        go_on()
    b.stop(signal.SIGKILL)
    b.start()
    for transfer in transfers:
        transfer.assert_arrives_whole()
    assert [flow["sealed"] for flow in a.flows()] in ([], [True])
    assert [sealing_between(a, c), sealing_between(c, a)] == ["sealed", "sealed"]
    assert [edge.counter("frames_forged") for edge in (a, c)] == [0, 0]


def test_status_flows_trace_metrics_and_the_dashboard_say_what_is_sealed(own_net):
    net, (a, _, c) = own_net, own_net.nodes
    net.start()
    ends = connect(net["client"], net["server"])
    assert_talks(*ends)
    with Browser(a) as browser:
        browser.open(f"http://{LOOPBACK}/")
        assert "End to end: preferred; sealed with c\n" in a.cli("status")
        assert " yes " in a.cli("flows").splitlines()[1]
        assert "Sealed with c: its traffic is sealed from edge to edge" in a.cli("trace", "c")
        assert json.loads(a.cli("trace", "b", "--json"))["sealing"] == "one segment"
        browser.wait_for("#sealing tbody tr", "csealed")
        assert metrics(a)['shortpipe_node_sealed{from="a",to="c"}'] == 1

        net.file["end_to_end"] = "off"
        net.reload(c)
        eventually(lambda: sealing_between(a, c) == "off there", "a to hear of it")
        assert_talks(*ends)
        assert "Not sealed: c, as its file says `end_to_end: off`" in a.cli("status")
        assert [flow["sealed"] for flow in a.flows()] == [False]
        assert json.loads(a.cli("trace", "c", "--json"))["sealed"] is False
        browser.wait_for("#sealing tbody tr", "cnot sealed")
        assert metrics(a)['shortpipe_node_sealed{from="a",to="c"}'] == 0
        eventually(lambda: "traffic with c is not sealed" in a.log(), "a warning")
        assert browser.complaints() == []

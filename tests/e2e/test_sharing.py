"""Shaping and classes. The rates and delays are left to tests/unit and scripts/bench-sharing.

    client -- a == b == c -- server        links of 20 Mbit/s, shaped to 4 from c to b and to 8 elsewhere
"""

import json
import re
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import sharing
from harness.host import SHORTPIPE
from harness.sharing import HOSTS, Bulk, Flood, downloads, open_datagrams, open_flows
from harness.traffic import KB, MB, Transfer, assert_talks, connect
from harness.waiting import eventually

pytestmark = pytest.mark.transports

EF = 46 << 2
TUNNELLED, BACKUP = 179, 873


def topology(net):
    a, _, c = sharing.build(net, rate="8mbit")
    net.file["segments"][1]["sent_by"] = {"c": {"rate": "4mbit"}}
    net.file["classes"] = {"voice": {"priority": 0, "min": "1mbit"}, "backup": {"priority": 7, "max": "50%"},
                           "guest": {}}
    net.file["rules"] = [{"match": {"dscp": "ef"}, "class": "voice"},
                         {"match": {"port": BACKUP}, "class": "backup"},
                         {"match": {"from": HOSTS[2]}, "class": "guest"},
                         {"match": {"port": TUNNELLED}, "mode": "tunnel"}]
    net.add_forward("rsync", a, 6000, c, "10.3.0.2:5000", **{"class": "backup"})


def classes(net, sender, receiver):
    return {each["name"]: each for each in net[sender].segment_to(net[receiver])["classes"]}


def assert_counted_at_every_hop(net, name, size, exchange):
    def sent():
        return {(*hop, each): report["sent_bytes"] for hop in ("ab", "bc", "cb", "ba")
                for each, report in classes(net, *hop).items()}

    before = sent()
    exchange()
    grown = {key for key, count in sent().items() if count - before[key] >= size}
    assert grown == {(*hop, name) for hop in ("ab", "bc", "cb", "ba")}


def exchange_streams(client, server):
    for sender, receiver in (client, server), (server, client):
        Transfer(sender, receiver, 100 * KB).assert_arrives_whole()


@pytest.mark.parametrize("name, dial", [
    ("default", {}),
    ("backup", {"port": BACKUP}),
    ("backup", {"port": 5000, "via": ("10.1.0.1", 6000)}),
    ("guest", {"bind": (HOSTS[2], 0)}),
    ("voice", {"options": [(socket.IPPROTO_IP, socket.IP_TOS, EF)]}),
    ("voice", {"options": [(socket.IPPROTO_IP, socket.IP_TOS, EF)], "port": TUNNELLED}),
], ids=["unmatched", "port", "forward", "address", "dscp", "tunnelled"])
def test_a_connection_keeps_its_class_at_every_hop_both_ways(net, name, dial):
    ends = connect(net["client"], net["server"], **dial)
    assert_counted_at_every_hop(net, name, 100 * KB, lambda: exchange_streams(*ends))


def test_the_replies_to_datagrams_inherit_their_class(net):
    client, server = open_datagrams(net, port=BACKUP)

    def exchange():
        for sender, receiver in [(client, server), (server, client)] * 5:
            sender.send(bytes(1000))
            receiver.recv(1000)
    assert_counted_at_every_hop(net, "backup", 5000, exchange)


@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_dscp_reaches_the_server(net, version, protocol):
    ip, option = {4: ("ip", (socket.IPPROTO_IP, socket.IP_TOS, EF)),
                  6: ("ip6", (socket.IPPROTO_IPV6, socket.IPV6_TCLASS, EF))}[version]
    with net["server"].dropping(f"meta l4proto {protocol} {ip} dscp != ef"):
        if protocol == "tcp":
            assert_talks(*connect(net["client"], net["server"], version, options=[option]))
        else:
            client, server = (net[host].udp(net[host].ip[version]) for host in ("client", "server"))
            client.setsockopt(*option)
            client.sendto(b"hello", server.getsockname())
            assert server.recv(10) == b"hello"


@pytest.mark.parametrize("port", [0, TUNNELLED], ids=["split", "tunnel"])
def test_each_direction_keeps_below_its_own_rate_and_loses_nothing(net, port):
    """A busy machine can only make this slower."""
    client, server = connect(net["client"], net["server"], port=port)
    assert [net[near].segment_to(net[far])["rate_bps"] for near, far in ("bc", "cb")] == [8e6, 4e6]
    for sender, receiver, rate in (client, server, 8e6), (server, client, 4e6):
        start = time.monotonic()
        Transfer(sender, receiver, MB).assert_arrives_whole()
        assert time.monotonic() - start > 8 * MB / rate
    assert [node.counter("shed_bytes") + node.counter("resent_bytes") for node in net.nodes] == [0, 0, 0]


def test_a_download_is_put_down_to_the_host_that_asked_for_it(net):
    with Bulk(downloads(open_flows(net, host=HOSTS[1]))):
        eventually(lambda: [host["address"][:8] for host in net["b"].segment_to(net["a"])["busiest_hosts"]]
                   == ["sealed #"], "the transit node to see one host, by a label")
        # Each node counts over a second of its own.
        eventually(lambda: f"Busiest hosts, c → b: {HOSTS[1]} at " in net["c"].cli("status"), "the edge to name it")
        status = net["c"].cli("status")
    assert re.search(r"c → b +4 Mbit/s +default +4 .*\n +voice +0 +1 Mbit/s .*\n +backup +7 +- +2 Mbit/s", status)


@pytest.mark.parametrize("ecn", [0, 2], ids=["dropped", "marked"])
def test_a_flood_is_dropped_or_marked_and_others_get_through(net, ecn):
    flooder, sink = open_datagrams(net, HOSTS[1])
    flooder.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, ecn)
    sink.setsockopt(socket.IPPROTO_IP, socket.IP_RECVTOS, 1)
    counter = "marked_packets" if ecn else "dropped_packets"
    before = classes(net, "a", "b")["default"][counter]
    with Flood(flooder):
        if ecn:
            eventually(lambda: any(sink.recvmsg(1500, 100)[1][0][2] == struct.pack("B", 3) for _ in range(100)),
                       "a marked datagram")
        eventually(lambda: classes(net, "a", "b")["default"][counter] > before, counter)
        exchange_streams(*connect(net["client"], net["server"]))


@pytest.mark.alone
def test_speedtest_names_the_shaper(net):
    result = json.loads(net["a"].cli("speedtest", "c", "--json", "--duration=1s"))
    bottleneck = result["reverse"]["bottleneck"]
    assert (bottleneck["limit"], bottleneck["place"]) == ("shaper", ["c", "b"])


def test_a_reload_changes_rates_and_classes_under_a_flow(own_net):
    net = own_net
    net.start()
    transfer = Transfer(*connect(net["client"], net["server"], port=BACKUP), 3 * MB)
    transfer.read(200 * KB)
    net.file = {"nodes": net.file["nodes"], "segments": [{"between": list(ends)} for ends in ("ab", "bc")]}
    net.reload()
    transfer.assert_arrives_whole()
    assert net["a"].segment_to(net["b"])["rate_bps"] is None and list(classes(net, "a", "b")) == ["default"]


@pytest.mark.alone
def test_the_office_example_sorts_its_traffic():
    examples = Path(__file__).resolve().parents[2] / "examples"
    result = subprocess.run([SHORTPIPE, "lab", examples / "office.yaml", "--exec", f"{examples}/office.sh"],
                            env={"PATH": "/usr/sbin:/usr/bin", "DURATION": "2"}, capture_output=True, text=True,
                            timeout=120, check=True)
    rows = [re.split(" {2,}", line.strip()) for line in result.stdout.partition("Beside")[2].splitlines()]
    assert {row[0] for row in rows if len(row) == 9 and "Mbit/s" in row[4]} >= {"web", "backup"}
    assert [row[4] != "0 bit/s" for row in rows if row[0] == "calls"] == [True]

"""No flow and no byte is lost, whatever fails between the edges. The drills assert that; their times are
left to scripts/bench-faults.
"""

import signal
import time

import pytest
from harness import drills
from harness.load import Stream
from harness.traffic import MB, Transfer, assert_carries, assert_reset, assert_talks, connect
from harness.waiting import eventually


@pytest.mark.parametrize("directions", [[], [("z", "upper")], [("a", "upper")]],
                         ids=["both ways", "the data's way", "the acknowledgements' way"])
@pytest.mark.transports
def test_a_flow_leaves_a_black_hole(bare_net, directions):
    drills.black_hole(bare_net, *directions)


@pytest.mark.transports
@pytest.mark.parametrize("drill", [drills.killed_transit, drills.stopped_transit])
def test_a_flow_outlives_its_transit_node(bare_net, drill):
    drill(bare_net)


@pytest.mark.parametrize("drill", [drills.restarts_of_the_only_transit, drills.rolling_restart,
                                   drills.reloads, drills.stalled_readers])
def test_nothing_is_lost(bare_net, drill):
    drill(bare_net)


def test_with_no_path_for_too_long_both_ends_are_reset(bare_net):
    _, b, _ = bare_net.add_line()
    bare_net.start("--path-timeout=1s")
    ends = connect(bare_net["client"], bare_net["server"])
    b.stop(signal.SIGKILL)
    for end in ends:
        assert_reset(end)


def test_a_stopping_edge_lets_flows_finish_and_takes_no_new_ones(bare_net):
    net = bare_net
    a, b = net.add_pair()
    net.add_forward("db", a, 6000, b, "10.2.0.2:5000")
    net.start("--drain-timeout=10min")
    client, server = connect(net["client"], net["server"])
    a.daemon.terminate()
    eventually(lambda: a.status()["stopping"], "a to begin its stop")
    for source, target, via in (("client", "server", None), ("server", "client", None),
                                ("client", "server", ("10.1.0.1", 6000))):
        with pytest.raises(OSError) as refusal:
            connect(net[source], net[target], via=via)
        assert not isinstance(refusal.value, TimeoutError)
    Transfer(client, server, 5 * MB).assert_arrives_whole()
    Transfer(server, client, 5 * MB).assert_arrives_whole()
    assert a.daemon.wait(30) == 0
    a.daemon = None


@pytest.mark.parametrize("drain_timeout, signals", [("1s", 1), ("10min", 2)])
def test_a_stopping_edge_resets_what_is_left_in_the_end(bare_net, drain_timeout, signals):
    a, _ = bare_net.add_pair()
    bare_net.start(f"--drain-timeout={drain_timeout}")
    ends = connect(bare_net["client"], bare_net["server"])
    if signals == 2:
        a.daemon.terminate()
        eventually(lambda: a.status()["stopping"], "a to begin its stop")
    a.stop()
    for end in ends:
        assert_reset(end)


def test_a_node_whose_public_address_changes_keeps_its_flows(bare_net):
    """client -- a -- nat == b -- server"""
    net = bare_net
    a, b, nat = net.add_edge("a", "client"), net.add_edge("b", "server"), net.add_host("nat")
    del net.file["nodes"]["a"]["address"]
    net.add_segment(a, b)
    net.add_lan(nat, a, "192.168.7.", "fd00:7::")
    nat.plug(b)
    b.sh(f"ip address add {b.underlay}/24 dev to-nat")
    nat.sh("ip address add 198.18.2.10/24 dev to-b")
    nat.nft("table ip nat { chain out { type nat hook postrouting priority 100; masquerade; }; }")
    net.start()
    with Stream(*connect(net["client"], net["server"])) as stream:
        for public in "198.18.2.11", "198.18.2.12":
            stream.wait_for(drills.FRESH)
            nat.sh(f"ip address flush dev to-b; ip address add {public}/24 dev to-b")
            eventually(lambda: b.sh(f"ss -Htn state established dst {public}"), "lanes from the new address")
        stream.wait_for(5 * drills.FRESH)


@pytest.mark.transports
def test_full_size_packets_pass_a_narrow_link_that_swallows_icmp(bare_net):
    """client -- a -- router -- b -- server, where the router drops large packets without a word"""
    net = bare_net
    a, b, router = net.add_edge("a", "client"), net.add_edge("b", "server"), net.add_host("router")
    net.add_segment(a, b)
    net.file["rules"] = [{"match": {"port": 179}, "mode": "tunnel"}]
    for node, other in (a, b), (b, a):
        gateway = node.underlay[:-1] + "2"
        node.plug(router)
        router.sh(f"ip address add {gateway}/24 dev to-{node.name}; sysctl net.ipv4.ip_forward=1")
        node.sh(f"ip address add {node.underlay}/24 dev to-router; ip route add {other.underlay} via {gateway}\n"
                "ip link set to-router gso_max_segs 1")
    router.nft("table ip narrow { chain on { type filter hook forward priority 0; ip length > 1300 drop; }; }")
    net.start()
    for port in 0, 179:
        client, server = connect(net["client"], net["server"], port=port)
        Transfer(client, server, MB).assert_arrives_whole()
        Transfer(server, client, MB).assert_arrives_whole()
    assert_carries(net["client"], net["server"])


def test_a_flood_of_handshakes_is_refused_and_leaves_the_neighbours_working(bare_net):
    net = bare_net
    a, b = net.add_pair()
    stranger = net.add_host("stranger")
    gateway = net.add_lan(b, stranger, "192.168.7.", "fd00:7::")[4]
    net.start()
    flow = connect(net["client"], net["server"])

    def flood():
        for _ in range(300):
            knock = stranger.socket()
            knock.setblocking(False)
            knock.connect_ex((gateway, 7443))
        time.sleep(0.1)
        stranger.close_sockets()
        return b.counter("lanes_refused")

    eventually(flood, "b to refuse the stranger")
    assert_talks(*flow)
    a.sh("ss -Ktn dport = 7443")
    eventually(lambda: flood() and net.is_ready() and a.counter("lanes_broken"), "a to be let in again")
    assert_talks(*flow)

"""Two edges for one site. harness/site.py draws the network."""

import signal
from contextlib import ExitStack

import pytest
from harness import edge_drills
from harness.load import Stream, open_many
from harness.site import VIRTUAL_IP, add_site, holds_virtual_ip, make_gateway, start_keepalived
from harness.traffic import MB, assert_carries, assert_datagrams_pass, assert_reset, assert_talks, connect
from harness.waiting import eventually

TUNNELLED = 179


def ports_at(edge):
    return {int(flow["source"].rpartition(":")[2]) for flow in edge.flows()}


def goes_by(net, edge):
    """Whether a new connection of the client's does."""
    client, server = connect(net["client"], net["server"])
    assert_talks(client, server)
    return client.getsockname()[1] in ports_at(edge)


def test_the_first_in_the_file_takes_new_flows_while_it_is_up(bare_net):
    a, x, y = add_site(bare_net)
    bare_net.start()
    make_gateway(x)
    assert goes_by(bare_net, x)
    bare_net["client"].close_sockets()
    x.stop()
    make_gateway(y)
    pair = connect(bare_net["client"], bare_net["server"])
    bare_net.start()
    eventually(lambda: goes_by(bare_net, x), "x to take new flows again")
    assert_talks(*pair)


def test_replies_return_by_the_edge_of_their_flow(bare_net, version):
    _, x, y = add_site(bare_net)
    bare_net.file["rules"] = [{"match": {"port": TUNNELLED}, "mode": "tunnel"}]
    bare_net.start()
    client, server = bare_net["client"], bare_net["server"]
    make_gateway(x)
    pairs = [connect(client, server, version), connect(server, client, version),
             connect(client, server, version, TUNNELLED)]
    with ExitStack() as loads:
        streams = [loads.enter_context(Stream(*ends)) for near, far in pairs for ends in ((near, far), (far, near))]
        make_gateway(y)
        for stream in streams:
            stream.wait_for(8 * MB)
    assert y.counter("packets_to_partner") > 0
    assert_carries(client, server, version)
    assert_carries(server, client, version)


def test_masquerading_edges_share_the_flows(bare_net):
    _, x, y = add_site(bare_net, masquerade=True)
    bare_net.start()
    pairs = open_many(bare_net["client"], bare_net["server"], 200)
    seen = [server.getpeername()[0] for _, server in pairs]
    assert min(seen.count(edge.lan_ip[4]) for edge in (x, y)) > 50
    seen = {assert_datagrams_pass(bare_net["client"], bare_net["server"]) for _ in range(40)}
    assert seen == {x.lan_ip[4], y.lan_ip[4]}


@pytest.mark.slow
@pytest.mark.parametrize("vrrp", [False, True], ids=["masquerade", "keepalived"])
def test_a_killed_edges_flows_are_reset_and_new_ones_work(bare_net, vrrp):
    edge_drills.killed_edge(bare_net, vrrp)


def test_the_flows_of_an_edge_that_is_cut_off_are_reset_at_both_ends(bare_net):
    """As at a power cut, its own kernel says nothing."""
    _, x, y = add_site(bare_net)
    bare_net.start("--path-timeout", "10m")
    make_gateway(x)
    pairs = [connect(bare_net["client"], bare_net["server"]), connect(bare_net["server"], bare_net["client"])]
    x.sh("for peer in hub y server; do ip link set to-$peer down; done")
    x.stop(signal.SIGKILL)
    make_gateway(y)
    for pair in pairs:
        for end in pair:
            assert_reset(end)
    assert goes_by(bare_net, y)


def test_a_stopping_edge_sends_new_flows_to_its_partner_and_keeps_its_own(bare_net):
    a, x, y = add_site(bare_net)
    bare_net.start("--drain-timeout", "10m")
    make_gateway(x)
    pair = connect(bare_net["client"], bare_net["server"])
    x.running.terminate()
    eventually(lambda: x.status()["stopping"], "x to begin its stop")
    assert goes_by(bare_net, y)
    outgoing = connect(bare_net["server"], bare_net["client"])
    assert_talks(*outgoing)
    assert_talks(*pair)
    assert (x.status()["flows"], y.status()["flows"], a.counter("flows_refused")) == (1, 2, 0)
    for end in pair:
        end.close()
    x.stop()
    make_gateway(y)
    assert_talks(*outgoing)


@pytest.mark.slow
def test_flows_follow_keepalived_and_a_hand_over_leaves_the_address(bare_net):
    _, x, y = add_site(bare_net, virtual_ip=VIRTUAL_IP)
    bare_net.start()
    start_keepalived(y, x)
    eventually(lambda: goes_by(bare_net, y), "flows to go to the holder, which is second in the file")
    assert [edge.status()["holds_virtual_ip"] for edge in (x, y)] == [False, True]
    with Stream(*connect(bare_net["server"], bare_net["client"])) as stream:
        y.take_over()
        stream.wait_for(50 * MB)
    assert holds_virtual_ip(y) and goes_by(bare_net, y)

    for edge, partner in (y, x), (x, y):
        edge.stop()
        eventually(lambda: holds_virtual_ip(partner), "the address to move")
        bare_net.start()
        assert goes_by(bare_net, partner)


def test_rules_and_forwards_take_a_sites_name(bare_net):
    a, x, y = add_site(bare_net, masquerade=True)
    bare_net.file["rules"] = [{"match": {"to": "tokyo", "port": 23}, "mode": "reject"}]
    bare_net.add_forward("db", a, 6000, x, "10.3.0.2:5000")
    bare_net.file["forwards"][0]["exit"] = "tokyo"
    bare_net.start()
    with pytest.raises(OSError):
        connect(bare_net["client"], bare_net["server"], port=23)
    assert a.counter("packets_rejected") > 0
    for gone, left in (x, y), (y, x):
        gone.stop()
        client, server = connect(a, bare_net["server"], port=5000, via=("127.0.0.1", 6000))
        assert server.getpeername()[0] == left.lan_ip[4]
        assert_talks(client, server)
        bare_net.start()


def test_internet_via_takes_a_sites_name(bare_net):
    a, x, y = add_site(bare_net, internet=True)
    bare_net.file["nodes"]["a"]["internet_via"] = "tokyo"
    web = bare_net["server"]
    web.ip = {4: "203.0.113.7"}
    web.sh("ip address add 203.0.113.7/32 dev switch")
    for edge in x, y:
        edge.sh("ip route add default via 10.3.0.2")
    bare_net.start()
    for gone, left in (x, y), (y, x):
        gone.stop()
        assert connect(bare_net["client"], web)[1].getpeername()[0] == left.lan_ip[4]
        assert assert_datagrams_pass(bare_net["client"], web) == left.lan_ip[4]
        bare_net.start()

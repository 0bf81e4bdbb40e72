"""Edges beside other routers and routes.

    client -- a == b == c -- server
"""

import signal

import pytest
from harness import edge_drills
from harness.traffic import assert_carries, assert_talks, connect, is_split
from harness.waiting import eventually

FAR = {"10.3.0.0/24", "10.253.0.3", "fd00:3::/64", "fd00:253::3"}


def topology(net):
    net.add_line()


def exported(edge, table=100):
    routes = edge.sh("ip route show table all; ip -6 route show table all").splitlines()
    return {route.split()[0] for route in routes if f" table {table} " in route}


def test_the_longest_prefix_wins(bare_net, version):
    a, hq, branch = (bare_net.add_edge(name, f"{name}-host") for name in ("a", "hq", "branch"))
    bare_net.join(a, hq, branch)
    bare_net.file["nodes"]["hq"]["subnets"] = ["10.0.0.0/12", "fd00::/28"]
    bare_net.start()
    for source in a, hq, branch:
        for target in {a, hq, branch} - {source}:
            assert_carries(source.host, target.host, version)
    bare_net.check_for_leaks()

    # A host at headquarters cannot speak for the branch, although its address is in the wider subnet too.
    stolen = {4: "10.3.0.9", 6: "fd00:3::9"}[version]
    hq.host.sh(f"ip address add {stolen} dev lo")
    listener = a.host.udp(a.host.ip[version])
    hq.host.udp(stolen).sendto(b"forged", listener.getsockname())
    hq.host.udp(hq.host.ip[version]).sendto(b"honest", listener.getsockname())
    assert listener.recv(10) == b"honest"


def test_the_exported_table_follows_what_is_reachable(own_net):
    a, _, c = own_net.nodes
    own_net.file["nodes"]["a"]["export_routes"] = 100
    own_net.start()
    eventually(lambda: exported(a) == FAR, "the routes to be exported")
    a.take_over()
    assert exported(a) == FAR
    a.sh("ip route flush table 100")
    eventually(lambda: exported(a) == FAR, "the routes to be put back")
    c.stop()
    eventually(lambda: not exported(a), "the routes to go")
    c.start()
    own_net.file["nodes"]["a"]["export_routes"] = 101
    own_net.reload(a)
    eventually(lambda: (exported(a), exported(a, 101)) == (set(), FAR), "the routes to move")
    a.stop(signal.SIGKILL)
    eventually(lambda: not exported(a, 101), "the routes to go with the daemon")


@pytest.mark.slow
@pytest.mark.parametrize("program", ["bird", "frr"])
def test_a_router_learns_the_subnets_by_bgp(bare_net, program):
    edge_drills.subnet_goes_and_returns(bare_net, program)


def test_another_route_takes_a_dead_sites_traffic(own_net):
    a, b, c = own_net.nodes
    client, server = own_net["client"], own_net["server"]
    own_net.add_lan(a, line := own_net.add_host("line"), "172.16.1.", "fd00:161::")
    line.plug(c)
    line.sh("ip address add 172.16.3.2/24 dev to-c; ip route add 10.3.0.0/24 via 172.16.3.1\n"
            "sysctl net.ipv4.ip_forward=1")
    a.sh("ip route add 10.3.0.0/24 via 172.16.1.2")
    c.sh("ip address add 172.16.3.1/24 dev to-line; ip route add 10.1.0.0/24 via 172.16.3.2")
    for edge in "ac":
        own_net.file["nodes"][edge]["when_unreachable"] = "direct"
    own_net.start()

    def wait_for(device):
        for edge, host in (a, server), (c, client):
            eventually(lambda: device in edge.run("ip", "route", "get", host.ip[4]), f"a route by {device}")
        assert_carries(client, server)
        assert is_split(a, connect(client, server)[0]) == (device == "shortpipe0")

    wait_for("shortpipe0")
    pair = connect(client, server)
    b.stop(signal.SIGKILL)
    wait_for("to-line")
    b.start()
    wait_for("shortpipe0")
    assert_talks(*pair)


def test_a_second_process_with_a_hubs_name_is_reported_and_outlived(bare_net):
    edge_drills.name_clash(bare_net)

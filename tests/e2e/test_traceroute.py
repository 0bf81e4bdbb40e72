"""`ping` and `traceroute` see each edge as one router.

    client -- a == b == c -- router -- far
"""

import pytest

PROBES = {"udp": [], "icmp": ["--icmp"], "tcp": ["--tcp", "--port=80"]}


def topology(net):
    a, b, c = net.add_edge("a", "client"), net.add_node("b"), net.add_edge("c", "router")
    net.join(a, b, c)
    net.add_lan(net["router"], net.add_host("far"), "10.4.0.", "fd00:4::")
    c.sh("ip route add 10.4.0.0/24 via 10.3.0.2; ip route add fd00:4::/64 via fd00:3::2")
    net.file["nodes"]["c"]["subnets"] += ["10.4.0.0/24", "fd00:4::/64"]


def trace(source, address, probes):
    output = source.run("traceroute", "-n", "--queries=1", "--sim-queries=1", "--max-hops=6", "--wait=10",
                        *PROBES[probes], address)
    return [" ".join(word for word in line.split()[1:] if word[0] == "!" or word == line.split()[1])
            for line in output.splitlines()[1:]]


@pytest.mark.parametrize("probes", PROBES)
def test_traceroute_shows_each_edge_and_the_routers_beyond(net, probes, version):
    a, c, router, far = (net[name] for name in ("a", "c", "router", "far"))
    far.listen(far.ip[version], 80)
    beyond = [c.ip[version], router.ip[version], far.ip[version]]
    assert trace(net["client"], far.ip[version], probes) == [a.lan_ip[version], *beyond]
    assert trace(a, far.ip[version], probes) == beyond
    assert trace(net["client"], c.ip[version], probes) == [a.lan_ip[version], c.ip[version]]


def test_each_edge_takes_one_from_a_pings_hop_limit(net, version):
    assert "ttl=62" in net["client"].run("ping", "-n", "-c1", "-W10", net["router"].ip[version])


def test_with_no_path_the_near_edge_says_so(own_net):
    a, far = own_net["a"], own_net["far"]
    a.configure(own_net.file)
    a.start()
    for version in 4, 6:
        for source in own_net["client"], a:
            assert f"From {a.ip[version]} " in source.attempt("ping", "-n", "-c1", "-W10", far.ip[version]).stdout
        for probes in PROBES:
            assert trace(own_net["client"], far.ip[version], probes) == [a.lan_ip[version], f"{a.ip[version]} !N"]

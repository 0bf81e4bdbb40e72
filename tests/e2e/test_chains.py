"""Which nodes traffic passes.

    client -- a ====== short ====== z -- server
               `== long1 == long2 ='
"""

import pytest
from harness.traffic import MB, Transfer, assert_carries, assert_talks, connect
from harness.waiting import eventually

SHORT = ["a", "short", "z"]
LONG = ["a", "long1", "long2", "z"]
TUNNELLED = 179


def topology(net):
    net.add_edge("a", "client")
    net.add_edge("z", "server")
    for name in "long1", "long2", "short":
        net.add_node(name)
    for chain in LONG, SHORT:
        net.join(*(net[name] for name in chain))
    net.file["rules"] = [{"match": {"port": TUNNELLED}, "mode": "tunnel"},
                         {"match": {"source_port": "2000-2009"}, "chain": list(LONG)}]
    net.add_forward("plain", net["a"], 6000, net["z"], "10.2.0.2:5000")
    net.add_forward("scenic", net["a"], 6001, net["z"], "10.2.0.2:5000", chain=list(LONG))


def assert_takes(net, chain, client, server):
    """Data in each direction crosses `chain` and not the other one, by the links' own counters."""
    def sent():
        return {("short", "a"): net["short"].bytes_sent_to(net["a"]),
                ("short", "z"): net["short"].bytes_sent_to(net["z"]),
                ("long1", "a"): net["long1"].bytes_sent_to(net["a"]),
                ("long1", "z"): net["long1"].bytes_sent_to(net["long2"])}

    before = sent()
    Transfer(client, server, MB).assert_arrives_whole()
    Transfer(server, client, MB).assert_arrives_whole()
    busy = {link for link, count in sent().items() if count - before[link] > MB / 2}
    assert busy == {(chain[1], "a"), (chain[1], "z")}


@pytest.mark.parametrize("port", [0, TUNNELLED], ids=["split", "tunnel"])
def test_the_chain_with_the_fewest_segments_is_the_default(net, port):
    assert_takes(net, SHORT, *connect(net["client"], net["server"], port=port))


@pytest.mark.parametrize("port", [0, TUNNELLED], ids=["split", "tunnel"])
@pytest.mark.parametrize("source, target", [("client", "server"), ("server", "client")])
def test_a_rule_chooses_the_chain_for_both_directions(net, source, target, port):
    ends = connect(net[source], net[target], port=port, bind=(net[source].ip[4], 2000 + bool(port)))
    assert_takes(net, LONG, *ends)


@pytest.mark.parametrize("port, chain", [(6000, SHORT), (6001, LONG)])
def test_a_forward_takes_its_own_chain(net, port, chain):
    ends = connect(net["client"], net["server"], port=5000, via=("10.1.0.1", port))
    assert [flow["chain"] for flow in net["a"].flows()] == [chain]
    assert_takes(net, chain, *ends)


def test_the_first_of_chains_that_works_is_preferred_both_ways(own_net):
    net = own_net
    net.file["chains"] = [LONG, SHORT]
    net.start()
    for source, target in ("client", "server"), ("server", "client"):
        for port in 0, TUNNELLED:
            assert_takes(net, LONG, *connect(net[source], net[target], port=port))

    net["long2"].stop()
    eventually(lambda: "long2" not in net["a"].status()["reachable"] + net["z"].status()["reachable"],
               "the edges to miss long2")
    assert_takes(net, SHORT, *connect(net["client"], net["server"]))


def test_a_chain_of_eight_nodes_carries_everything(bare_net):
    """client -- n1 == n2 == ... == n8 -- server"""
    net = bare_net
    net.join(net.add_edge("n1", "client"), *(net.add_node(f"n{n}") for n in range(2, 8)),
             net.add_edge("n8", "server"))
    net.start()
    client, server = connect(net["client"], net["server"])
    assert [flow["chain"] for flow in net["n1"].flows()] == [[f"n{n}" for n in range(1, 9)]]
    Transfer(client, server, 20 * MB).assert_arrives_whole()
    assert_carries(net["server"], net["client"], version=6)


def test_several_edges_all_reach_each_other(bare_net):
    """
    h1 -- a == b == c -- h3        b is an edge and a transit node at once
              /|
           h2' d -- h4
    """
    net = bare_net
    a, b, c, d = (net.add_edge(name, f"h{n}") for n, name in enumerate("abcd", start=1))
    net.join(a, b, c)
    net.join(b, d)
    net.start()
    pairs = [(one.host, other.host) for one in net.nodes for other in net.nodes if one is not other]
    flows = [connect(*pair) for pair in pairs]
    for pair, flow in zip(pairs, flows):
        assert_talks(*flow)
        assert_carries(*pair, version=6)

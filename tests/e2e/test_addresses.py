"""Which addresses traffic may have, and which it leaves with.

    client -- a == b -- server
"""

import copy

import pytest
from harness.traffic import (MB, Transfer, assert_carries, assert_datagrams_pass, assert_silent,
                             assert_talks, connect)
from harness.waiting import eventually


def topology(net):
    net.add_pair()


def start_with_another_file(net, node, edit):
    """Starts the network, with one node believing in an edited copy of the file."""
    file = copy.deepcopy(net.file)
    edit(file)
    node.configure(file)
    node.start()
    net.start()


def refusals(net):
    return sum(node.counter("spoofed") for node in net.nodes)


def assert_refused(net, source, destination):
    """Neither a packet nor a flow gets from the client's address `source` to the server's `destination`."""
    inbox, listener = net["server"].udp(destination), net["server"].listen(destination)
    before = refusals(net)
    net["client"].udp(source).sendto(b"let me in", inbox.getsockname())
    eventually(lambda: refusals(net) > before, "the packet to be counted")
    with pytest.raises(OSError):
        net["client"].dial(listener.getsockname()[:2], bind=(source, 0), timeout=1)
    assert_silent(inbox)
    assert_silent(listener)


def add_outside_address(node, address):
    node.host.sh(f"ip address add {address} dev to-{node.name}")
    node.sh(f"ip route add {address} dev to-{node.host.name}")


OUTSIDE = {4: "10.9.0.9", 6: "fd00:9::9"}


def test_masquerade_gives_flows_and_packets_the_exits_address(own_net, version):
    net = own_net
    net.file["nodes"]["b"]["masquerade"] = True
    net.file["rules"] = [{"match": {"port": 179}, "mode": "tunnel"}]
    net["server"].sh(f"ip -{version} route del default")
    net.start()
    exit_address = net["b"].lan_ip[version]
    for source in net["client"], net["a"]:
        for port in 0, 179:
            client, server = connect(source, net["server"], version, port)
            assert server.getpeername()[0] == exit_address
            Transfer(server, client, MB).assert_arrives_whole()
        assert assert_datagrams_pass(source, net["server"], version) == exit_address
        source.run("ping", "-c1", "-W10", net["server"].ip[version])


def test_masquerade_leaves_entering_traffic_alone(own_net):
    own_net.file["nodes"]["a"]["masquerade"] = True
    own_net.start()
    assert connect(own_net["client"], own_net["server"])[1].getpeername()[0] == "10.1.0.2"
    assert assert_datagrams_pass(own_net["client"], own_net["server"]) == "10.1.0.2"


@pytest.mark.parametrize("left_out", ["ip", "subnets"])
def test_programs_on_a_node_need_only_one_of_ip_and_subnets(own_net, left_out, version):
    a, b = own_net.nodes
    for node in a, b:
        del own_net.file["nodes"][node.name][left_out]
        if left_out == "ip":
            node.ip = node.lan_ip
    own_net.start()
    assert_carries(a, b, version)
    if left_out == "ip":
        assert_carries(a, b.host, version)
        assert_carries(a.host, b.host, version)


def test_a_source_outside_the_origins_subnets_is_refused(own_net, version):
    add_outside_address(own_net["a"], OUTSIDE[version])
    own_net.start()
    assert_refused(own_net, OUTSIDE[version], own_net["server"].ip[version])


def test_the_exit_refuses_a_source_that_only_the_origins_file_allows(own_net, version):
    add_outside_address(own_net["a"], OUTSIDE[version])
    start_with_another_file(own_net, own_net["a"],
                            lambda file: file["nodes"]["a"]["subnets"].extend(["10.9.0.0/24", "fd00:9::/64"]))
    assert_refused(own_net, OUTSIDE[version], own_net["server"].ip[version])
    assert own_net["a"].counter("spoofed") == 0
    assert_carries(own_net["client"], own_net["server"])


def test_the_exit_refuses_a_destination_outside_its_own_subnets(own_net, version):
    add_outside_address(own_net["b"], OUTSIDE[version])
    start_with_another_file(own_net, own_net["a"],
                            lambda file: file["nodes"]["b"]["subnets"].extend(["10.9.0.0/24", "fd00:9::/64"]))
    assert_refused(own_net, own_net["client"].ip[version], OUTSIDE[version])


def test_the_exit_dials_only_what_its_own_file_says_of_a_forward(own_net):
    net = own_net
    net.add_forward("known", net["a"], 6000, net["b"], "10.2.0.2:5000")

    def edit(file):
        file["forwards"][0]["to"] = "10.2.0.2:5001"
        file["forwards"].append({**file["forwards"][0], "name": "unknown", "listen": "0.0.0.0:6001"})

    start_with_another_file(net, net["a"], edit)
    private = net["server"].listen("10.2.0.2", 5001)
    with pytest.raises(ConnectionResetError):
        net["client"].dial(("10.1.0.1", 6001)).recv(1)
    assert_talks(*connect(net["client"], net["server"], port=5000, via=("10.1.0.1", 6000)))
    assert_silent(private)


def test_nodes_agree_whatever_the_order_of_their_files(own_net):
    def reverse(file):
        file["nodes"] = dict(reversed(file["nodes"].items()))
        file["segments"][0]["between"].reverse()

    start_with_another_file(own_net, own_net["a"], reverse)
    assert_carries(own_net["client"], own_net["server"])

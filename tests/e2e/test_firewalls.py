"""Beside firewalld, ufw and plain nftables: `doctor` names the obstacle, and its mend works and lasts.

    client -- a == b -- server        a dials b, which has the firewall
"""

import pytest
from harness.doctor import (assert_advice_is_in_the_manual, assert_problem, assert_warning, doctor, findings,
                            follow_advice, recipe)
from harness.firewalls import Firewalld, Ufw
from harness.load import Stream
from harness.node import LANE_PORT
from harness.site import add_site, make_gateway
from harness.traffic import MB, Transfer, assert_carries, connect, is_split

pytestmark = pytest.mark.slow


def topology(net):
    net.add_pair()


def assert_everyone_is_served(net):
    ends = [(near, far) for near in ("client", "a") for far in ("server", "b")]
    for version in 4, 6:
        for near, far in ends:
            assert_carries(net[near], net[far], version)
            assert_carries(net[far], net[near], version)
        assert is_split(net["b"], connect(net["server"], net["client"], version)[0])


@pytest.mark.parametrize("kind, program", [(Firewalld, "firewall-cmd "), (Ufw, "ufw ")], ids=["firewalld", "ufw"])
def test_its_mends_let_everything_through_and_outlast_a_restart(own_net, kind, program):
    a, b = own_net.nodes
    firewall = kind(b)
    for node in b, a:
        node.configure(own_net.file)
        node.start()

    result = doctor(b)
    assert_warning(result, f"^firewall .* blocks the lane port {LANE_PORT}")
    assert_problem(result, "^firewall .* drops connections through shortpipe0")
    for source in "10.2.0.2 on to-server", "fd00:2::2 on to-server", "10.1.0.2 on shortpipe0":
        assert_problem(result, f"^path +a SYN from {source} .* dropped in the FORWARD hook")
    assert_advice_is_in_the_manual(result, kind.__name__.lower())
    assert f"; run: {program}" in b.log()

    follow_advice(b, result)
    own_net.wait_until_ready()
    result = doctor(b)
    assert result.returncode == 0 and not findings(result, "^(firewall|path)"), result.stdout
    assert_everyone_is_served(own_net)

    transfers = [Transfer(*connect(own_net[source], own_net[target], version), 20 * MB)
                 for source, target, version in [("client", "server", 4), ("server", "client", 6)]]
    for transfer in transfers:
        transfer.read(MB)
    firewall.reload()
    for transfer in transfers:
        transfer.assert_arrives_whole()

    # As at boot, the firewall starts before the device exists.
    b.stop()
    firewall.restart()
    own_net.start()
    assert_everyone_is_served(own_net)


@pytest.mark.parametrize("kind", [Firewalld, Ufw], ids=["firewalld", "ufw"])
def test_a_sites_flows_outlive_a_hand_over_and_a_move_of_the_gateway(bare_net, kind):
    net = bare_net
    _, x, y = add_site(net)
    for edge in x, y:
        kind(edge)
        edge.configure(net.file)
        edge.start()
        follow_advice(edge, doctor(edge))
        assert not findings(doctor(edge), "^firewall")
    net.start()
    make_gateway(x)
    client, server = net["client"], net["server"]
    with Stream(*connect(client, server)) as upload, Stream(*connect(client, server)[::-1]) as download:
        for change in x.take_over, lambda: make_gateway(y):
            change()
            upload.wait_for(20 * MB)
            download.wait_for(20 * MB)
    assert y.counter("packets_to_partner") > 0
    if kind is Firewalld:
        x.stop()  # as the manual says, new flows must then take the gateway
    for version in 4, 6:
        assert_carries(client, server, version)
        assert_carries(server, client, version)


def test_the_manuals_recipe_for_nftables(own_net):
    own_net["b"].nft(recipe("nftables"))
    own_net.start()
    assert not findings(doctor(own_net["b"]), "^(firewall|path)")
    assert_everyone_is_served(own_net)

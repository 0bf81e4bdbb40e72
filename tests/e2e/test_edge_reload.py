"""What a reload changes on an edge's host.

    client -- a == b -- server        the forward `db` leads from a's port 6000 to the server's 5000
"""

import subprocess

import pytest
from harness.traffic import assert_carries, assert_datagrams_pass, assert_reset, assert_talks, connect
from harness.waiting import eventually


def topology(net):
    a, b = net.add_pair()
    net.add_forward("db", a, 6000, b, "10.2.0.2:5000")
    net.file["rules"] = [{"match": {"port": 179}, "mode": "tunnel"}]


def host_state(node):
    return node.sh("ip -brief address; nft list ruleset; ss -Hltn | sort\n"
                   "for v in -4 -6; do ip $v route show table all; ip $v rule; done")


def through_forward(net, port=6000):
    return connect(net["client"], net["server"], port=5000, via=("10.1.0.1", port))


def flows_of_every_kind(net):
    return [through_forward(net), *(connect(net["client"], net["server"], version, port)
                                    for version in (4, 6) for port in (0, 179))]


def test_subnets_and_ips_come_and_go_and_only_their_own_flows_notice(own_net):
    net, a, b = own_net, own_net["a"], own_net["b"]
    net.start()
    before = host_state(a), host_state(b)
    bystanders = flows_of_every_kind(net)
    extra = net.add_host("extra")
    net.add_lan(b, extra, "10.9.0.", "fd00:9::")
    old_ip, b.ip = b.ip, {4: "10.253.0.9", 6: "fd00:253::9"}
    settings = net.file["nodes"]["b"]
    settings.update(ip=list(b.ip.values()), subnets=[*settings["subnets"], "10.9.0.0/24", "fd00:9::/64"])
    net.reload()
    for version in 4, 6:
        assert_carries(net["client"], b, version)
        assert assert_datagrams_pass(b, net["client"], version) == b.ip[version]
    doomed = [connect(net["client"], extra, version) for version in (4, 6)]

    settings.update(ip=list(old_ip.values()), subnets=settings["subnets"][:2])
    net.reload()
    for client, server in doomed:
        assert_reset(client)
        assert_reset(server)
    for flow in bystanders:
        assert_talks(*flow)
    b.sh("ip link del to-extra")
    assert sorted("".join([host_state(a), host_state(b)]).split()) == sorted("".join(before).split())


def test_a_node_gains_a_family(own_net):
    both = {name: {key: node[key] for key in ("ip", "subnets")} for name, node in own_net.file["nodes"].items()}
    for name, node in own_net.file["nodes"].items():
        node.update({key: values[:1] for key, values in both[name].items()})
    own_net.start()
    flow = connect(own_net["client"], own_net["server"])
    for name, node in own_net.file["nodes"].items():
        node.update(both[name])
    own_net.reload()
    assert_carries(own_net["client"], own_net["server"], 6)
    assert_carries(own_net["a"], own_net["b"], 6)
    assert_talks(*flow)


def test_masquerade_changes_for_new_traffic_only(own_net):
    own_net.start()
    flows = []
    for masquerade, source in (True, "10.2.0.1"), (False, "10.1.0.2"):
        flows += flows_of_every_kind(own_net)
        own_net.file["nodes"]["b"]["masquerade"] = masquerade
        own_net.reload()
        assert connect(own_net["client"], own_net["server"])[1].getpeername()[0] == source
        assert assert_datagrams_pass(own_net["client"], own_net["server"]) == source
        for flow in flows:
            assert_talks(*flow)


def test_forwards_come_change_and_go(own_net):
    net, a = own_net, own_net["a"]
    net.start()
    old, listener = through_forward(net), a.sh("ss -Hltne sport = 6000")
    net.file["forwards"][0]["to"] = "10.2.0.2:5001"
    net.add_forward("new", a, 6001, net["b"], "10.2.0.2:5000")
    net.reload()
    assert a.sh("ss -Hltne sport = 6000") == listener
    assert_talks(*connect(net["client"], net["server"], port=5001, via=("10.1.0.1", 6000)))

    del net.file["forwards"][0]
    net.file["forwards"][0]["listen"] = "10.1.0.1:6001"
    net.reload()
    assert_talks(*through_forward(net, 6001))
    for closed in ("10.1.0.1", 6000), ("127.0.0.1", 6001):
        with pytest.raises(ConnectionRefusedError):
            a.dial(closed)
    assert_talks(*old)


def test_a_reload_that_fails_on_the_host_changes_nothing(own_net):
    net, a = own_net, own_net["a"]
    net.start()
    a.listen("0.0.0.0", 6002)
    before, flows = host_state(a), flows_of_every_kind(net)

    def assert_refused(why):
        a.configure(net.file)
        result = a.attempt("shortpipe", "reload")
        assert result.returncode != 0 and why in result.stderr
        assert host_state(a) == before
        for flow in [*flows, through_forward(net)]:
            assert_talks(*flow)

    net.file["nodes"]["b"]["subnets"].append("10.9.0.0/24")
    net.file["nodes"]["a"].update(ip=["10.253.0.9", "fd00:253::1"], when_down="block")
    net.file["forwards"][0]["listen"] = "10.1.0.1:6000"
    net.add_forward("taken", a, 6002, net["b"], "10.2.0.2:5000")
    assert_refused("in use")

    # This fails last of all, when the routes have been changed already.
    net.file["forwards"].pop()
    holder = a.spawn("nft", "-i", stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    print("add table inet shortpipe_block { flags owner; }", file=holder.stdin, flush=True)
    eventually(lambda: "shortpipe_block" in a.sh("nft list tables"), "another program to take the table's name")
    before = host_state(a)
    assert_refused("nftables")

"""An edge puts back what other programs take from its set-up.

    client -- a == b -- server        a has `when_down: block`, and a default route by which traffic could leak
"""

import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness.doctor import doctor, findings
from harness.traffic import MB, Transfer, assert_carries, assert_talks, connect
from harness.waiting import eventually
from harness.web import LOOPBACK, get, metrics

DELETE_RULES = "for v in -4 -6; do for p in 5003 5004 5005; do while ip $v rule del priority $p; do :; done; done; done"
DAMAGE = {
    "rules": (DELETE_RULES, "policy rule 5003 was removed"),
    "routes": ("ip route flush table 7443; ip -6 route flush table 7443", "route to 10.2.0.0/24 in table 7443"),
    "route": ("ip route replace 10.2.0.0/24 via 198.18.2.1 table 7443 metric 1", "route to 10.2.0.0/24"),
    "shadowed": ("ip route add 10.2.0.0/24 via 198.18.2.1 table 7443", "route to 10.2.0.0/24"),
    "forwarding": ("sysctl net.ipv4.conf.shortpipe0.forwarding=0", "forwarding"),
    "legs' route": ("ip -6 route flush table 7444", "route to ::/0 in table 7444"),
    "addresses": ("ip address flush dev shortpipe0 scope global", "address 10.253.0.1 was removed"),
    "down": ("ip link set shortpipe0 down", "shortpipe0 was set down"),
    "legs' device down": ("ip link set shortpipe1 down", "shortpipe1 was set down"),
    "renamed": ("ip link set shortpipe0 down; ip link set shortpipe0 name other", "shortpipe0 was renamed"),
    "deleted": ("ip link del shortpipe0", "shortpipe0 was deleted"),
    "legs' device deleted": ("ip link del shortpipe1", "shortpipe1 was deleted"),
    "rp_filter": ("sysctl net.ipv4.conf.shortpipe0.rp_filter=1", "rp_filter"),
    "accept_local": ("sysctl net.ipv4.conf.shortpipe0.accept_local=0", "accept_local"),
    "mtu": ("ip link set shortpipe0 mtu 576", "MTU of 576"),
    "ipv6": ("sysctl net.ipv6.conf.shortpipe0.disable_ipv6=1", "IPv6 disabled"),
    "qdisc": ("tc qdisc del dev shortpipe0 clsact", "tc filter"),
    "filter": ("tc filter del dev shortpipe1 egress", "tc filter"),
    "ruleset": ("nft flush ruleset", "table shortpipe_block"),
}


def topology(net):
    a, b = net.add_pair()
    for near, far, n in (a, b, 1), (b, a, 2):
        near.sh(f"ip address add fd00:18::{n}/64 dev to-{far.name} nodad")
    a.sh(f"ip route add default via {b.underlay}; ip route add default via fd00:18::2")
    net.file["nodes"]["a"].update(when_down="block", http=LOOPBACK)
    b.nft("""table inet watch {
        counter leaked {}
        chain in { type filter hook prerouting priority raw
                   iifname to-a ip daddr != 198.18.0.0/16 counter name leaked
                   iifname to-a ip6 daddr { fd00:2::/64, 2000::/3 } counter name leaked; }
    }""")


def assert_nothing_leaked(net):
    assert "packets 0 " in net["b"].sh("nft list counter inet watch leaked")


def keep_pinging(net, *addresses):
    for source in net["client"], net["a"]:
        for address in addresses:
            source.spawn("ping", "-q", "-i0.01", "-w20", address, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def routing(node):
    return sorted(node.sh("for v in -4 -6; do ip $v rule; ip $v route show table all | grep 'table 744'; done")
                  .splitlines())


@pytest.mark.parametrize("damage", DAMAGE)
def test_it_is_put_back_and_logged_once_and_flows_go_on_and_nothing_leaks(own_net, damage):
    net, a = own_net, own_net["a"]
    command, words = DAMAGE[damage]
    net.start()
    before = routing(a)
    idle = [connect(source, net["server"], version) for source in (net["client"], a) for version in (4, 6)]
    upload = Transfer(*connect(net["client"], net["server"]), 20 * MB)
    upload.read(MB)
    keep_pinging(net, *net["server"].ip.values())
    # Or on a busy machine it would look between two of the commands, or two steps of one, and repair twice.
    a.daemon.send_signal(signal.SIGSTOP)
    a.sh(command)
    a.daemon.send_signal(signal.SIGCONT)
    eventually(lambda: a.counter("setup_repairs"), "the repair")
    upload.assert_arrives_whole()
    for flow in idle:
        assert_talks(*flow)
    for version in 4, 6:
        assert_carries(net["client"], net["server"], version)
    assert routing(a) == before
    assert_nothing_leaked(net)
    assert a.counter("setup_repairs") == 1
    [line] = eventually(lambda: re.findall(".*it is put back", a.log()), "the log")
    assert words in line


def test_the_internets_traffic_does_not_leak_either(own_net):
    net, a = own_net, own_net["a"]
    net.file["nodes"]["a"]["internet_via"], net.file["nodes"]["b"]["internet"] = "b", True
    net["b"].sh("ip address add 192.0.2.80 dev lo; ip address add 2001:db8::80 dev lo")
    net.start()
    a.daemon.send_signal(signal.SIGSTOP)  # so that the damage lasts
    a.sh("nft flush ruleset; for v in -4 -6; do ip $v route flush table 7445; done")
    for source in net["client"], a:
        for address in "192.0.2.80", "2001:db8::80":
            assert source.attempt("ping", "-c1", "-W0.2", address).returncode != 0
    a.daemon.send_signal(signal.SIGCONT)
    assert_nothing_leaked(net)


def test_an_undisturbed_edge_repairs_nothing_while_other_things_come_and_go(own_net):
    net, a = own_net, own_net["a"]
    net.start()
    a.sh("""ip link add other type veth; ip address add 10.77.0.1/24 dev other; ip link set other up
            ip rule add to 10.78.0.0/24 table 5; ip address add 10.253.0.77 dev shortpipe0
            ip link set shortpipe0 mtu 1400""")
    net.reload()
    time.sleep(1)
    assert_carries(net["client"], net["server"])
    assert a.counter("setup_repairs") == 0
    assert "10.253.0.77" in a.sh("ip address show shortpipe0") and "mtu 1400" in a.sh("ip link show shortpipe0")


def test_it_does_not_fight_in_a_loop_and_is_not_ready_meanwhile(own_net):
    net, a = own_net, own_net["a"]
    net.start()
    rival = a.spawn("sh", "-c", "while sleep 0.02; do ip rule del priority 5004; done", stderr=subprocess.DEVNULL)
    eventually(lambda: "again and again" in get(a, "/readyz").text, "the node to say that it is not ready")
    eventually(lambda: (get(a, "/readyz").status, metrics(a)["shortpipe_ready"]) == (503, 0), "both to agree")
    eventually(lambda: "Host: the policy rule 5004" in a.cli("status"), "status to say it")
    assert a.counter("setup_repairs") <= 8
    eventually(lambda: findings(doctor(a), "its set-up is broken: the policy rule 5004"), "doctor to say it")
    rival.kill()
    eventually(lambda: "5004" in a.sh("ip rule") and get(a, "/readyz").status == 200, "the next repair")
    assert a.status()["host_fault"] is None
    assert_carries(net["client"], net["server"])


def test_a_dispute_over_one_thing_delays_no_other_repair(own_net):
    a = own_net["a"]
    own_net.start()
    a.spawn("sh", "-c", "while sleep 0.02; do sysctl -q net.ipv4.conf.shortpipe0.rp_filter=0; done")
    eventually(lambda: "again and again" in a.log(), "the dispute")
    a.sh("ip rule del priority 5004")
    # A repair for the dispute would put the rule back too, but would not name it.
    eventually(lambda: "5004" in a.sh("ip rule"), "the rule to be back")
    a.sh("ip rule del priority 5004")
    eventually(lambda: "policy rule 5004 was removed" in a.log(), "a repair of the rule itself")


def test_a_filter_that_cannot_be_put_back_is_done_without(own_net):
    net, a = own_net, own_net["a"]
    net.start()
    flow = connect(net["client"], net["server"])
    a.daemon.send_signal(signal.SIGSTOP)
    a.sh("tc qdisc del dev shortpipe0 clsact; tc qdisc add dev shortpipe0 ingress; ip rule del priority 5004")
    a.daemon.send_signal(signal.SIGCONT)
    eventually(lambda: "must copy each packet" in a.log() and "5004" in a.sh("ip rule"), "the node to cope")
    assert_talks(*flow)
    assert a.status()["host_fault"] is None


def test_a_local_network_inside_a_remote_one_does_not_leak_once_it_is_gone(own_net):
    net, a = own_net, own_net["a"]
    a.sh("ip link add other up type veth; ip address add 10.2.0.129/25 dev other")
    net.start()
    a.stop()
    a.sh("ip link del other")
    for source in net["client"], a:
        assert source.attempt("ping", "-c1", "-W0.2", "10.2.0.200").returncode != 0
    assert_nothing_leaked(net)


def test_a_firewall_that_is_saved_as_the_manual_says_loads_again(own_net):
    net, a = own_net, own_net["a"]
    manual = (Path(__file__).parents[2] / "docs/host.md").read_text()
    [recipe] = re.findall(r"```sh\n([^`]*nft list tables[^`]*)```", manual)
    a.nft("table inet filter { chain forward { type filter hook forward priority 0; tcp dport 23 drop; }; }")
    net.start()
    flow = connect(net["client"], net["server"])
    a.sh(recipe)
    for _ in "while it runs", "after it has stopped":
        a.sh("nft flush ruleset; nft --file /etc/nftables.conf")
        assert a.sh("nft list table inet filter").count("tcp dport 23 drop") == 1
        if a.daemon:
            assert_talks(*flow)
            net.check_for_leaks()
            a.stop()
    assert "shortpipe" not in a.sh("nft list tables")


def test_the_hosts_nft_can_list_and_parse_the_rules_of_every_role(own_net):
    own_net.file["nodes"]["a"].update(internet_via="b", masquerade=True)
    own_net.file["nodes"]["b"]["internet"] = True
    own_net.start()
    for node in own_net.nodes:
        listed = node.sh("nft list ruleset")
        assert "tproxy" in listed and "masquerade" in listed
        node.run("nft", "--check", "--file", "-", input=re.sub(r"(?m)^(table \w+ )", r"\1copy_", listed))


def test_it_takes_over_the_rules_and_the_block_of_the_first_release(own_net):
    net, a = own_net, own_net["a"]
    net.start()
    wanted = routing(a)
    a.stop()
    a.run("shortpipe", "unblock")
    a.sh("""for v in -4 -6; do
        add() { ip $v rule add "$@" protocol kernel; }
        add priority 5000 fwmark 0x7301 goto 5010; add priority 5001 fwmark 0x7302 iif lo goto 5004
        add priority 5002 fwmark 0x7302 table 7444; add priority 5003 fwmark 0x7303 table 7444
        add priority 5004 table 7443; add priority 5010 nop; add priority 50000 fwmark 0x7305 table 7444
        ip $v route add local default dev lo table 7444 metric 1 proto kernel
        done
        ip route add unreachable 10.2.0.0/24 table 7443 metric 4096 proto kernel
        nft 'table inet shortpipe_block { chain old {}; }'""")
    net.start()
    assert routing(a) == wanted and "old" not in a.sh("nft list table inet shortpipe_block")
    assert_carries(net["client"], net["server"])

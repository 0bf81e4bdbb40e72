"""`when_down: block`.

    client -- a == b -- server

The nodes also have plain routes to each other's subnets, by which traffic would pass unencrypted.
"""

import signal
import subprocess

import pytest
from harness.node import RUN
from harness.traffic import assert_carries, assert_talks, connect


def topology(net):
    a, b = net.add_pair()
    for near, far, n in (a, b, 1), (b, a, 2):
        near.sh(f"ip address add fd00:18::{n}/64 dev to-{far.name} nodad\n"
                f"ip route add 10.{3 - n}.0.0/24 via {far.underlay}\n"
                f"ip route add fd00:{3 - n}::/64 via fd00:18::{3 - n}")
    net.file["nodes"]["a"]["when_down"] = "block"
    b.nft("""table inet watch {
        counter leaked {}
        chain in { type filter hook prerouting priority raw; iifname to-a ip daddr 10.2.0.0/24 counter name leaked
                   iifname to-a ip6 daddr fd00:2::/64 counter name leaked; }
    }""")


def routing(node):
    return node.sh("nft list ruleset; for v in -4 -6; do ip $v route show table all; ip $v rule; done")


def assert_blocked(net):
    for source in net["client"], net["a"]:
        for address in net["server"].ip.values():
            with pytest.raises(OSError, match="No route to host|unreachable"):
                source.dial(net["server"].listen(address).getsockname()[:2])
    assert "packets 0 " in net["b"].sh("nft list counter inet watch leaked")


def assert_direct(net):
    net["b"].stop()
    for version in 4, 6:
        assert_carries(net["client"], net["server"], version)
    assert "packets 0 " not in net["b"].sh("nft list counter inet watch leaked")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill -9", "clean stop"])
def test_nothing_leaks_across_a_stop_and_a_restart_until_the_block_is_lifted(own_net, how):
    net, a = own_net, own_net["a"]
    before = routing(a)
    net.start()
    assert a.attempt("shortpipe", "unblock").returncode == 1
    net["client"].spawn("ping", "-q", "-i0.002", "-w3", net["server"].ip[4], stdout=subprocess.DEVNULL)
    a.stop(how)
    assert_blocked(net)
    assert "shortpipe unblock" in a.attempt("shortpipe", "doctor").stdout
    net.start()
    assert_talks(*connect(net["client"], net["server"]))
    net.check_for_leaks()
    a.stop(how)
    assert_blocked(net)
    assert "lifted" in a.run("shortpipe", "unblock")
    assert routing(a) == before
    assert_direct(net)


def test_a_start_that_fails_leaves_the_block(own_net):
    net, a = own_net, own_net["a"]
    net.start()
    a.stop()
    net.add_forward("taken", a, a.listen("0.0.0.0").getsockname()[1], net["b"], "10.2.0.2:80")
    a.configure(net.file)
    assert "in use" in a.attempt(*RUN, "--node", "a").stderr
    assert_blocked(net)


def test_a_start_with_direct_lifts_the_block_even_of_a_subnet_that_has_left_the_file(own_net):
    net, a = own_net, own_net["a"]
    before = routing(a)
    net.start()
    a.stop(signal.SIGKILL)
    net.file["nodes"]["a"]["when_down"] = "direct"
    net.file["nodes"]["b"]["subnets"].pop()
    net.start()
    assert "\nunreachable" not in routing(a)
    a.stop()
    assert routing(a) == before


@pytest.mark.parametrize("first, then", [("direct", "block"), ("block", "direct")])
def test_a_reload_sets_and_lifts_the_block(own_net, first, then):
    net, a = own_net, own_net["a"]
    net.file["nodes"]["a"]["when_down"] = first
    net.start()
    net.file["nodes"]["a"]["when_down"] = then
    a.configure(net.file)
    a.cli("reload")
    a.stop(signal.SIGKILL)
    (assert_blocked if then == "block" else assert_direct)(net)

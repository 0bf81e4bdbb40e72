"""Each answer to "why is this connection slow?", for a download, as both edges give it.

    client -- a == b == c -- server
"""

import contextlib
import time

import pytest
from harness.load import Background, Stream
from harness.traffic import CHUNK, connect, read_exactly
from harness.waiting import eventually
from harness.web import LOOPBACK, Browser

LINK = {"rate": "50mbit", "rtt": "20ms"}
CAPPED = 873


def topology(net):
    net.add_line(lab=LINK)
    net.file["classes"] = {"backup": {"max": "5mbit"}}
    net.file["rules"] = [{"match": {"port": CAPPED}, "class": "backup"}]
    net.file["nodes"]["a"]["http"] = LOOPBACK


class Paced(Background):
    """A transfer in which each program rests after each of its calls."""

    def __init__(self, sender, receiver, writing_rest=0, reading_rest=0):
        def repeat(call, rest):
            while not self._stopping.is_set():
                with contextlib.suppress(TimeoutError):
                    call()
                time.sleep(rest)

        for end in sender, receiver:
            end.settimeout(0.5)
        super().__init__(lambda: repeat(lambda: sender.send(bytes(CHUNK // 8)), writing_rest),
                         lambda: repeat(lambda: receiver.recv(CHUNK // 8), reading_rest))


def download(net, **options):
    return connect(net["client"], net["server"], **options)[::-1]


def assert_limited_by(net, kind, name, text):
    def both_agree():
        [near], [far] = net["a"].flows(), net["c"].flows()
        limits = near["receiving_limit"], far["sending_limit"]
        return (near["receiving_bps"] > 0 and near["age_s"] > 3 and text in net["a"].cli("flows")
                and all(limit and (limit["kind"], limit["name"]) == (kind, name) for limit in limits))
    eventually(both_agree, f"both edges to blame {text}", within=60, every=0.2)


def test_the_sending_program(net):
    with Paced(*download(net), writing_rest=0.05):
        assert_limited_by(net, "sender", "server", "the server's program")
        eventually(lambda: 2e6 < net["a"].flows()[0]["receiving_bps"] < 6e6, "the rate to be that of its writes")


def test_a_program_with_a_window_of_its_own(net):
    """As SSH has: it sends a burst, and waits for the other program's answer."""
    server, client = download(net)

    class Windowed(Background):
        def __init__(self):
            super().__init__(self._exchange)

        def _exchange(self):
            while not self._stopping.is_set():
                server.sendall(bytes(100_000))
                read_exactly(client, 100_000)
                client.sendall(b"more")
                server.recv(4)

    with Windowed():
        assert_limited_by(net, "sender", "server", "the server's program")


def test_the_receiving_program(net):
    with Paced(*download(net), reading_rest=0.05):
        assert_limited_by(net, "receiver", "client", "the client's program")


def test_a_class(net):
    with Paced(*download(net, port=CAPPED)):
        assert_limited_by(net, "class", "backup", "the class backup")


@pytest.mark.parametrize("sender, receiver", ["cb", "ba"])
def test_a_segment(bare_net, sender, receiver):
    a, b, c = bare_net.add_edge("a", "client"), bare_net.add_node("b"), bare_net.add_edge("c", "server")
    for ends in (a, b), (b, c):
        is_narrow = {end.name for end in ends} == {sender, receiver}
        bare_net.join(*ends, lab={**LINK, "rate": "10mbit"} if is_narrow else LINK)
    bare_net.start()
    with Paced(*download(bare_net)):
        assert_limited_by(bare_net, "segment", f"{sender} → {receiver}", f"the segment {sender} → {receiver}")


@pytest.mark.parametrize("edge, name", [("c", "server"), ("a", "client")])
def test_an_edges_memory(bare_net, edge, name):
    bare_net.add_line(lab={"rate": "400mbit", "rtt": "300ms"})
    bare_net.file["nodes"][edge]["memory"] = "16MiB"
    bare_net.start()
    with Stream(*download(bare_net)):
        assert_limited_by(bare_net, "memory", name, f"the `memory` of the {name}'s edge")


def test_the_receivers_leg(own_net):
    own_net.start()
    own_net["a"].throttle(own_net["client"], "5mbit")
    with Paced(*download(own_net)):
        assert_limited_by(own_net, "leg", "client", "the client's leg")


def test_the_senders_leg(own_net):
    own_net.start()
    own_net["server"].throttle(own_net["c"], "5mbit")
    own_net["c"].nft("table inet loss { chain in { type filter hook prerouting priority -400;"
                     " iifname to-server numgen inc mod 50 == 49 drop; }; }")
    with Paced(*download(own_net)):
        assert_limited_by(own_net, "leg", "server", "the server's leg")


def test_an_idle_flow_has_no_limit(net):
    download(net)
    eventually(lambda: net["a"].flows()[0]["age_s"] > 2, "a first look")
    [flow] = net["a"].flows()
    assert (flow["sending_limit"], flow["receiving_limit"], flow["receiving_bps"]) == (None, None, 0)


def test_the_dashboard_shows_the_limit_and_who_downloads(net):
    with Stream(*download(net, port=CAPPED)), Browser(net["a"]) as browser:
        browser.open(f"http://{LOOPBACK}/")
        browser.wait_for("#flows tbody tr", "the class backup")
        browser.wait_for("#sharing h2", "Sharing b → a")
        for busy in "10.1.0.2", "backup":
            browser.wait_for("#sharing .arriving tr", busy)
        assert browser.complaints() == []
        assert "Busiest hosts, a ← b: 10.1.0.2 at" in net["a"].cli("status")

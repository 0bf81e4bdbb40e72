"""`congestion: fixed`. Its speed is left to scripts/bench.

    client -- a == b -- server        on a link that loses a fifth of its packets
"""

import re
import signal
from pathlib import Path

import pytest
import yaml
from harness.host import NOBODY
from harness.load import Stream
from harness.node import LANE_PORT, RUN
from harness.traffic import MB, Transfer, assert_carries, connect
from harness.waiting import eventually

FIXED = {"congestion": "fixed", "rate": "40mbit"}
ASSORTED = Path(__file__).resolve().parents[2] / "examples" / "assorted.yaml"


def registered():
    return Path("/proc/sys/net/ipv4/tcp_available_congestion_control").read_text().split()


@pytest.mark.transports
def test_the_window_is_what_the_rate_needs_whatever_the_loss(bare_net, transport):
    net = bare_net
    a, b = net.add_pair(**FIXED, lab={"rate": "50mbit", "rtt": "20ms"})
    net.start()
    a.sh("ip link set to-b gso_max_segs 1")
    with b.dropping("iifname to-a numgen inc mod 5 0"), Stream(*connect(net["client"], net["server"])) as stream:
        stream.wait_for(5 * MB)
        segment = a.segment_to(b)
        assert segment["congestion"] == "fixed" and segment["loss"] > 0.1
        in_flight = 40e6 / 8 * 0.02
        if transport == "quic":
            assert 2 * in_flight < segment["window_bytes"] < 4 * in_flight
            return
        lanes = re.findall(r" shortpipe_\w+ .* cwnd:(\d+) .* pacing_rate (\d+)bps",
                           a.sh(f"ss -HOtni state established dport = {LANE_PORT}"))
        assert len(lanes) > 1
        for window, pace in lanes:
            assert int(window) * 1500 > 2 * in_flight and int(pace) == pytest.approx(40e6 * 1448 / 1500, rel=0.001)


def test_nodes_share_one_registration_and_restarts_add_none(bare_net):
    net = bare_net
    a, b, c = net.add_line(**FIXED)
    net.start()
    [name] = {lane.congestion for lane in eventually(lambda: b.lanes_to(c), "lanes") if "shortpipe" in lane.congestion}
    before = registered()
    for how in signal.SIGKILL, signal.SIGTERM:
        a.stop(how)
        assert name in {lane.congestion for lane in b.lanes_to(c)}
        net.start()
        assert_carries(net["client"], net["server"])
    assert registered() == before and before.count(name) == 1


def test_without_privilege_the_error_points_to_quic_which_needs_none(bare_net):
    net = bare_net
    a, b = (net.add_node(name, uid=NOBODY) for name in "ab")
    net.join(a, b, **FIXED)
    a.configure(net.file)
    result = a.attempt(*RUN, "--node", "a", uid=NOBODY)
    assert result.returncode == 2
    assert re.search(r"network.yaml:\d+:\d+: .*BPF is not allowed here.*`transport: quic`", result.stderr)
    doctor = a.attempt("shortpipe", "doctor", *RUN[2:], "--node", "a", uid=NOBODY)
    assert re.search("PROBLEM .*BPF is not allowed here", doctor.stdout)

    net.file["segments"][0]["transport"] = "quic"
    net.start()
    eventually(lambda: [a.segment_to(b)[key] for key in ("transport", "congestion")] == ["quic", "fixed"], "QUIC")
    with b.dropping(f"udp dport {LANE_PORT}"):
        eventually(lambda: "fixed is not available on this transport" in a.segment_to(b)["reason"], "a fallback")
        # A size that was set without privilege would be capped for good.
        capped = 2 * int(Path("/proc/sys/net/core/wmem_max").read_text())
        assert capped not in [lane.send_buffer for lane in a.lanes_to(b)]


def test_one_chain_of_cubic_quic_and_fixed_keeps_every_byte(bare_net):
    net = bare_net
    nodes = [net.add_edge("a", "client"), net.add_node("b"), net.add_node("c"), net.add_edge("d", "server")]
    for left, right, segment in zip(nodes, nodes[1:], yaml.safe_load(ASSORTED.read_text())["segments"]):
        del segment["between"]
        net.join(left, right, **segment)
    net.start()
    eventually(lambda: net["b"].segment_to(net["c"])["transport"] == "quic", "QUIC")
    client, server = connect(net["client"], net["server"])
    for transfer in [Transfer(client, server, 10 * MB, seed=1), Transfer(server, client, 10 * MB, seed=2)]:
        transfer.assert_arrives_whole()
    assert re.search(r"a → b .* cubic .* tcp .*b → c .* bbr .* quic .*c → d .* fixed .* tcp ",
                     net["a"].cli("trace", "d"), re.DOTALL)

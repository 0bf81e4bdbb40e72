"""`status`, `flows`, and the options of `run`.

    client -- a == b == c -- server        a:6000 is forwarded to server:5000
"""

import json
import re
import signal

import pytest
from harness.node import RUN
from harness.traffic import (KB, MB, Transfer, abort, assert_datagrams_pass, assert_reset, connect,
                             read_exactly)
from harness.waiting import DEADLINE, eventually


def topology(net):
    a, b, c = net.add_line()
    net.file["segments"][0].update(congestion="cubic", buffer="3MiB")
    net.add_forward("service", a, 6000, c, "10.3.0.2:5000")


def test_the_table_has_a_row_for_each_segment(net):
    table = net["b"].cli("status")
    assert re.search(r"SEGMENT +STATE +RTT +LOSS +SENDING .*CONGESTION +BUFFER .*WHY", table)
    assert re.search(r"b → a +up .* cubic +3(\.0+)? MiB", table)
    assert re.search(r"b → c +up .* bbr ", table)


def test_json_describes_the_node_and_its_segments(net):
    status = net["b"].status()
    assert status["node"] == "b"
    assert {"a", "c"} <= set(status["reachable"])
    assert status["memory"]["budget_bytes"] == 512 * 2**20
    assert sorted(segment["from"] + segment["to"] for segment in status["segments"]) == ["ba", "bc"]
    for segment in status["segments"]:
        assert (segment["state"], segment["error"]) == ("up", None)
        assert 0 <= segment["loss"] < 1
        assert segment["lanes"] >= 1
        assert segment["reason"]
    eventually(lambda: net["b"].status()["uptime_s"] > status["uptime_s"], "the uptime to grow")


def test_rate_round_trip_and_loss_follow_the_link(own_net):
    a, b = own_net["a"], own_net["b"]
    a.throttle(b, "20mbit")
    own_net.start()
    with b.dropping("iifname to-a meta length > 1000 numgen inc mod 50 0"):
        transfer = Transfer(*connect(own_net["client"], own_net["server"]), 100 * MB)

        def measured():
            transfer.read(200 * KB)
            out, back = a.segment_to(b), b.segment_to(a)
            return (2e6 < out["sending_bps"] < 25e6 and 2e6 < back["receiving_bps"] < 25e6
                    and back["sending_bps"] < 1e6 and 0 < out["min_rtt_ms"] <= out["rtt_ms"] < 1000
                    and 0.002 < out["loss"] < 0.5)
        eventually(measured, "status to show a lossy link of 20 Mbit/s")
    a.sh("tc qdisc del dev to-b root")
    transfer.assert_arrives_whole()


def test_a_segment_that_is_down_says_why(own_net):
    a, b = own_net["a"], own_net["b"]
    own_net.start()
    b.stop()
    eventually(lambda: "refused" in (a.segment_to(b)["error"] or "").lower(), "the failed redial to show")
    assert a.segment_to(b)["state"] == "down"
    assert not {"b", "c"} & set(a.status()["reachable"])
    assert re.search(r"a → b +down .*refused", a.cli("status"), re.IGNORECASE)


@pytest.mark.parametrize("flags, down", [([], r"a → b +down"), (["--json"], r'"state": ?"down"')],
                         ids=["table", "json"])
def test_watch_shows_a_change_until_it_is_interrupted(own_net, flags, down):
    own_net.start()
    a = own_net["a"]
    with open(a.files / "screen", "w") as screen:
        watch = a.spawn("shortpipe", "status", "--watch", *flags, stdout=screen)
    assert not re.search(down, eventually((a.files / "screen").read_text, "the first screen"))
    own_net["b"].stop()
    eventually(lambda: re.search(down, (a.files / "screen").read_text()), "the change to show")
    watch.send_signal(signal.SIGINT)
    assert watch.wait(DEADLINE) in (0, -signal.SIGINT, 128 + signal.SIGINT)


def test_flows_lists_a_split_flow_at_both_edges(net):
    client, server = connect(net["client"], net["server"], port=5001)
    for sender, receiver, size in (client, server, 3000), (server, client, 500):
        sender.sendall(bytes(size))
        read_exactly(receiver, size)
    source = "%s:%d" % client.getsockname()

    for edge, sizes in (net["a"], (3000, 500)), (net["c"], (500, 3000)):
        eventually(lambda: [(flow["sent_bytes"], flow["received_bytes"]) for flow in edge.flows()] == [sizes],
                   f"{edge.name} to count the bytes")
        [flow] = edge.flows()
        assert (flow["source"], flow["destination"], flow["forward"]) == (source, "10.3.0.2:5001", None)
        assert flow["chain"] in (["a", "b", "c"], ["c", "b", "a"])
        assert edge.status()["flows"] == 1
        assert re.search(rf"{source} .*10\.3\.0\.2:5001", edge.cli("flows"))
    assert net["b"].flows() == []


def test_flows_names_the_forward(net):
    connect(net["client"], net["server"], port=5000, via=("10.1.0.1", 6000))
    assert [flow["forward"] for flow in net["a"].flows()] == ["service"]
    assert "service" in net["a"].cli("flows")


def test_counters_follow_the_traffic(net):
    before = net["a"].status()["counters"]
    client, server = connect(net["client"], net["server"])
    abort(client)
    assert_reset(server)
    with pytest.raises(ConnectionRefusedError):
        net["client"].dial(("10.3.0.2", 9))
    assert_datagrams_pass(net["client"], net["server"])
    growth = {name: count - before[name] for name, count in net["a"].status()["counters"].items()}
    for name in "flows_opened", "flows_reset", "flows_refused", "packets_sent", "packets_received":
        assert growth[name] in (1, 2), name


@pytest.mark.parametrize("command", ["status", "flows"])
def test_without_a_daemon_the_error_names_the_socket(net, command):
    result = net["a"].attempt("shortpipe", command, "--socket", "/run/absent.sock")
    assert result.returncode > 0
    assert "/run/absent.sock" in result.stderr


def test_run_takes_its_arguments_from_the_environment(own_net):
    b = own_net["b"]
    b.configure(own_net.file)
    b.launch("shortpipe", "run",
             env=dict(SHORTPIPE_CONFIG="network.yaml", SHORTPIPE_NODE="b", SHORTPIPE_KEY_FILE="node.key"))
    b.wait_until_running()
    own_net.start()


def test_flags_win_over_the_environment(own_net):
    b = own_net["b"]
    b.configure(own_net.file)
    b.start(env=dict(SHORTPIPE_CONFIG="absent.yaml", SHORTPIPE_NODE="a", SHORTPIPE_KEY_FILE="absent.key"))
    assert b.status()["node"] == "b"


def test_socket_moves_the_control_socket_which_goes_with_the_daemon(own_net):
    b = own_net["b"]
    b.configure(own_net.file)
    b.launch(*RUN, "--node", "b", "--socket", "control.sock")
    b.wait_until_running("--socket", "control.sock")
    assert json.loads(b.cli("flows", "--json", "--socket", "control.sock")) == {"flows": []}
    assert b.attempt("shortpipe", "status").returncode > 0
    b.stop()
    assert not (b.files / "control.sock").exists()


def test_log_level_chooses_how_much_is_said_and_keys_never_are(own_net):
    a, b, c = own_net.nodes
    for node, level in (c, "error"), (a, "debug"):
        node.configure(own_net.file)
        node.start("--log-level", level)
    own_net.start()
    Transfer(*connect(own_net["client"], own_net["server"]), MB).assert_arrives_whole()
    assert c.log() == ""
    eventually(lambda: "10.3.0.2" in a.log(), "the flow's log line")
    assert (a.files / "node.key").read_text().strip()[-20:] not in a.log()


@pytest.mark.parametrize("arguments, complaint", [
    ("absent.yaml --node b --key-file node.key", "absent.yaml"),
    ("network.yaml --node nowhere --key-file node.key", "nowhere"),
    ("network.yaml --node a --key-file node.key", "key"),
    ("network.yaml --node b --key-file absent.key", "absent.key"),
    ("network.yaml --node b --key-file node.key --log-level loud", "loud"),
])
def test_run_refuses_bad_arguments(net, arguments, complaint):
    result = net["b"].attempt("shortpipe", "run", *arguments.split(), "--socket", "other.sock")
    assert result.returncode == 2
    assert complaint in result.stderr

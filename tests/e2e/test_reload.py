"""A running network takes a new file.

    client -- a == b == c -- server
"""

import copy
import signal

import pytest
import yaml
from harness.load import Stream
from harness.node import RUN
from harness.traffic import MB, assert_carries, assert_reset, assert_talks, connect, is_split
from harness.waiting import eventually


def topology(net):
    net.add_line()


def new_flow(net, **options):
    return connect(net["client"], net["server"], **options)


def versions_seen_by(node):
    status = node.status()
    return {status["file"], *(other["file"] for other in status["nodes"])}


def tunnel_port_179(net):
    net.file["rules"] = [{"match": {"port": 179}, "mode": "tunnel"}]


@pytest.mark.parametrize("how", ["command", "SIGHUP", "watch"])
def test_a_new_rule_holds_for_new_flows_and_spares_the_old(own_net, how):
    net, a = own_net, own_net["a"]
    net.start(*["--watch"] * (how == "watch"))
    old = new_flow(net, port=179)
    tunnel_port_179(net)
    a.configure(net.file)
    if how == "command":
        assert a.status()["file"] not in a.cli("reload")
    elif how == "SIGHUP":
        a.daemon.send_signal(signal.SIGHUP)
    eventually(lambda: a.counter("reloads"), "the reload")
    assert not is_split(a, new_flow(net, port=179)[0])
    assert is_split(a, old[0])
    assert_talks(*old)
    assert a.counter("lanes_broken") == 0


def test_watch_sees_the_swap_of_a_kubernetes_config_map(own_net):
    net, a = own_net, own_net["a"]

    def publish(version):
        a.sh(f"mkdir ..{version}")
        a.write(f"..{version}/network.yaml", yaml.safe_dump(net.file))
        a.sh(f"touch -d 2020-01-01 ..{version}/*; ln -s ..{version} ..data_tmp; mv -T ..data_tmp ..data")

    publish(1)
    a.sh("ln -s ..data/network.yaml network.yaml")
    a.launch(*RUN, "--node", "a", "--watch")
    a.wait_until_running()
    net.start()
    tunnel_port_179(net)
    publish(2)
    eventually(lambda: a.counter("reloads"), "the reload")
    assert not is_split(a, new_flow(net, port=179)[0])


@pytest.mark.parametrize("spoil, message", [
    (lambda file: file["segments"][0].update(congestoin="bbr"), "did you mean 'congestion'"),
    (lambda file: file["segments"][0].update(congestion="nonesuch"), "nonesuch"),
    (lambda file: file["nodes"]["a"].update(listen="0.0.0.0:7000"), "'listen'"),
    (lambda file: file["nodes"]["a"].update(http="127.0.0.1:9743"), "'http' needs a restart"),
    (lambda file: [file["nodes"]["a"].pop(key) for key in ("ip", "subnets")], "needs a restart"),
    (lambda file: file.clear(), "network.yaml"),
])
@pytest.mark.sanitized
def test_a_bad_file_leaves_the_old_one_running(net, spoil, message):
    a = net["a"]
    flow, before = new_flow(net), a.status()
    file = copy.deepcopy(net.file)
    spoil(file)
    a.configure(file)
    result = a.attempt("shortpipe", "reload")
    a.configure(net.file)
    assert result.returncode == 2 and message in result.stderr
    assert a.status()["file"] == before["file"]
    assert a.counter("reloads_refused") == before["counters"]["reloads_refused"] + 1
    assert_talks(*flow)
    assert_carries(net["client"], net["server"])


def test_reload_without_a_daemon_fails(net):
    result = net["client"].attempt("shortpipe", "reload")
    assert result.returncode == 1 and "no daemon answers" in result.stderr


def test_nodes_on_different_files_work_together_and_status_shows_it(own_net):
    net, (a, b, c) = own_net, own_net.nodes
    net.start()
    assert len(versions_seen_by(c)) == 1 and ", but " not in c.cli("status")
    tunnel_port_179(net)
    net.reload(a)
    eventually(lambda: len(versions_seen_by(c)) == 2, "c to hear of the difference")
    assert f", but a has {a.status()['file']}" in c.cli("status")
    assert_carries(net["client"], net["server"])
    net.reload(b, c)
    eventually(lambda: len(versions_seen_by(c)) == 1, "the difference to go")


@pytest.mark.parametrize("name", ["a", "b", "c"])
@pytest.mark.transports("tcp", "quic")
def test_rotating_a_key_drops_no_flow(own_net, name):
    net, node = own_net, own_net[name]
    net.start()
    old, new = node.public_key, node.new_key("new.key")
    with Stream(*new_flow(net)) as stream:
        net.file["nodes"][name]["public_key"] = [old, new]
        net.reload()
        node.sh("mv new.key node.key")
        net.reload(node)
        net.file["nodes"][name]["public_key"] = new
        net.reload()
        stream.wait_for(100 * MB)
    net.wait_until_ready()
    assert_carries(net["client"], net["server"])


@pytest.mark.parametrize("name", ["a", "c"], ids=["dialler", "listener"])
@pytest.mark.transports("tcp", "quic")
@pytest.mark.sanitized
def test_the_lanes_of_a_removed_key_close_at_once(own_net, name):
    net, b, node = own_net, own_net["b"], own_net[name]
    net.start()
    net.file["nodes"][name]["public_key"] = b.new_key("other.key")
    net.reload(b)
    assert b.segment_to(node)["state"] == "down"
    eventually(lambda: b.counter("lanes_unknown_key"), "b to refuse the old key")
    assert b.segment_to(node)["state"] == "down"


@pytest.mark.transports("tcp", "quic")
@pytest.mark.sanitized
def test_a_node_joins_takes_the_traffic_and_the_old_one_leaves(own_net):
    net, (a, b, c) = own_net, own_net.nodes
    net.start()
    with Stream(*new_flow(net)) as stream:
        net.join(a, net.add_node("d"), c)
        net.file["chains"] = [["a", "d", "c"]]
        net.reload(a, b, c)
        net.start()
        eventually(lambda: a.flows()[0]["chain"] == ["a", "d", "c"], "the flow to take the new chain")
        eventually(lambda: "route to c moves from [a > b > c] to [a > d > c]" in a.log(), "the move to be logged")
        del net.file["nodes"]["b"], net.file["segments"][:2]
        net.reload(a, c)
        # b still dials c, so a connection that is yet to be refused may be there at any moment.
        eventually(lambda: not b.status()["reachable"] and not a.lanes_to(b) and not c.lanes_to(b), "b to be shut out")
        stream.wait_for(100 * MB)


def test_a_segments_settings_change_under_a_flow(own_net):
    net, (a, b, _) = own_net, own_net.nodes
    net.start()
    with Stream(*new_flow(net)) as stream:
        net.file["segments"][0].update(congestion="reno", lanes=3)
        net.reload()
        eventually(lambda: [lane.congestion for lane in a.lanes_to(b)] == ["reno"] * 4, "the new settings")
        stream.wait_for(50 * MB)


def test_the_flows_of_a_removed_edge_are_reset(own_net):
    net, (a, b, _) = own_net, own_net.nodes
    net.start("--path-timeout=1s")
    ends = new_flow(net)
    del net.file["nodes"]["c"], net.file["segments"][1]
    net.reload(a, b)
    for end in ends:
        assert_reset(end)

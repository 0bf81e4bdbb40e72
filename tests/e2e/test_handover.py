"""A new process takes a running one's place.

    client -- a == b == c -- server
"""

import os
import re
import shutil
import signal
import socket
from collections import Counter

import pytest
from harness import edge_drills
from harness.host import NOBODY, SHORTPIPE
from harness.load import Stream
from harness.node import RUN
from harness.traffic import (MB, SMALL_RECEIVE_BUFFER, Transfer, assert_carries, assert_reset, assert_talks, connect,
                             fill, is_split, read_exactly, read_to_end)
from harness.waiting import DEADLINE, eventually

TUNNELLED, BONDED, FORWARDED = 179, 6001, 5000
TAKE_OVER = [*RUN, "--node", "a", "--take-over"]


def topology(net):
    a, _, c = net.add_line()
    net.file["rules"] = [{"match": {"port": TUNNELLED}, "mode": "tunnel"}, {"match": {"port": BONDED}, "paths": "bond"}]
    net.add_forward("db", a, 6000, c, f"10.3.0.2:{FORWARDED}")


def one_of_each_kind(net):
    client, server, a, c = (net[name] for name in ("client", "server", "a", "c"))
    return [connect(client, server), connect(client, server, 6), connect(server, client), connect(a, c),
            connect(client, server, port=TUNNELLED), connect(client, server, port=BONDED),
            connect(client, server, port=FORWARDED, via=(a.lan_ip[4], 6000))]


def host_state(node):
    return sorted(node.sh("ip -brief address; ip rule; ip -6 rule; ip route show table all; nft -s list ruleset")
                  .splitlines())


@pytest.mark.transports("auto", "tcp", "quic")
def test_every_kind_of_flow_outlives_a_hand_over_of_each_node(own_net):
    own_net.start()
    # More than a flow's sockets hold, so each has bytes under way at every hand-over.
    transfers = [Transfer(*ends, 16 * MB) for near, far in one_of_each_kind(own_net)
                 for ends in ((near, far), (far, near))]
    for megabyte in range(16):
        if megabyte < len(own_net.nodes):
            own_net.nodes[megabyte].take_over()
        for transfer in transfers:
            transfer.read(MB)
    for transfer in transfers:
        transfer.assert_arrives_whole()
    for node in own_net.nodes:
        assert (node.counter("handovers"), node.counter("flows_reset")) == (1, 0)
    for pair in one_of_each_kind(own_net):
        assert_talks(*pair)


@pytest.mark.sanitized
def test_stalled_and_half_closed_flows_keep_their_bytes(own_net):
    own_net.start()
    client, server = connect(own_net["client"], own_net["server"], options=[SMALL_RECEIVE_BUFFER])
    client.sendall(b"request")
    client.shutdown(socket.SHUT_WR)
    written = fill(server)
    server.shutdown(socket.SHUT_WR)
    for name in "acac":
        own_net[name].take_over()
    assert read_to_end(server) == b"request"
    assert read_to_end(client) == bytes(written)


def test_a_connection_that_is_still_being_made_is_made(own_net):
    own_net.start()
    server = own_net["server"]
    listener = server.listen(server.ip[4])
    client = own_net["client"].socket()
    with server.dropping("tcp flags syn"):
        client.setblocking(False)
        client.connect_ex(listener.getsockname())
        eventually(own_net["c"].flows, "the far edge to dial")
        for name in "ac":
            own_net[name].take_over()
    client.settimeout(DEADLINE)
    assert_talks(client, server.accept(listener))


@pytest.mark.slow
def test_no_connection_is_reset_or_refused_under_load(bare_net):
    edge_drills.hand_overs_under_load(bare_net, flows=1000)


@pytest.mark.slow
def test_descriptors_do_not_pile_up(bare_net):
    assert edge_drills.many_hand_overs(bare_net, times=12)["growth_descriptors"] <= 8  # lanes come and go


def test_the_last_process_leaves_the_host_as_the_first_found_it(own_net):
    a = own_net["a"]
    before = host_state(a)
    own_net.start()
    running = host_state(a)
    a.take_over()
    assert host_state(a) == running
    a.stop()
    assert host_state(a) == before and not a.sh("find /run -name control.sock")


def test_with_no_daemon_it_just_starts(own_net):
    own_net.start("--take-over")
    own_net["a"].stop(signal.SIGKILL)
    own_net.start("--take-over")
    assert_carries(own_net["client"], own_net["server"])
    assert own_net["a"].counter("handovers") == 0


def test_it_makes_the_changes_that_a_reload_refuses(own_net):
    own_net.start()
    a, b, _ = own_net.nodes
    pair = connect(own_net["client"], own_net["server"])
    own_net.file["nodes"]["a"]["http"] = "127.0.0.1:9000"
    own_net.file["nodes"]["b"].update(address=f"{b.underlay}:7444", ip="10.253.0.2")
    for node in own_net.nodes:
        node.configure(own_net.file)
    assert "shortpipe upgrade" in b.attempt("shortpipe", "reload").stderr
    for node in own_net.nodes:
        node.take_over()
    assert_talks(*pair)
    assert re.findall(r":(744\d)\b", b.sh("ss -Hltun")) == ["7444", "7444"]
    a.dial(("127.0.0.1", 9000))
    b.ip = {4: "10.253.0.2"}
    assert_carries(own_net["client"], b)

    del own_net.file["nodes"]["b"]["ip"]
    b.configure(own_net.file)
    b.take_over()
    eventually(lambda: "shortpipe" not in "".join(host_state(b)), "b to be a transit node again")
    assert "lookup 2" not in b.sh("ip rule") and len(b.sh("ip rule").splitlines()) == 3
    assert_talks(*pair)


def test_a_flow_that_the_new_file_has_no_place_for_is_reset(own_net):
    own_net.start()
    a = own_net["a"]
    kept, dropped = (connect(own_net["client"], own_net["server"], version) for version in (4, 6))
    own_net.file["nodes"]["a"]["subnets"] = ["10.1.0.0/24"]
    a.configure(own_net.file)
    a.take_over()
    assert_talks(*kept)
    for end in dropped:
        assert_reset(end)


@pytest.mark.parametrize("spoil, flags, code, cause", [
    ("echo 'nodes: [' >network.yaml", [], 2, "network.yaml"),
    ("rm node.key; shortpipe keygen node.key", [], 2, "key"),
    ("true", ["--http", "192.0.2.1:80"], 1, "192.0.2.1")], ids=["file", "key", "address"])
def test_the_old_process_goes_on_if_the_new_one_cannot_start(own_net, spoil, flags, code, cause):
    own_net.start()
    a = own_net["a"]
    before = host_state(a)
    with Stream(*connect(own_net["client"], own_net["server"])) as stream:
        a.sh(spoil)
        result = a.attempt(*TAKE_OVER, *flags)
        assert result.returncode == code and cause in result.stderr
        stream.wait_for(10 * MB)
    assert host_state(a) == before
    assert_carries(own_net["client"], own_net["server"])


def steps_in(trace):
    """Between the request and the commitment: each send, and the first system call of each other kind."""
    counts, steps = Counter(), None
    for call, arguments in re.findall(r"^(\w+)\((.*)", trace, re.MULTILINE):
        counts[call] += 1
        if '"take-over ' in arguments:
            steps = []
        if steps is not None and (call.startswith("send") or call not in dict(steps)):
            steps.append((call, counts[call]))
        if '"ready ' in arguments:
            return steps
    raise AssertionError("the trace shows no hand-over")


@pytest.mark.slow
def test_the_new_process_may_be_killed_at_any_step(own_net):
    own_net.start()
    a = own_net["a"]
    pairs = one_of_each_kind(own_net)
    # With a change, so that the new process has something to leave half done.
    changed = {**own_net.file, "nodes": {**own_net.file["nodes"], "a": {**own_net.file["nodes"]["a"],
                                                                        "masquerade": True}}}
    # The allocator's calls differ from run to run.
    strace = ["strace", "-D", "-o", "trace", "-e", "trace=!%memory,futex"]
    a.take_over()
    with Stream(*pairs.pop()) as stream:
        a.configure(changed)
        a.take_over(under=strace)
        trace = eventually(lambda: '"ready ' in (text := (a.files / "trace").read_text()) and text, "the trace")
        a.configure(own_net.file)
        a.take_over()
        before = host_state(a)
        a.configure(changed)
        steps = steps_in(trace)
        assert '"changing' in trace and len(steps) > 10
        for call, count in steps:
            result = a.attempt(*strace, "-e", f"inject={call}:error=EIO:signal=KILL:when={count}", *TAKE_OVER)
            assert result.returncode == -signal.SIGKILL, (call, count)
            stream.wait_for(MB)
            for pair in pairs:
                assert_talks(*pair)
            assert is_split(a, connect(own_net["client"], own_net["server"])[0])
        eventually(lambda: host_state(a) == before, "the host to be as the old process set it up")
    assert a.counter("handovers_failed") >= len(steps) - 1 and a.counter("flows_reset") == 0


@pytest.mark.slow
def test_the_old_process_gives_up_on_one_that_hangs(own_net):
    own_net.start()
    a = own_net["a"]
    with Stream(*connect(own_net["client"], own_net["server"])) as stream:
        result = a.attempt("strace", "-o", "trace", "-e", "inject=recvmsg:delay_exit=7s:when=1", *TAKE_OVER)
        assert result.returncode == 1 and "given up" in result.stderr
        stream.wait_for(10 * MB)
    assert a.counter("handovers_failed") == 1
    assert_carries(own_net["client"], own_net["server"])


def test_a_process_with_another_name_is_refused(own_net):
    own_net.start()
    a, b, _ = own_net.nodes
    shutil.copy(b.files / "node.key", a.files / "b.key")
    result = a.attempt("shortpipe", "run", "network.yaml", "--node", "b", "--key-file", "b.key", "--take-over")
    assert result.returncode == 1 and "it is the node a, not b" in result.stderr
    assert_carries(own_net["client"], own_net["server"])


def test_a_node_without_privilege_hands_its_forwards_over(bare_net):
    a, b = bare_net.add_node("a", uid=NOBODY), bare_net.add_node("b", uid=NOBODY)
    bare_net.join(a, b)
    bare_net.add_forward("db", a, 6000, b, f"127.0.0.1:{FORWARDED}")
    bare_net.start()
    b.ip = {4: "127.0.0.1"}
    transfer = Transfer(*connect(a, b, port=FORWARDED, via=("127.0.0.1", 6000)), 50 * MB)
    for node in a, b:
        transfer.read(10 * MB)
        node.take_over()
    transfer.assert_arrives_whole()


@pytest.fixture
def installed(own_net):
    """Node a, whose program is a file that can be replaced."""
    a = own_net["a"]
    a.configure(own_net.file)
    a.sh("ln -s /run/bin/shortpipe program")
    a.launch("./program", *RUN[1:], "--node", "a")
    a.wait_until_running()
    own_net.start()
    return a


def test_upgrade_runs_the_program_that_is_now_at_the_path(own_net, installed):
    a = installed
    client, server = connect(own_net["client"], own_net["server"])
    a.sh("rm program; cp /run/bin/shortpipe program")
    for handovers in 1, 2:
        pid, flows = a.upgrade()
        assert flows == 1
        assert os.path.samefile(f"/proc/{pid}/exe", a.files / "program") and a.counter("handovers") == handovers
        assert_talks(client, server)
    assert a.running.wait(DEADLINE) == 0
    a.take_over()
    assert_talks(client, server)


@pytest.mark.parametrize("spoil, code, cause", [
    ("echo 'colour: red' >>network.yaml", 2, "colour"),
    ("rm program", 1, "No such file"),
    ("ln -sf /bin/false program", 1, "exited with 1")], ids=["file", "missing", "broken"])
def test_upgrade_says_why_it_failed(own_net, installed, spoil, code, cause):
    pair = connect(own_net["client"], own_net["server"])
    installed.sh(spoil)
    result = installed.attempt("shortpipe", "upgrade")
    assert result.returncode == code and cause in result.stderr
    assert_talks(*pair)


def test_the_first_release_is_left_running(own_net):
    a = own_net["a"]
    own_net.file = {key: own_net.file[key] for key in ("nodes", "segments")}
    shutil.copy(SHORTPIPE.parent / "released/shortpipe", a.files / "released")
    a.configure(own_net.file)
    a.launch("./released", *RUN[1:], "--node", "a")
    a.wait_until_running()
    for command in TAKE_OVER, ["shortpipe", "upgrade"]:
        result = a.attempt(*command)
        assert result.returncode == 1 and "restart it instead" in result.stderr
    a.assert_alive()
    a.stop()


def test_a_connection_waits_while_the_only_transit_node_restarts(own_net):
    own_net.start()
    a, b, _ = own_net.nodes
    server = own_net["server"]
    b.stop(signal.SIGKILL)
    eventually(lambda: not a.status()["reachable"], "the path to be down")
    listener, client = server.listen(server.ip[4]), own_net["client"].socket()
    client.setblocking(False)
    client.connect_ex(listener.getsockname())
    forwarded_listener, forwarded = server.listen(server.ip[4], FORWARDED), a.dial(("127.0.0.1", 6000))
    forwarded.sendall(b"early")
    b.start()
    client.settimeout(DEADLINE)
    assert_talks(client, server.accept(listener))
    assert read_exactly(server.accept(forwarded_listener), 5) == b"early"
    assert a.counter("flows_refused") == 0

"""The log's formats, its line for each flow, and a standard error that nobody reads.

client -- a == b == c -- server       a logs JSON, and c text
"""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import pytest

from harness.node import RUN
from harness.traffic import abort, assert_reset, assert_talks, connect, read_exactly, read_to_end
from harness.waiting import DEADLINE, eventually
from harness.web import LOOPBACK, get, metrics


def topology(net):
    a, _, c = net.add_line()
    net.add_forward("db", a, 5432, c, "10.3.0.2:5432")
    a.configure(net.file)
    a.start(env={"SHORTPIPE_LOG_FORMAT": "json", "TZ": "JST-9"})


def entries(text):
    return [json.loads(line) for line in text.splitlines()]


def source_of(client):
    return "{}:{}".format(*client.getsockname())


def entry_for(node, source):
    [entry] = eventually(lambda: [entry for entry in entries(node.log()) if entry.get("source") == source],
                         "the flow's entry")
    return entry


def line_for(node, source):
    [line] = eventually(lambda: re.findall(rf".* info: flow {source} .*", node.log()), "the flow's line")
    return line


def test_every_json_line_has_its_time_in_utc(net):
    first = entries(net["a"].log())[0]
    assert list(first) == ["time", "level", "message"] and first["level"] == "info"
    assert abs(datetime.now(timezone.utc) - datetime.fromisoformat(first["time"])) < timedelta(hours=1)


def test_both_edges_log_a_finished_flow(net):
    client, server = connect(net["client"], net["server"], port=80)
    source = source_of(client)
    client.sendall(bytes(100))
    read_exactly(server, 100)
    server.sendall(bytes(2048))
    server.close()
    read_to_end(client)
    client.close()

    entry = entry_for(net["a"], source)
    assert 0 < entry["duration_s"] < DEADLINE
    assert entry == entry | {
        "level": "info", "event": "flow", "destination": "10.3.0.2:80", "forward": None,
        "chain": ["a", "b", "c"], "edge": "entry", "sent_bytes": 100, "received_bytes": 2048,
        "ended_by": "server", "reason": "finished"}
    assert re.search(r" to 10.3.0.2:80 via a > b > c: sent 2 KiB, received 100 B in [\d.]+ m?s; "
                     "ended by the server: finished$", line_for(net["c"], source))
    assert source not in net["b"].log()


@pytest.mark.parametrize("ender", ["client", "server"])
def test_both_edges_agree_on_who_reset_a_flow(net, ender):
    client, server = connect(net["client"], net["server"])
    source = source_of(client)
    assert_talks(client, server)
    abort(client if ender == "client" else server)
    assert entry_for(net["a"], source)["ended_by"] == ender
    assert line_for(net["c"], source).endswith(f"ended by the {ender}: reset")


def test_a_forward_whose_server_refuses(net):
    client = net["client"].socket()
    client.bind((net["client"].ip[4], 0))
    source = source_of(client)
    with pytest.raises(ConnectionResetError):
        client.connect((net["a"].lan_ip[4], 5432))
        client.recv(1)
    entry = entry_for(net["a"], source)
    assert (entry["forward"], entry["ended_by"], entry["reason"]) == ("db", "server", "refused")


def test_a_stopping_edge_logs_the_flows_that_it_ends(own_net):
    own_net.start("--drain-timeout", "0s")
    client, server = connect(own_net["client"], own_net["server"])
    source = source_of(client)
    assert_talks(client, server)
    own_net["c"].stop()
    assert_reset(client)
    assert line_for(own_net["c"], source).endswith("ended by the exit: stopping")
    assert entry_for(own_net["a"], source)["message"].endswith("ended by the exit: stopping")


def test_an_unknown_format_is_refused(net):
    result = net["a"].attempt(*RUN, "--node", "a", "--log-format", "xml")
    assert result.returncode == 2 and "text,json" in result.stderr


def test_a_blocked_log_stops_neither_flows_nor_the_exit(bare_net):
    # Long names make long lines, so that fewer flows fill the backlog.
    a, b = bare_net.add_node("a", http=LOOPBACK), bare_net.add_node("b")
    bare_net.join(a, b)
    bare_net.add_forward("f" * 63, a, 8000, b, "127.0.0.1:8000")
    listener = b.listen("127.0.0.1", 8000)
    a.configure(bare_net.file)
    a.daemon = a.spawn(*RUN, "--node", "a", "--log-format", "json", stderr=subprocess.PIPE)
    a.wait_until_running()
    bare_net.start("--log-level", "warn")

    def pass_flows(count):
        for _ in range(count // 100):
            clients = [a.dial(("127.0.0.1", 8000)) for _ in range(100)]
            for _ in clients:
                b.accept(listener).close()
            for client in clients:
                assert client.recv(1) == b""
                client.close()
    flows = 7500
    pass_flows(flows)
    eventually(lambda: metrics(a)["shortpipe_flows"] == 0, "the flows to end")
    dropped = metrics(a)["shortpipe_log_lines_dropped_total"]
    assert dropped > 0 and get(a, "/healthz").status == 200

    # Once it is read again, the log accounts for every flow.
    with ThreadPoolExecutor(1) as pool:
        daemon = a.daemon
        reading = pool.submit(daemon.stderr.read)
        a.stop()
        log = entries(reading.result())
    assert sum(entry.get("event") == "flow" for entry in log) == flows - dropped
    assert any(entry["message"].startswith(f"dropped {dropped:.0f} log lines") for entry in log)
    assert any(entry["message"] == "a is stopping" for entry in log)

    a.daemon = a.spawn(*RUN, "--node", "a", stderr=subprocess.PIPE)
    a.wait_until_running()
    bare_net.wait_until_ready()
    pass_flows(500)
    a.stop()

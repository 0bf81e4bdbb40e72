"""The probes, the metrics and the HTTP server's limits.

client -- a == b == c -- server       a serves HTTP on loopback, and b on every address
"""

import json
import re
import select
import signal
import socket
import time
from pathlib import Path

import pytest
import yaml

from harness.node import RUN
from harness.traffic import MB, Transfer, assert_talks, connect, read_to_end
from harness.waiting import DEADLINE, eventually
from harness.web import HTTP, LOOPBACK, exchange, get, metrics

ROOT = Path(__file__).resolve().parents[2]
ALERTS = ROOT / "monitoring" / "alerts.yaml"
A_TO_B = '{from="a",to="b",segment=""}'
BONDED = 5999
HEALTH = "GET /healthz HTTP/1.1\r\n\r\n"


def topology(net):
    net.add_line()
    net.file["nodes"]["a"]["http"] = LOOPBACK
    net.file["nodes"]["b"]["http"] = "[::]:9743"
    net.file["rules"] = [{"match": {"port": BONDED}, "paths": "bond"}]


def test_ready_only_with_a_segment_and_until_stopping(own_net):
    a, b = own_net["a"], own_net["b"]
    a.configure(own_net.file)
    a.start()
    assert get(a, "/healthz").status == 200
    answer = get(a, "/readyz")
    assert (answer.status, answer.text) == (503, "no segment is up\n")

    own_net.start()
    eventually(lambda: get(b, "/readyz").status == 200 == get(a, "/readyz").status, "a and b to be ready")
    assert_talks(*connect(own_net["client"], own_net["server"]))
    probe = a.dial(HTTP)
    a.daemon.send_signal(signal.SIGTERM)
    eventually(lambda: exchange(probe, "GET /readyz HTTP/1.1\r\n\r\n").text == "stopping\n", "a to say so")
    assert exchange(probe, HEALTH).status == 200
    own_net["client"].close_sockets()
    own_net["server"].close_sockets()
    assert a.daemon.wait(DEADLINE) == 0
    a.daemon = None
    eventually(lambda: metrics(b)['shortpipe_segment_up{from="b",to="a",segment=""}'] == 0, "b to notice")
    eventually(lambda: metrics(b)['shortpipe_node_reachable{from="b",to="a"}'] == 0, "a to be unreachable")


def test_a_taken_port_stops_the_start(own_net):
    a = own_net["a"]
    a.configure(own_net.file)
    a.listen(*HTTP)
    result = a.attempt(*RUN, "--node", "a")
    assert result.returncode == 1
    assert f"{LOOPBACK}: Address already in use" in result.stderr.splitlines()[-1]


def test_nothing_listens_without_the_key(net):
    with pytest.raises(ConnectionRefusedError):
        net["c"].dial(HTTP)


@pytest.mark.sanitized
def test_metrics_follow_the_traffic_and_agree_with_status(net):
    a = net["a"]
    before = metrics(a)
    client, server = connect(net["client"], net["server"])
    Transfer(client, server, 5 * MB).assert_arrives_whole()

    def grown(name):
        return metrics(a)[name] - before[name]
    eventually(lambda: grown("shortpipe_segment_sent_bytes_total" + A_TO_B) > 5 * MB, "the bytes to count")
    assert grown("shortpipe_segment_sent_bytes_total" + A_TO_B) < 10 * MB
    assert grown("shortpipe_segment_received_bytes_total" + A_TO_B) < MB
    assert grown("shortpipe_flows_opened_total") == 1

    def counters():
        now = metrics(a)
        return {name: now[f"shortpipe_{name}_total"] for name in a.status()["counters"]}
    eventually(lambda: counters() == a.status()["counters"], "the counters to agree")
    now = metrics(a)
    assert now["shortpipe_flows"] == now["shortpipe_ready"] == now["shortpipe_segment_up" + A_TO_B] == 1
    assert now["shortpipe_memory_budget_bytes"] == a.status()["memory"]["budget_bytes"]
    assert 0 < now["shortpipe_segment_rtt_seconds" + A_TO_B] < 1
    assert not any(net["client"].ip[4] in name for name in now)


def test_metrics_are_clean_and_documented(net):
    text = get(net["a"], "/metrics").text
    result = net["a"].attempt("promtool", "check", "metrics", input=text)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    names = set(re.findall(r"^# TYPE (\S+)", text, re.MULTILINE))
    assert all(name.startswith("shortpipe_") for name in names)
    of_status = {f"shortpipe_{name}_total" for name in net["a"].status()["counters"]}
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    assert set(re.findall(r"`(shortpipe_[a-z_]+)`", manual)) == names - of_status


def test_alerts_and_grafana_use_real_names_and_labels(net):
    a = net["a"]
    rules = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
    grafana = json.loads((ROOT / "monitoring" / "grafana.json").read_text())
    targets = [target for panel in grafana["panels"] for target in panel["targets"]]
    uses = [(rule["expr"], re.findall(r"\$labels\.(\w+)", str(rule["annotations"]))) for rule in rules]
    uses += [(target["expr"], re.findall(r"{{(\w+)}}", target["legendFormat"])) for target in targets]
    uses += [(variable["query"], []) for variable in grafana["templating"]["list"]]

    assert_talks(*connect(net["client"], net["server"], port=BONDED))
    eventually(lambda: any(name.startswith("shortpipe_path_") for name in metrics(a)), "a path to have figures")
    labels_of = {sample.partition("{")[0]: set(re.findall(r'(\w+)="', sample)) for sample in metrics(a)}
    for expression, labels in uses:
        names = re.findall(r"shortpipe_\w+", expression)
        assert set(names) <= set(labels_of), expression
        assert set(labels) <= {"instance"}.union(*(labels_of[name] for name in names)), expression

    # Prometheus's own parser reads each panel's query, as a recording rule.
    recorded = [{"record": f"panel:query{n}", "expr": target["expr"].replace("$__rate_interval", "1m")}
                for n, target in enumerate(targets)]
    a.write("rules.yaml", yaml.safe_dump({"groups": [{"name": "all", "rules": rules + recorded}]}))
    assert f"{len(rules + recorded)} rules found" in a.run("promtool", "check", "rules", "rules.yaml")


def test_each_alert_fires_on_its_fault_and_not_on_a_healthy_node(net):
    a = net["a"]
    eventually(lambda: metrics(a)['shortpipe_node_reachable{from="a",to="c"}'], "the metrics to settle")
    healthy = {name: f"{value}x30" for name, value in metrics(a).items()} | {'up{job="shortpipe"}': "1x30"}
    busy = {"shortpipe_segment_wire_received_bytes_total" + A_TO_B: "0+1000000x30"}
    at_rest = {"shortpipe_segment_metered" + A_TO_B: "1x30",
               "shortpipe_segment_wire_sent_bytes_total" + A_TO_B: "0+7000x30"}
    faults = {
        "NodeDown": {'up{job="shortpipe"}': "0x30"},
        "NodeUnreachable": {'shortpipe_node_reachable{from="a",to="c"}': "0x30"},
        "SegmentDown": {"shortpipe_segment_up" + A_TO_B: "0x30"},
        "SegmentFlapping": {"shortpipe_segment_up" + A_TO_B: "1 0 " * 15 + "1"},
        "SegmentFallback": {"shortpipe_segment_fallback" + A_TO_B: "1x30"},
        "SegmentLossy": {"shortpipe_segment_loss_ratio" + A_TO_B: "0.2x30",
                         "shortpipe_segment_sent_bytes_total" + A_TO_B: "0+60000000x30"},
        "SegmentBufferLimited": {"shortpipe_segment_buffer_limited_seconds" + A_TO_B: "0+60x30"},
        "MeteredSegmentInUse": {"shortpipe_segment_metered" + A_TO_B: "1x30"} | busy,
        "CpuSaturated": {"shortpipe_loop_cpu_seconds_total": "0+59x30"},
        "MemoryFull": {"shortpipe_memory_used_bytes": healthy["shortpipe_memory_budget_bytes"]},
        "FlowsOverLimit": {"shortpipe_out_of_descriptors_total": "0+1x30"},
        "UnknownKey": {"shortpipe_lanes_unknown_key_total": "0+60x30"},
        "PathShunned": {"shortpipe_shunned_paths": "1x30"},
        "NameClash": {"shortpipe_name_clash": "1x30"},
        "ReloadRefused": {"shortpipe_reloads_refused_total": "0x25 1x5"},
        "LogDropped": {"shortpipe_log_lines_dropped_total": "0+1x30"},
    }
    assert re.findall(r"alert: Shortpipe(\w+)", ALERTS.read_text()) == list(faults)

    def case(series, firing):
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [{
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": "30m",
                "exp_samples": [{"labels": f'{{alertname="Shortpipe{name}"}}', "value": 1}
                                for name in firing]}]}
    cases = [case(healthy | harmless, []) for harmless in ({}, busy, at_rest)]
    cases += [case(healthy | fault, [name]) for name, fault in faults.items()]
    a.write("alerts.yaml", ALERTS.read_text())
    a.write("cases.yaml", yaml.safe_dump({"rule_files": ["alerts.yaml"], "tests": cases}))
    a.run("promtool", "test", "rules", "cases.yaml")


def test_a_foreign_name_cannot_read_the_node(net):
    a, b = net["a"], net["b"]
    for host in "localhost:8000", "A", "[::1]:9743", "198.18.1.1":
        assert get(a, "/api/network", host).status == 200
    for host in "rebound.example", "127.0.0.1.example:9743", "localhost.example":
        assert {get(node, path, host).status for node in (a, b) for path in ("/", "/api/flows")} == {403}
        assert get(a, "/metrics", host).status == 403
        assert get(b, "/metrics", host).status == get(a, "/healthz", host).status == 200


@pytest.mark.parametrize("request_text, status", [
    ("GET /healthz?full=1 HTTP/1.0\r\n\r\n", 200),
    ("GET /absent HTTP/1.1\r\n\r\n", 404),
    ("GET /../node.key HTTP/1.1\r\n\r\n", 404),
    ("GET /api/history/99999999999 HTTP/1.1\r\n\r\n", 404),
    ("POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi", 405),
    ("GET / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", 413),
    ("GET / HTTP/1.1\r\nCookie: " + "x" * 100_000, 431),
    ("hello there\r\n\r\n", 400),
], ids=lambda value: str(value)[:24])
@pytest.mark.sanitized
def test_odd_requests(net, request_text, status):
    assert exchange(net["a"].dial(HTTP), request_text).status == status


def test_head_has_no_body_and_the_connection_goes_on(net):
    connection = net["a"].dial(HTTP)
    connection.sendall(b"HEAD /healthz HTTP/1.1\r\n\r\nGET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n")
    head, get_head, body = read_to_end(connection).split(b"\r\n\r\n")
    assert b"Content-Length: 3" in head and get_head.startswith(b"HTTP/1.1 200") and body == b"ok\n"


def test_slow_clients_neither_lock_others_out_nor_stay(net):
    a = net["a"]
    idle = [a.dial(HTTP) for _ in range(100)]
    assert get(a, "/healthz").status == 200
    assert all(read_to_end(connection) == b"" for connection in idle[:37])
    assert not select.select(idle[37:], [], [], 0)[0]

    # Each byte comes in good time, but the request never ends.
    def is_dropped():
        try:
            idle[-1].send(b"G")
        except ConnectionError:
            return True
    eventually(is_dropped, "the trickling client to be dropped")
    assert all(read_to_end(connection) == b"" for connection in idle[37:-1])


def test_a_tight_poller_gets_a_small_share_of_a_core(net):
    a = net["a"]

    def cpu_seconds():
        tasks = Path(f"/proc/{a.daemon.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
    poller = a.dial(HTTP, options=[(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)])
    used, start = cpu_seconds(), time.monotonic()
    while time.monotonic() < start + 2:
        poller.sendall(b"GET /api/history HTTP/1.1\r\n\r\n" * 200 + HEALTH.encode())
        answers = b""
        while not answers.endswith(b"ok\n"):
            answers += poller.recv(MB)
    # Unchecked, it would take most of a core. A busy machine only lowers the share.
    assert (cpu_seconds() - used) / (time.monotonic() - start) < 0.2


def test_init_gives_each_node_of_a_machine_its_own_port(net):
    a = net["a"]
    steps = a.sh("mkdir first && cd first && shortpipe init x=127.0.0.1:9744 y=localhost:7001 z=z.example")
    nodes = yaml.safe_load((a.files / "first" / "network.yaml").read_text())["nodes"]
    assert [node["http"] for node in nodes.values()] == [LOOPBACK, "127.0.0.1:9745", LOOPBACK]
    assert f"http://{LOOPBACK}/" in steps

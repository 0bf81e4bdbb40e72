"""A node that may reach only an HTTP proxy, which connects only to port 443.

    laptop -- office -- hub -- server
"""

import re

import pytest
from harness.host import NOBODY
from harness.load import Stream
from harness.servers import PROXY_PORT, start_http_proxy
from harness.traffic import MB, assert_carries, assert_talks, connect
from harness.waiting import eventually

PASSWORD = "s3cret-word"
PROXY = f"10.9.0.1:{PROXY_PORT}"


def topology(net):
    hub, laptop, office = net.add_edge("hub", "server"), net.add_node("laptop", uid=NOBODY), net.add_host("office")
    net.add_lan(office, laptop, "10.9.0.", "fd00:9::")
    office.plug_emulated(hub, {"rate": "100mbit", "rtt": "40ms"})
    office.sh(f"sysctl net.ipv4.ip_forward=0; ip address add 198.18.9.1 peer {hub.underlay} dev to-hub")
    hub.sh(f"ip address add {hub.underlay} peer 198.18.9.1 dev to-office")
    office.write("hosts", f"{hub.underlay} hub.example\n")
    del net.file["nodes"]["laptop"]["address"]
    net.file["nodes"]["hub"]["listen"] = ["[::]:7443", "[::]:443"]
    net.add_segment(hub, laptop, address={"hub": "hub.example:443"}, proxy={"laptop": f"http://me@{PROXY}"})
    net.add_forward("db", laptop, 6000, hub, "10.1.0.2:5000")
    for node in net.nodes:
        node.configure(net.file)


def start(net, **environment):
    proxy = start_http_proxy(net["office"], f"BasicAuth me {PASSWORD}")
    net["hub"].start()
    net["laptop"].start("--log-level=debug", env=environment)
    return proxy


@pytest.mark.parametrize("source", ["variable", "file"])
def test_lanes_cross_the_proxy_and_outlive_its_restart(own_net, source):
    hub, laptop = own_net.nodes
    laptop.write("password", PASSWORD + "\r\n")
    secret = {"SHORTPIPE_PROXY_PASSWORD": PASSWORD} if source == "variable" else {
        "SHORTPIPE_PROXY_PASSWORD_FILE": "password"}
    proxy = start(own_net, **secret)
    own_net.wait_until_ready()
    with Stream(*connect(laptop, own_net["server"], port=5000, via=("127.0.0.1", 6000))) as stream:
        stream.wait_for(10 * MB)
        # The kernel's own figure is that of the way to the proxy.
        assert laptop.segment_to(hub)["min_rtt_ms"] >= 40
        proxy.kill()
        proxy.wait()
        start_http_proxy(own_net["office"], f"BasicAuth me {PASSWORD}")
        stream.wait_for(20 * MB)
    report = laptop.attempt("shortpipe", "doctor", "network.yaml", "--node", "laptop", "--key-file", "node.key",
                            uid=NOBODY, env=secret).stdout
    assert "each node accepts the other's key" in report
    assert PASSWORD not in laptop.log() + laptop.cli("status") + report


@pytest.mark.parametrize("password, port, cause", [("wrong", 443, "(40[17])|password"), (PASSWORD, 7443, "port 443")])
def test_status_says_why_the_proxy_refuses(own_net, password, port, cause):
    hub, laptop = own_net.nodes
    own_net.file["segments"][0]["address"] = {"hub": f"hub.example:{port}"}
    laptop.configure(own_net.file)
    start(own_net, SHORTPIPE_PROXY_PASSWORD=password)
    eventually(lambda: re.search(f"the proxy {PROXY}: .*({cause})", laptop.segment_to(hub)["error"]), "the cause")


def test_a_missing_password_is_named(own_net):
    result = own_net["laptop"].attempt("shortpipe", "run", "network.yaml", "--node", "laptop", "--key-file", "node.key")
    assert result.returncode == 2 and "SHORTPIPE_PROXY_PASSWORD" in result.stderr


@pytest.mark.transports("tcp", "quic")
def test_neighbours_dial_any_of_a_nodes_ports(bare_net):
    a, b, c = bare_net.add_line()
    bare_net.file["nodes"]["b"]["listen"] = ["[::]:7443", f"{b.underlay}:443"]
    bare_net.file["segments"][1]["address"] = {"b": f"{b.underlay}:443"}
    with b.dropping("iifname to-c th dport 7443"), c.dropping("th dport 7443"):
        bare_net.start()
        pair = connect(bare_net["client"], bare_net["server"])
        b.take_over()
        assert_talks(*pair)
        bare_net.wait_until_ready()
        assert_carries(bare_net["client"], bare_net["server"])

"""SOCKS5 and HTTP CONNECT. No node has any privilege.

    programs on a == b == c -- server
"""

import struct

import pytest
from harness.host import NOBODY
from harness.load import Stream
from harness.servers import serve, start_nginx
from harness.traffic import MB, assert_talks, noise, read_exactly, read_to_end
from harness.waiting import eventually
from harness.web import LOOPBACK, Browser, metrics

DESK, WEB = ("127.0.0.1", 1080), ("127.0.0.1", 1081)
PUBLIC, EXITS_OWN, NODES_OWN = "203.0.113.7", "203.0.113.1", "198.51.100.9"
HOSTS = f"""
10.3.0.2 wiki.corp
fd00:3::2 six.corp
127.0.0.1 localhost rebound.example
{PUBLIC} www.example
"""
DIALECTS = pytest.mark.parametrize("dialect", ["socks", "http"])


def topology(net):
    a, b, c = (net.add_node(name, uid=NOBODY) for name in "abc")
    net.join(a, b, c)
    server = net.add_host("server")
    net.add_lan(c, server, "10.3.0.", "fd00:3::")
    server.sh(f"ip address add {PUBLIC}/24 dev to-c; ip address add {NODES_OWN}/24 dev to-c")
    c.sh(f"ip address add {EXITS_OWN}/24 dev to-server; ip route add {NODES_OWN} dev to-server")
    c.write("hosts", HOSTS)
    net.file["nodes"]["a"]["http"] = LOOPBACK
    net.file["nodes"]["absent"] = {"public_key": a.new_key("absent.key"), "subnets": ["198.51.100.0/24"]}
    net.file["classes"] = {"browsing": {"priority": 2}}
    common = {"entry": "a", "exit": "c"}
    net.file["proxies"] = [
        {"name": "desk", "listen": "127.0.0.1:1080", "to": ["10.3.0.0/25", "fd00:3::/64"], "class": "browsing",
         "paths": "bond", **common},
        {"name": "web", "listen": "0.0.0.0:1081", "to": "internet", "allow": "127.0.0.1", **common}]
    start_nginx(server, 80)


def request(dialect, host, port):
    if dialect == "http":
        return f"CONNECT {f'[{host}]' if ':' in host else host}:{port} HTTP/1.1\r\n\r\n".encode()
    return b"\5\1\0\5\1\0\3" + bytes([len(host)]) + host.encode() + struct.pack("!H", port)


def outcome(dialect, client):
    """SOCKS's code, or HTTP's."""
    if dialect == "socks":
        return read_exactly(client, 12)[3]
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += read_exactly(client, 1)
    return int(head.split()[1])


def ask(net, dialect, host, port, proxy=DESK, early=b""):
    client = net["a"].dial(proxy)
    client.sendall(request(dialect, host, port) + early)
    return client


def through(net, dialect, early=b""):
    listener = net["server"].listen("10.3.0.2")
    client = ask(net, dialect, "wiki.corp", listener.getsockname()[1], early=early)
    assert outcome(dialect, client) in (0, 200)
    return client, net["server"].accept(listener)


@pytest.mark.sanitized
@pytest.mark.parametrize("proxy, host", [
    ("socks5h", "wiki.corp"), ("socks5h", "six.corp"), ("socks5", "10.3.0.2"), ("socks5", "[fd00:3::2]"),
    ("http", "wiki.corp"), ("http", "[fd00:3::2]")])
def test_curl_fetches_by_a_name_that_only_the_exit_knows(net, proxy, host):
    (net["server"].files / "file").write_bytes(content := noise(1)(5 * MB))
    net["a"].run("curl", "-fsS", "-p", "-x", f"{proxy}://127.0.0.1:1080", "-o", "file", f"http://{host}/file")
    assert (net["a"].files / "file").read_bytes() == content


@pytest.mark.parametrize("kind", ["5", "connect"])
def test_ssh_logs_in(own_net, kind):
    own_net.start()
    a, server = own_net["a"], own_net["server"]
    a.sh("ssh-keygen -q -t ed25519 -N '' -f id")
    server.sh("mount -t tmpfs -o mode=700 none /root; mkdir /root/.ssh; dropbearkey -t ed25519 -f host.key")
    server.run("tee", "/root/.ssh/authorized_keys", input=(a.files / "id.pub").read_text())
    serve(server, 22, "dropbear", "-F", "-r", "host.key", "-P", "/tmp/pid")
    said = a.run("ssh", "-F", "none", "-i", "id", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null",
                 f"-oProxyCommand=nc -X {kind} -x 127.0.0.1:1080 %h %p", "root@wiki.corp", "echo $SSH_CLIENT; cat",
                 input="hello")
    assert said.startswith("10.3.0.1 ") and said.endswith("\nhello")


@pytest.mark.parametrize("proxy, scheme", [("socks5", "http"), ("http", "https")])
def test_chromium_browses(own_net, proxy, scheme):
    own_net.start()
    server = own_net["server"]
    server.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout k -out c")
    start_nginx(server, 443, "ssl", "ssl_certificate c; ssl_certificate_key k;")
    flags = f"--proxy-server={proxy}://127.0.0.1:1080", "--ignore-certificate-errors"
    with Browser(own_net["a"], flags=flags) as browser:
        browser.open(f"{scheme}://wiki.corp/me")
        browser.wait_for("body", "10.3.0.1 ")


@pytest.mark.sanitized
@DIALECTS
@pytest.mark.parametrize("proxy, host, port, socks, http", [
    (DESK, "wiki.corp", 81, 5, 502),
    (DESK, "nowhere.corp", 80, 4, 502),
    (DESK, "10.3.0.200", 80, 2, 403),
    (DESK, "www.example", 80, 2, 403),
    (DESK, "rebound.example", 7443, 2, 403),
    (DESK, "0x7f.1", 7443, 2, 403),
    (WEB, "www.example", 80, 0, 200),
    (WEB, "wiki.corp", 80, 2, 403),
    (WEB, "::ffff:10.3.0.2", 80, 2, 403),
    (WEB, EXITS_OWN, 7443, 2, 403),
    (WEB, NODES_OWN, 80, 2, 403)], ids=str)
def test_the_client_hears_the_outcome_in_its_own_protocol(net, dialect, proxy, host, port, socks, http):
    client = ask(net, dialect, host, port, proxy, early=b"GET")
    assert outcome(dialect, client) == (socks if dialect == "socks" else http)


def test_the_exit_goes_by_its_own_file(own_net):
    own_net.start()
    own_net.file["proxies"][0]["to"] = ["0.0.0.0/0"]
    own_net.reload(own_net["a"])
    assert outcome("socks", ask(own_net, "socks", PUBLIC, 80)) == 2
    assert own_net["c"].counter("proxy_dials_forbidden") == 1
    own_net.reload(own_net["c"])
    assert outcome("socks", ask(own_net, "socks", PUBLIC, 80)) == 0


def test_allow_keeps_other_clients_out(net):
    with pytest.raises(ConnectionResetError):
        read_to_end(net["a"].dial((net["a"].underlay, WEB[1])))


@DIALECTS
def test_what_follows_the_request_reaches_the_target(net, dialect):
    client, server = through(net, dialect, early=b"early")
    assert read_exactly(server, 5) == b"early"
    assert_talks(client, server)


def test_it_shows_in_flows_the_log_and_the_metrics(net):
    a = net["a"]
    client, server = through(net, "socks")
    target = f"wiki.corp:{server.getsockname()[1]}"
    with Stream(server, client) as stream:
        stream.wait_for(MB)
        for edge in a, net["c"]:
            [flow] = edge.flows()
            assert (flow["forward"], flow["target"], flow["sealed"], flow["paths"]) == ("desk", target, True, "bond")
        assert f"{target} by desk" in a.cli("flows")
    client.close()
    eventually(lambda: f"to {target} via a > b > c" in a.log(), "the flow to be logged")
    assert {each["name"]: each for each in net["c"].segment_to(net["b"])["classes"]}["browsing"]["sent_bytes"] > MB
    eventually(lambda: metrics(a)["shortpipe_proxy_requests_total"], "the request to be counted")


@pytest.mark.slow
def test_a_request_is_bounded_in_size_and_time(own_net):
    own_net.start()
    a = own_net["a"]
    slow, long = a.dial(DESK), a.dial(DESK)
    slow.sendall(b"CONNECT wiki")
    long.sendall(b"CONNECT wiki.corp:80 HTTP/1.1\r\nX: " + b"x" * 9000)
    assert outcome("http", long) == 431
    assert_talks(*through(own_net, "http"))
    assert read_to_end(slow) == b""
    assert a.counter("proxy_requests_bad") == 2


@pytest.mark.sanitized
@DIALECTS
def test_a_client_outlives_a_hand_over_at_any_stage(own_net, dialect):
    own_net.start()
    a, _, c = own_net.nodes
    server = own_net["server"]
    listener = server.listen("10.3.0.2")
    said = request(dialect, "wiki.corp", listener.getsockname()[1])
    with Stream(*through(own_net, dialect)) as stream:
        asking = a.dial(DESK)
        asking.sendall(said[:8])
        with server.dropping("tcp flags syn"):
            dialling = ask(own_net, dialect, "wiki.corp", 80)
            eventually(lambda: len(c.flows()) == 2, "the exit to dial")
            for node in a, c:
                node.take_over()
        asking.sendall(said[8:])
        assert {outcome(dialect, asking), outcome(dialect, dialling)} <= {0, 200}
        assert_talks(asking, server.accept(listener))
        stream.wait_for(MB)

"""Forwards with UDP, the PROXY protocol and several targets. No node has any privilege.

    client -- a == b == c -- server
"""

import pytest
from harness.host import NOBODY
from harness.servers import serve, start_nginx
from harness.traffic import assert_datagrams_pass, assert_silent, assert_talks, connect, read_to_end
from harness.waiting import eventually

ENTRY = {4: "10.1.0.1", 6: "fd00:1::1"}
VOICE, NAMED, SPARED, WEB, DB = 5060, 5061, 5062, 8080, 5432


def topology(net):
    a, b, c = (net.add_node(name, uid=NOBODY) for name in "abc")
    net.join(a, b, c)
    net.add_lan(a, net.add_host("client"), "10.1.0.", "fd00:1::")
    net.add_lan(c, net.add_host("server"), "10.3.0.", "fd00:3::")
    c.write("hosts", "fd00:3::2 pbx.corp\n")
    net.file["classes"] = {"voice": {"priority": 0}}
    net.add_forward("voice", a, VOICE, c, "10.3.0.2:5060", protocol="udp", listen=f"[::]:{VOICE}", **{"class": "voice"})
    net.add_forward("named", a, NAMED, c, "pbx.corp:5060", protocol="udp", allow="10.1.0.2")
    net.add_forward("spared", a, SPARED, c, ["10.3.0.2:1", "nowhere.corp:1", "10.3.0.2:2"], protocol="udp")
    net.add_forward("web", a, WEB, c, "10.3.0.2:80", proxy_protocol="v2", listen=f"[::]:{WEB}")
    net.add_forward("db", a, DB, c, ["10.3.0.2:1", "10.3.0.2:2"])
    # The same port, for TCP.
    net.add_forward("signalling", a, VOICE, c, "10.3.0.2:5060")


def call(net, port=VOICE, target=5060):
    """Returns both ends of a conversation, each connected."""
    server, client = net["server"].udp("10.3.0.2", target), net["client"].udp("10.1.0.2")
    client.connect((ENTRY[4], port))
    client.send(b"hello")
    said, sender = server.recvfrom(100)
    assert said == b"hello"
    server.connect(sender)
    return client, server


@pytest.mark.sanitized
@pytest.mark.parametrize("size", [0, 1200, 9000, 65000])
def test_datagrams_cross_whole(net, size):
    seen = assert_datagrams_pass(net["client"], net["server"], port=5060, size=size, via=(ENTRY[4], VOICE))
    assert seen == "10.3.0.1"
    assert_datagrams_pass(net["client"], net["server"], 6, 5060, size, via=("::ffff:" + ENTRY[4], NAMED))


def test_each_client_gets_its_own_answers_from_the_address_that_it_asked(net):
    net["a"].sh("ip address replace 10.1.0.9/24 dev to-client")
    server = net["server"].udp("10.3.0.2", 5060)
    clients = []
    for entry in ["10.1.0.9", *ENTRY.values()] * 100:
        clients.append(client := net["client"].udp("::" if ":" in entry else "0.0.0.0"))
        client.connect((entry, VOICE))
        client.send(b"%d" % len(clients))
        server.sendto(*server.recvfrom(100))
    assert [int(client.recv(100)) for client in clients] == list(range(1, 301))
    for edge in net["a"], net["c"]:
        assert len([flow for flow in edge.flows() if flow["protocol"] == "udp"]) >= 300


def test_a_conversation_shows_in_flows_and_its_class(own_net):
    own_net.start()
    a, b, c = own_net.nodes
    client, server = call(own_net)
    assert_talks(client, server)
    [flow] = a.flows()
    assert (flow["forward"], flow["chain"], flow["sealed"]) == ("voice", ["a", "b", "c"], True)
    assert (flow["sent_bytes"], flow["received_bytes"]) == (13, 6)
    assert "UDP forward voice" in c.cli("flows")
    for edge in a, c:
        assert {each["name"]: each for each in edge.segment_to(b)["classes"]}["voice"]["sent_bytes"] > 0
        assert edge.counter("udp_conversations") == 1
    assert_talks(*connect(own_net["client"], own_net["server"], port=5060, via=(ENTRY[4], VOICE)))


def test_allow_and_the_exits_own_file_keep_datagrams_out(own_net):
    own_net.start()
    a, _, c = own_net.nodes
    server = own_net["server"].udp("::", 5060)
    a.udp("127.0.0.1").sendto(b"stranger", ("127.0.0.1", NAMED))
    eventually(lambda: a.counter("packets_rejected") == 1, "the stranger to be counted")
    del own_net.file["forwards"][0]
    own_net.reload(c)
    own_net["client"].udp("10.1.0.2").sendto(b"stale", (ENTRY[4], VOICE))
    eventually(lambda: c.counter("spoofed") == 1, "the exit to refuse it")
    assert_silent(server)


@pytest.mark.sanitized
def test_a_conversation_keeps_its_port_through_reloads_and_hand_overs(own_net):
    own_net.start()
    client, server = call(own_net)
    own_net.reload()
    for node in own_net.nodes:
        node.take_over()
        own_net.wait_until_ready()
        assert_talks(server, client)


def test_a_duplicated_forward_delivers_each_datagram_once(bare_net):
    a, _, _, z = bare_net.add_diamond()
    bare_net.add_forward("voice", a, VOICE, z, "10.2.0.2:5060", protocol="udp", paths="duplicate")
    bare_net.start()

    def both_drop_copies():
        assert_datagrams_pass(bare_net["client"], bare_net["server"], port=5060, via=(ENTRY[4], VOICE))
        return a.counter("copies_dropped") and z.counter("copies_dropped")
    eventually(both_drop_copies, "each edge to get two copies")


@pytest.mark.slow
def test_conversations_are_bounded_and_expire(own_net):
    own_net.start()
    a, _, c = own_net.nodes
    server = own_net["server"].udp("10.3.0.2", 5060)
    idle = c.open_descriptors()
    for port in range(10_000, 27_000):
        with own_net["client"].udp("10.1.0.2", port) as client:
            client.sendto(b"x", (ENTRY[4], VOICE))
            server.recv(1)
    assert a.counter("udp_conversations_evicted") == 17_000 - 16_384
    assert c.open_descriptors() < idle + 16_384 + 10
    eventually(lambda: c.open_descriptors() < idle + 10 and not a.flows(), "them to expire", within=180, every=2)


@pytest.mark.sanitized
def test_a_udp_target_that_refuses_is_skipped_and_loses_nothing(own_net):
    own_net.start()
    client, server = call(own_net, SPARED, target=2)
    assert_talks(client, server)
    assert own_net["c"].counter("targets_skipped") == 2


@pytest.mark.sanitized
@pytest.mark.parametrize("death", ["refuses", "is silent"])
def test_a_dead_tcp_target_is_skipped_and_taken_back(own_net, death):
    own_net.start()
    client, server, c = own_net["client"], own_net["server"], own_net["c"]
    with server.dropping(f"tcp dport {1 if death == 'is silent' else 9}"):
        for _ in range(3):
            assert_talks(*connect(client, server, port=2, via=(ENTRY[4], DB)))
    assert c.counter("targets_skipped") == 1
    assert_talks(*connect(client, server, port=1, via=(ENTRY[4], DB)))


def test_the_first_target_is_preferred(net):
    spare = net["server"].listen("10.3.0.2", 2)
    assert_talks(*connect(net["client"], net["server"], port=1, via=(ENTRY[4], DB)))
    assert_silent(spare)


@pytest.mark.parametrize("program", ["nginx", "haproxy"])
def test_the_server_learns_the_clients_address(own_net, program):
    own_net.start()
    server = own_net["server"]
    if program == "nginx":
        start_nginx(server, 80, "proxy_protocol", "set_real_ip_from 10.3.0.1; real_ip_header proxy_protocol;")
    else:
        server.write("haproxy.cfg", 'frontend web\n mode http\n bind :80 accept-proxy\n timeout client 30s\n'
                                    ' http-request return content-type text/plain lf-string "%ci %cp"\n')
        serve(server, 80, "haproxy", "-f", "haproxy.cfg")
    for entry in ENTRY.values():
        client = own_net["client"].dial((entry, WEB))
        client.sendall(b"GET /me HTTP/1.0\r\n\r\n")
        assert read_to_end(client).decode().endswith("\r\n\r\n{} {}".format(*client.getsockname()))

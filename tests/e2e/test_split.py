"""Taking TCP off the wire: who can reach whom, from which address, and what connect() says.

    client -- a == b == c -- server        port 8000 is `open: early`
                        `-- container, with its port 80 published as c's 8080
"""

import errno
import select
import socket

import pytest
from harness.host import family_of
from harness.traffic import (MB, Transfer, abort, assert_datagrams_pass, assert_reset, assert_silent,
                             assert_talks, connect, read_exactly, read_to_end)
from harness.waiting import DEADLINE, eventually

pytestmark = pytest.mark.transports

EARLY = 8000
ENDS = [("client", "server"), ("client", "c"), ("a", "server"), ("a", "c"),
        ("server", "client"), ("server", "a"), ("c", "client"), ("c", "a")]

# The same rules as Docker's.
PUBLISH = """table inet docker {
    chain publish {
        fib daddr type local meta l4proto { tcp, udp } th dport 8080 dnat ip to 172.17.0.2:80
        fib daddr type local meta l4proto { tcp, udp } th dport 8080 dnat ip6 to [fd00:172::2]:80
    }
    chain prerouting { type nat hook prerouting priority -100; jump publish; }
    chain output { type nat hook output priority -100; jump publish; }
    chain postrouting {
        type nat hook postrouting priority 100; ip saddr 172.17.0.0/24 oifname != "to-container" masquerade
    }
}"""


def topology(net):
    a, b, c = net.add_line()
    net.add_lan(c, net.add_host("container"), "172.17.0.", "fd00:172::")
    c.nft(PUBLISH)
    net.file["rules"] = [{"match": {"port": EARLY}, "open": "early"}]


def start_dialling(host, destination):
    client = host.socket(family_of(destination[0]))
    client.setblocking(False)
    assert client.connect_ex(destination) == errno.EINPROGRESS
    client.settimeout(DEADLINE)
    return client


def has_answer(client):
    return bool(select.select([], [client], [], 0)[1])


@pytest.mark.parametrize("source, target", ENDS)
def test_a_flow_is_split_and_the_server_sees_the_clients_address(net, source, target, version):
    client, server = connect(net[source], net[target], version)
    assert server.getpeername()[0] == client.getsockname()[0] == net[source].ip[version]
    assert len(net["a"].flows()) == len(net["c"].flows()) == 1
    Transfer(client, server, 2 * MB, seed=1).assert_arrives_whole()
    Transfer(server, client, 2 * MB, seed=2).assert_arrives_whole()


def test_a_nodes_address_in_its_subnet_is_reachable(net, version):
    with net["c"].listen(net["c"].lan_ip[version]) as listener:
        assert_talks(net["client"].dial(listener.getsockname()[:2]), net["c"].accept(listener))


def test_the_server_sees_the_clients_port(net, version):
    client, server = connect(net["client"], net["server"], version)
    assert server.getpeername() == client.getsockname()


def test_a_source_port_in_use_at_the_far_edge_does_not_stop_the_flow(net, version):
    net["c"].listen({4: "0.0.0.0", 6: "::"}[version], 20000)
    source = (net["client"].ip[version], 20000)
    client, server = connect(net["client"], net["server"], version, bind=source)
    assert server.getpeername()[0] == source[0]
    assert_talks(client, server)


@pytest.mark.parametrize("ending", ["client closes", "server closes", "abort"])
def test_the_same_ports_can_be_used_again_at_once(net, ending):
    ports = {"client closes": 20001, "server closes": 20002, "abort": 20003}
    reuse = (socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    for _ in range(5):
        client, server = connect(net["client"], net["server"], port=5000, bind=("10.1.0.2", ports[ending]),
                                 options=[reuse])
        assert_talks(client, server)
        if ending == "abort":
            abort(client)
            assert_reset(server)
            server.close()
            continue
        first, second = (client, server) if ending == "client closes" else (server, client)
        first.shutdown(socket.SHUT_WR)
        assert read_to_end(second) == b""
        second.close()
        assert read_to_end(first) == b""
        first.close()
        eventually(lambda: not net["client"].sh("ss -Htn state last-ack"), "the client's port to be free")


@pytest.mark.parametrize("source, target", ENDS[:4])
def test_a_closed_port_refuses_the_connection(net, source, target, version):
    with pytest.raises(ConnectionRefusedError):
        net[source].dial((net[target].ip[version], 9))


def test_a_missing_host_is_unreachable(net):
    clients = [start_dialling(net[source], (missing, 80))
               for source in ("client", "a") for missing in ("10.3.0.99", "fd00:3::99")]
    for client in clients:
        eventually(lambda: has_answer(client), "connect() to fail")
        assert client.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR) in (errno.EHOSTUNREACH,
                                                                         errno.ENETUNREACH)


def test_a_silent_host_leaves_connect_waiting_and_delays_no_other_flow(net):
    listener = net["server"].listen("10.3.0.2", 5001)
    with net["server"].dropping("tcp dport 5001"):
        waiting = start_dialling(net["client"], ("10.3.0.2", 5001))
        eventually(lambda: net["c"].sh("ss -Htn state syn-sent"), "the far edge to dial")
        assert_talks(*connect(net["client"], net["server"]))
        assert not select.select([], [waiting], [], 1.2)[1]  # long enough for the SYN to be repeated
    assert_talks(waiting, net["server"].accept(listener))
    assert_silent(listener)


def test_a_client_that_gave_up_leaves_no_flow_behind(net):
    listener = net["server"].listen("10.3.0.2", 5002)
    with net["server"].dropping("tcp dport 5002"):
        with start_dialling(net["client"], ("10.3.0.2", 5002)):
            eventually(lambda: net["c"].sh("ss -Htn state syn-sent"), "the far edge to dial")
    assert_reset(net["server"].accept(listener))


def test_an_early_flow_connects_before_the_server_answers(net, version):
    listener = net["server"].listen(net["server"].ip[version], EARLY)
    with net["server"].dropping(f"tcp dport {EARLY}"):
        client = net["client"].dial(listener.getsockname()[:2])
        client.sendall(b"sent early")
        assert_silent(listener)
    server = net["server"].accept(listener)
    assert read_exactly(server, 10) == b"sent early"
    assert_talks(client, server)


def test_an_early_flow_to_a_closed_port_is_reset(net, version):
    with net["server"].dropping(f"tcp dport {EARLY}"):
        client = net["client"].dial((net["server"].ip[version], EARLY))
    assert_reset(client)


@pytest.mark.parametrize("address", ["ip", "lan_ip"])
def test_a_port_published_by_dnat_at_the_far_edge_is_reachable(net, address, version):
    published = (getattr(net["c"], address)[version], 8080)
    client, server = connect(net["client"], net["container"], version, port=80, via=published)
    assert server.getpeername()[0] == net["client"].ip[version]
    Transfer(server, client, 2 * MB).assert_arrives_whole()
    assert_datagrams_pass(net["client"], net["container"], version, port=80, via=published)


def test_with_no_path_a_new_connection_is_unreachable(own_net):
    own_net.start()
    own_net["c"].stop()
    eventually(lambda: "c" not in own_net["a"].status()["reachable"], "a to miss c")
    for address in own_net["server"].ip.values():
        with pytest.raises(OSError) as failure:
            own_net["client"].dial((address, 80))
        assert failure.value.errno in (errno.EHOSTUNREACH, errno.ENETUNREACH)

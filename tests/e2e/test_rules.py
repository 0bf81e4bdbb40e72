"""What `rules` match, and the modes that they choose.

    client -- a == b -- server        client has a second address, .9
"""

import errno
import socket

import pytest
from harness.traffic import (assert_closed_udp_port_refuses, assert_datagrams_pass, assert_reset,
                             assert_silent, assert_talks, connect, is_split)

RULES = [
    {"match": {"port": [1000, "1010-1019"]}, "mode": "reject"},
    {"match": {"source_port": 2000}, "mode": "reject"},
    {"match": {"protocol": "udp", "port": 3000}, "mode": "reject"},
    {"match": {"dscp": "ef"}, "mode": "tunnel"},
    {"match": {"from": "10.1.0.9", "to": "10.2.0.0/24"}, "mode": "tunnel"},
    # Port 4000 takes `open` from the first of these and `mode` from the second; 4001 sees only the last two.
    {"match": {"port": 4000}, "open": "early"},
    {"match": {"port": 4000}, "mode": "split", "open": "confirmed"},
    {"match": {"port": "4000-4001"}, "mode": "tunnel"},
    {"match": {"port": "4000-4001"}, "mode": "reject"},
    # The server may answer, but not start a conversation.
    {"match": {"from": ["10.2.0.2", "fd00:2::2"]}, "mode": "reject"},
]


def topology(net):
    net.add_pair()
    net["client"].sh("ip address add 10.1.0.9/24 dev to-a")
    net.file["rules"] = RULES


def assert_rejects_tcp(source, target, version=4, port=0, **dial):
    listener = target.listen(target.ip[version], port)
    with pytest.raises(OSError) as failure:
        source.dial(listener.getsockname()[:2], **dial)
    assert failure.value.errno in (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.EACCES)
    assert_silent(listener)


def assert_rejects_udp(source, target, version=4, port=0, source_port=0):
    server = target.udp(target.ip[version], port)
    source.udp(source.ip[version], source_port).sendto(b"let me in", server.getsockname())
    assert_silent(server)


def test_a_rejected_port_gets_neither_flows_nor_packets(net, version):
    assert_rejects_tcp(net["client"], net["server"], version, 1000)
    assert_rejects_udp(net["client"], net["server"], version, 1000)


def test_a_range_of_ports_includes_its_ends_and_no_more(net):
    for port in 1010, 1019:
        assert_rejects_tcp(net["client"], net["server"], port=port)
    for port in 1009, 1020:
        assert_talks(*connect(net["client"], net["server"], port=port))


def test_a_fragmented_datagram_does_not_slip_past_a_rule(net, version):
    server = net["server"].udp(net["server"].ip[version], 1000)
    net["client"].udp(net["client"].ip[version]).sendto(bytes(5000), server.getsockname())
    assert_silent(server)


def test_source_port_matches_the_side_that_starts(net):
    assert_rejects_tcp(net["client"], net["server"], bind=("10.1.0.2", 2000))
    assert_rejects_udp(net["client"], net["server"], source_port=2000)
    assert_talks(*connect(net["client"], net["server"], port=2000))
    assert_datagrams_pass(net["client"], net["server"], port=2000)


def test_protocol_narrows_a_rule(net):
    assert_rejects_udp(net["client"], net["server"], port=3000)
    assert_talks(*connect(net["client"], net["server"], port=3000))


def test_dscp_selects_a_rule(net):
    client, server = connect(net["client"], net["server"], options=[(socket.IPPROTO_IP, socket.IP_TOS, 0xb8)])
    assert_talks(client, server)
    assert not is_split(net["a"], client)


@pytest.mark.parametrize("source, target, split", [
    ("10.1.0.9", "server", False), ("10.1.0.2", "server", True), ("10.1.0.9", "b", True)])
def test_from_and_to_must_both_fit(net, source, target, split):
    client, server = connect(net["client"], net[target], bind=(source, 0))
    assert_talks(client, server)
    assert is_split(net["a"], client) == split


def test_each_setting_comes_from_the_first_matching_rule_that_has_it(net):
    with net["server"].dropping("tcp dport 4000"):
        early = net["client"].dial(("10.2.0.2", 4000))
        assert is_split(net["a"], early)
    assert_reset(early)

    client, server = connect(net["client"], net["server"], port=4001)
    assert_talks(client, server)
    assert not is_split(net["a"], client)


def test_a_host_that_may_not_start_a_conversation_still_replies(net, version):
    client, server = net["client"], net["server"]
    assert_rejects_tcp(server, client, version)
    assert_rejects_udp(server, client, version)
    assert server.attempt("ping", "-c1", "-W0.3", client.ip[version]).returncode == 1

    assert_talks(*connect(client, server, version))
    assert_talks(*connect(client, server, version, port=4001))
    assert_datagrams_pass(client, server, version)
    assert_datagrams_pass(client, server, version, size=5000)
    client.run("ping", "-c1", "-W10", server.ip[version])


def test_an_icmp_error_about_an_allowed_conversation_is_a_reply(net, version):
    assert_closed_udp_port_refuses(net["client"], net["server"], version)


def test_an_empty_match_fits_everything_but_forwards(own_net):
    own_net.file["rules"] = [{"match": {}, "mode": "reject"}]
    own_net.add_forward("service", own_net["a"], 6000, own_net["b"], "10.2.0.2:5000")
    own_net.start()
    assert_rejects_tcp(own_net["client"], own_net["server"])
    assert_talks(*connect(own_net["client"], own_net["server"], port=5000, via=("10.1.0.1", 6000)))

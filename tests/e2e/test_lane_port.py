"""Unwelcome visitors on the lane port. Each loses its own connection, is counted, and disturbs nothing else.

    client -- a == b -- server        the visitors come from a's address
"""

import base64
import contextlib
import datetime
import ssl
import struct

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from harness.node import LANE_PORT
from harness.traffic import assert_carries, assert_talks, connect, noise, read_to_end
from harness.waiting import eventually

STRANGER = Ed25519PrivateKey.from_private_bytes(noise(0)(32))


def topology(net):
    net.add_pair(lanes=1)


def key_of(node):
    seed = (node.files / "node.key").read_text().rpartition("-")[2]
    return Ed25519PrivateKey.from_private_bytes(base64.b64decode(seed))


def knock(net):
    return net["a"].dial((net["b"].underlay, LANE_PORT))


@contextlib.contextmanager
def knock_with_tls(net, key, newest=ssl.TLSVersion.TLSv1_3):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.maximum_version = newest
    if key:
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "a")])
        certificate = x509.CertificateBuilder(
            issuer_name=name, subject_name=name, public_key=key.public_key(), serial_number=1,
            not_valid_before=datetime.datetime(2000, 1, 1), not_valid_after=datetime.datetime(2100, 1, 1),
        ).sign(key, None)
        pem = serialization.Encoding.PEM
        identity = net["a"].files / "visitor.pem"
        identity.write_bytes(certificate.public_bytes(pem) + key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        context.load_cert_chain(identity)
    with context.wrap_socket(knock(net), do_handshake_on_connect=False) as visitor:
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            visitor.do_handshake()
        yield visitor


def wait_until_closed(visitor, saying=b""):
    """Returns what the node said first. A node that does not hang up makes this time out."""
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        visitor.sendall(saying)
        return read_to_end(visitor)
    return b""


@contextlib.contextmanager
def counted_as(net, counter, times=1):
    """Also checks that the real lanes, and a flow on them, go on untouched."""
    a, b = net.nodes
    eventually(lambda: len(a.lanes_to(b)) == 2, "both lanes")
    lanes = {lane.ends for lane in a.lanes_to(b)}
    flow = connect(net["client"], net["server"])
    before = b.counter(counter)
    yield
    eventually(lambda: b.counter(counter) == before + times, f"{counter} to grow by {times}")
    assert_talks(*flow)
    assert {lane.ends for lane in a.lanes_to(b)} == lanes


@pytest.mark.sanitized
def test_a_strangers_key_is_told_nothing(net):
    with counted_as(net, "lanes_unknown_key"), knock_with_tls(net, STRANGER) as visitor:
        assert wait_until_closed(visitor) == b""


def test_the_nodes_own_key_is_no_neighbours(net):
    with counted_as(net, "lanes_unknown_key"), knock_with_tls(net, key_of(net["b"])) as visitor:
        assert wait_until_closed(visitor) == b""


@pytest.mark.sanitized
def test_a_visitor_without_a_certificate_is_told_nothing(net):
    with counted_as(net, "lanes_bad_handshake"), knock_with_tls(net, None) as visitor:
        assert wait_until_closed(visitor) == b""


@pytest.mark.sanitized
def test_tls_1_2_is_refused_even_with_a_neighbours_key(net):
    with counted_as(net, "lanes_bad_handshake"):
        with knock_with_tls(net, key_of(net["a"]), ssl.TLSVersion.TLSv1_2) as visitor:
            assert visitor.version() is None


@pytest.mark.sanitized
def test_random_bytes_close_their_connection(net):
    with counted_as(net, "lanes_bad_handshake", times=10):
        for seed in range(10):
            wait_until_closed(knock(net), saying=noise(seed)(70000))


@pytest.mark.parametrize("frame", [
    struct.pack("!I", 2**32 - 1) + bytes(100),
    struct.pack("!I", 2**26) + bytes(100),
    struct.pack("!I", 0) + bytes(100),
    struct.pack("!I", 100) + noise(1)(1000),
], ids=["4 GiB", "64 MiB", "empty", "random"])
@pytest.mark.sanitized
def test_a_bad_frame_from_a_neighbours_key_closes_its_connection(net, frame):
    with counted_as(net, "lanes_bad_frame"), knock_with_tls(net, key_of(net["a"])) as visitor:
        wait_until_closed(visitor, saying=frame)


def test_silent_visitors_are_timed_out(net):
    with counted_as(net, "lanes_handshake_timeout", times=3):
        mute, stammering = knock(net), knock(net)
        stammering.sendall(b"\x16\x03\x01\x02\x00\x01")  # the start of a ClientHello
        with knock_with_tls(net, key_of(net["a"])) as frameless:
            assert_carries(net["client"], net["server"])
            for visitor in mute, stammering, frameless:
                wait_until_closed(visitor)


def test_silent_visitors_keep_no_neighbour_out(own_net):
    a, b = own_net.nodes
    b.configure(own_net.file)
    b.start()
    b.sh("ip route add 198.18.1.0/24 dev to-a")
    for address in (f"198.18.1.{n}" for n in range(10, 14)):
        a.sh(f"ip address add {address} dev to-b")
        for _ in range(150):
            with contextlib.suppress(ConnectionResetError):  # it may be turned away before connect() returns
                a.dial((b.underlay, LANE_PORT), bind=(address, 0))
    own_net.start()
    assert 600 - 512 <= b.counter("lanes_handshake_timeout") < 600  # a did not have to wait for them all to go
    assert_carries(own_net["client"], own_net["server"])


def test_a_node_that_is_no_neighbour_gets_no_lane(own_net):
    a, b = own_net.nodes
    own_net.join(a, own_net.add_node("c"))
    own_net.join(b, own_net["c"])
    a.configure(own_net.file)
    del own_net.file["segments"][0]
    b.configure(own_net.file)
    b.start()
    a.start()
    eventually(lambda: b.counter("lanes_unknown_key"), "b to turn a away")
    assert a.segment_to(b)["state"] == "down"


def test_the_dialler_checks_the_listeners_key_too(own_net):
    a, b = own_net.nodes
    a.configure(own_net.file)
    own_net.file["nodes"]["b"]["public_key"] = b.new_key("impostor.key")
    b.sh("mv impostor.key node.key")
    b.configure(own_net.file)
    b.start()
    a.start()
    eventually(lambda: a.counter("lanes_unknown_key"), "a to turn the impostor away")
    assert "key" in a.segment_to(b)["error"]
    assert (a.segment_to(b)["state"], b.segment_to(a)["state"]) == ("down", "down")

"""Two uplinks between two nodes.

    client -- a ===== fibre ===== b -- server
               `==== mobile ====='            standby: b has another address there, and a another device
"""

import pytest
from harness.load import Stream
from harness.traffic import MB, assert_carries, connect
from harness.waiting import eventually


def topology(net):
    a, b = net.add_pair()
    a.sh(f"ip link add mobile up type veth peer name mobile netns {b.pid}\n"
         "ip address add 198.19.0.1/24 dev mobile")
    b.sh("ip link set mobile up; ip address add 198.19.0.2/24 dev mobile")
    # Only the binding to `mobile` keeps the lanes from this better route.
    a.sh(f"ip route add 198.19.0.2 via {b.underlay}")
    net.add_segment(a, b, name="mobile", standby=True, address={"b": "198.19.0.2:7443"}, interface={"a": "mobile"})


def sent_by_mobile(node):
    return int(node.sh("awk '/mobile:/ { print $10 }' /proc/net/dev"))


@pytest.mark.transports("tcp", "quic")
def test_a_standby_uplink_carries_traffic_only_while_the_other_is_dead(own_net):
    net, a, b = own_net, own_net["a"], own_net["b"]
    net.start()
    assert [(each["name"], each["standby"]) for each in a.status()["segments"]] == [(None, False),
                                                                                    ("mobile", True)]
    with Stream(*connect(net["client"], net["server"])) as stream:
        def share_of_mobile():
            sent, received = sent_by_mobile(a), stream.progress
            stream.wait_for(100 * MB)
            return (sent_by_mobile(a) - sent) / (stream.progress - received)

        assert share_of_mobile() < 0.01
        with b.dropping("iifname to-a"):
            assert share_of_mobile() > 0.5
            assert_carries(net["client"], net["server"])
        eventually(lambda: share_of_mobile() < 0.01, "the flow to come back")


def test_a_missing_interface_is_named(own_net):
    a = own_net["a"]
    a.sh("ip link del mobile")
    a.configure(own_net.file)
    a.start()
    eventually(lambda: "No such device" in a.status()["segments"][1]["error"], "the cause")
    assert "mobile" in a.status()["segments"][1]["error"]

"""An edge whose host runs a real Docker engine.

    client -- a == b -- server
              |
             box        a container on the default bridge
"""

import pytest
from harness.doctor import assert_advice_is_in_the_manual, assert_problem, doctor, findings, follow_advice
from harness.engine import Engine
from harness.servers import start_nginx
from harness.site import add_site
from harness.traffic import assert_carries, assert_datagrams_pass, assert_talks, connect, is_split


def topology(net):
    net.add_pair()


def start_engine(node):
    # Docker makes the FORWARD chain drop when it is the one that turns forwarding on.
    node.sh("sysctl net.ipv4.ip_forward=0")
    engine = Engine(node)
    assert "-P FORWARD DROP" in node.sh("iptables -S FORWARD")
    return engine


@pytest.mark.parametrize("has_ip", [True, False], ids=["with an ip", "without one"])
def test_a_container_reaches_the_far_site_and_is_reached_at_its_published_port(own_net, has_ip):
    a, server = own_net["a"], own_net["server"]
    if not has_ip:
        del own_net.file["nodes"]["a"]["ip"]
    own_address = a.ip[4] if has_ip else a.lan_ip[4]
    box = start_engine(a).add_container(own_net, "box", "--publish=8080:80")
    own_net.start()

    near, far = connect(box, server)
    assert_talks(near, far)
    assert far.getpeername()[0] == own_address and len(a.flows()) == 1
    assert_carries(box, server)
    assert "forwarded from docker0 to shortpipe0" in doctor(a).stdout

    near, far = connect(server, box, port=80, via=(own_address, 8080))
    assert_talks(near, far)
    assert far.getpeername()[0] == server.ip[4] and is_split(own_net["b"], near)


def test_forwards_and_a_proxy_lead_from_a_container_to_another_hosts_published_ports(own_net):
    a, b = own_net.nodes
    box = start_engine(a).add_container(own_net, "box")
    service = start_engine(b).add_container(own_net, "service", "--publish=8080:80", "--publish=5060:5060/udp")
    start_nginx(service, 80)
    bridge, published = "172.17.0.1", b.lan_ip[4]
    own_net.add_forward("voice", a, 5060, b, f"{published}:5060", protocol="udp")
    own_net.file["proxies"] = [{"name": "apps", "entry": "a", "listen": f"{bridge}:1080", "allow": "172.17.0.0/16",
                                "exit": "b", "to": published}]
    own_net.start()
    for edge in a, b:
        edge.take_over()
        assert box.run("curl", "-fsS", "-x", f"socks5://{bridge}:1080", f"{published}:8080/me").startswith("::ffff:")
        assert_datagrams_pass(box, service, port=5060, via=(bridge, 5060))


def test_a_site_whose_edges_run_docker(bare_net):
    _, x, y = add_site(bare_net, masquerade=True)
    for edge in x, y:
        start_engine(edge)
    bare_net.start()
    for edge in x, y:
        follow_advice(edge, doctor(edge))
    for gone, left in (x, y), (y, x):
        gone.stop()
        assert connect(bare_net["client"], bare_net["server"])[1].getpeername()[0] == left.lan_ip[4]
        assert_carries(bare_net["client"], bare_net["server"])
        assert assert_datagrams_pass(bare_net["client"], bare_net["server"]) == left.lan_ip[4]
        bare_net.start()


def test_the_mend_for_the_hosts_behind_it_outlasts_a_reboot(own_net):
    a, client, server = own_net["a"], own_net["client"], own_net["server"]
    engine = start_engine(a)
    own_net.start()
    result = doctor(a)
    assert "DOCKER-USER" in assert_problem(result, "^firewall .*'ip filter FORWARD' drops connections through")
    assert_problem(result, "^path +a SYN from 10.1.0.2 .* by the policy of the chain 'ip filter FORWARD'")
    assert_advice_is_in_the_manual(result, "Docker")
    follow_advice(a, result)

    def assert_mended():
        assert not findings(doctor(a), "^(firewall|path)")
        for near, far in (client, server), (server, client), (a, server), (server, a):
            assert_carries(near, far)

    assert_mended()
    a.stop()
    engine.stop()
    a.sh("nft flush ruleset; ip link delete docker0; sysctl net.ipv4.ip_forward=0")
    engine.start()
    # No systemd runs here, so this does what it would with the unit's new lines.
    section, *lines = a.sh("cat /etc/systemd/system/docker.service.d/shortpipe-*.conf").splitlines()
    assert section == "[Service]" and "-P FORWARD DROP" in a.sh("iptables -S FORWARD")
    for line in lines:
        a.run(*line.removeprefix("ExecStartPost=-").split())
    own_net.start()
    assert_mended()

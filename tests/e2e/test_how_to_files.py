"""The how-to pages that change the network file: each one's YAML and commands, and what it says they do.

test_how_to.py has those that build a network, and the pages on deploying, sites and upgrading have tests of their own.
"""

import json
import re
import subprocess

import pytest
import yaml
from harness.host import ROOT
from harness.load import Stream
from harness.node import Node
from harness.recipes import commands_in, section_of
from harness.traffic import assert_carries, assert_datagrams_pass, assert_talks, connect
from harness.waiting import DEADLINE, eventually


def yaml_in(text):
    return yaml.safe_load(re.search(r"```yaml\n(.*?)```", text, re.S)[1])


def type_in(node, text):
    """Returns all that the commands print."""
    script = "\n".join(command.removeprefix("sudo ") for command in commands_in(text))
    assert script
    shell = node.spawn("sh", "-ec", script, stdout=subprocess.PIPE)
    printed, _ = shell.communicate(timeout=5 * DEADLINE)  # a speed test has many steps
    assert shell.returncode == 0, printed
    return printed


def add_nodes(net, file, hosts):
    """Makes the file's nodes as it has them, with a host in each subnet. They have no links yet."""
    net.file = {"segments": [], **file}
    for number, (name, settings) in enumerate(file["nodes"].items(), start=1):
        node = net.hosts[name] = Node(name, f"198.18.0.{number}", program=net.program)
        net.nodes.append(node)
        settings["public_key"] = node.public_key
        for subnet in settings.get("subnets", []):
            node.host = net.add_host(f"{name}-pc")
            net.add_lan(node, node.host, subnet.removesuffix("0/24"), f"fd00:{number}::")
    for node in net.nodes:
        node.write("hosts", "".join(f"{net[name].underlay} {host}\n" for name, host in hosts.items()))
    return net.nodes


def add_switch(net):
    internet = net.add_host("internet")
    internet.sh("ip link add switch up type bridge")
    for node in net.nodes:
        node.plug(internet)
        internet.sh(f"ip link set to-{node.name} master switch")
        node.sh(f"ip address add {node.underlay}/24 dev to-internet")
    return internet


def test_deny_by_default(bare_net):
    branch, _, hq = bare_net.add_edge("branch", "till"), bare_net.add_node("relay"), bare_net.add_edge("hq", "server")
    bare_net.join(*bare_net.nodes)
    bare_net.start()
    page = section_of("docs/access.md", "Deny by default")
    for edge in branch, hq:
        edge.configure(bare_net.file | yaml_in(page))
        type_in(edge, page)
    assert_carries(hq.host, branch.host)
    assert_talks(*connect(branch.host, hq.host, port=443))
    assert_datagrams_pass(branch.host, hq.host, port=53)
    with pytest.raises(ConnectionRefusedError):
        connect(branch.host, hq.host, port=22)


def test_a_branch_with_two_uplinks(bare_net):
    page = section_of("docs/bonding.md", "A branch with two uplinks")
    branch, hub = add_nodes(bare_net, yaml_in(page), {"hub": "hub.example.net"})
    hub.sh(f"ip address add {hub.underlay} dev lo")
    branch.sh("sysctl net.ipv4.conf.all.rp_filter=1")
    for device, prefix in ("eth1", "192.0.2."), ("eth2", "198.51.100."):
        branch.plug_emulated(hub, {"rate": "10mbit", "rtt": "20ms"}, device)
        branch.sh(f"ip address add {prefix}2/24 dev {device}")
        hub.sh(f"ip address add {prefix}1/24 dev {device}")
    before, after = page.split("3. Put the file")
    type_in(branch, before)
    bare_net.start()
    printed = type_in(branch, after)
    assert "branch → fibre → hub" in printed and "branch → cable → hub" in printed


def test_cheap_relays_and_duplicated_calls(bare_net):
    relays, calls = (yaml_in(section_of("docs/bonding.md", heading))
                     for heading in ("Adding up cheap relays", "Duplicating calls"))
    home, *_, office = add_nodes(bare_net, relays | calls, {f"relay{n}": f"r{n}.example.net" for n in (1, 2, 3)})
    add_switch(bare_net)
    bare_net.start()
    eventually(lambda: {"relay1", "relay2", "relay3"} <= set(home.cli("trace", "office", "--paths", "bond").split()),
               "the bond to have every relay")
    with Stream(*connect(home.host, office.host)):
        eventually(lambda: home.flows()[0]["paths"] == "bond", "the flow to be bonded")
    listener = office.host.udp(office.host.ip[4])
    home.host.sh(f"echo hello | nc -u -T ef -w 1 {' '.join(map(str, listener.getsockname()))}")
    assert listener.recv(10) == b"hello\n"
    eventually(lambda: office.counter("copies_dropped") == 1, "the second copy")


def test_an_internet_exit(bare_net):
    office, tokyo = add_nodes(bare_net, yaml_in((ROOT / "docs/internet.md").read_text()), {"tokyo": "nrt.example.net"})
    bare_net.file["segments"] = [{"between": ["office", "tokyo"]}]
    web = add_switch(bare_net)
    web.ip = {4: "203.0.113.7"}
    web.sh("ip address add 198.18.0.9/24 dev switch; ip address add 203.0.113.7 dev lo")
    tokyo.sh("sysctl net.ipv4.ip_forward=1; ip route add default via 198.18.0.9")
    bare_net.start()
    assert connect(office.host, web)[1].getpeername()[0] == tokyo.underlay


def test_classes_on_a_shaped_segment(bare_net):
    office, hub = bare_net.add_edge("office", "desk"), bare_net.add_edge("hub", "server")
    bare_net.join(office, hub)
    bare_net.file |= yaml_in(section_of("docs/sharing.md", "Sharing a link"))
    bare_net.start()
    assert [near.segment_to(far)["rate_bps"] for near, far in [(office, hub), (hub, office)]] == [19e6, 95e6]
    for port, name in (443, "web"), (873, "backup"), (22, "default"):
        trace = json.loads(office.cli("trace", f"{hub.host.ip[4]}:{port}", "--json"))
        assert trace["conversation"]["class"] == name


def test_a_metered_uplink_takes_over(bare_net):
    office, tokyo = bare_net.add_edge("office", "desk"), bare_net.add_edge("tokyo", "server")
    bare_net.join(office, tokyo)
    office.plug_emulated(tokyo, {"rate": "20mbit", "rtt": "40ms"}, "wwan0")
    office.sh(f"ip address add 198.19.0.2/24 dev wwan0; ip route add {tokyo.underlay} via 198.19.0.1 metric 9")
    tokyo.sh("ip address add 198.19.0.1/24 dev wwan0")
    bare_net.file |= yaml_in((ROOT / "docs/metered.md").read_text())
    bare_net.start()
    with Stream(*connect(office.host, tokyo.host)):
        assert office.flows()[0]["chain"] == ["office", "tokyo"]
        office.sh("ip link set to-tokyo down")
        eventually(lambda: office.flows()[0]["chain"] == ["office", "mobile", "tokyo"], "the flow to move")

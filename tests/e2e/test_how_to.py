"""The commands of the how-to pages, word for word and in their order. Each line's comment names its host.

    lima -----+                      laptop -- office, a proxy that is its only way out
    nairobi --+-- hub -- server                   |
    oslo -----+-----------------------------------'

`scp` copies between the hosts' folders, `sudo` picks the user, and a block of YAML is appended to the hub's file.
"""

import os
import re
import shutil
import textwrap

import pytest
from harness.host import NOBODY
from harness.load import Stream
from harness.node import Node
from harness.recipes import section_of
from harness.servers import start_http_proxy, start_nginx
from harness.traffic import MB, assert_carries, connect
from harness.waiting import eventually

SITES = {"hub": 0, "lima": 1, "nairobi": 2, "oslo": 4}


def build(net):
    internet = net.add_host("internet")
    internet.sh("ip link add switch up type bridge")
    for number, name in enumerate([*SITES, "office"], start=1):
        host = net.hosts[name] = Node(name, f"198.18.0.{number}")
        host.plug(internet)
        internet.sh(f"ip link set to-{name} master switch")
        host.sh(f"ip address add {host.underlay}/24 dev to-internet")
        host.write("hosts", "198.18.0.1 hub.example.net\n10.0.0.2 wiki.example.net\n")
    for name, n in SITES.items():
        net.add_lan(net[name], net.add_host(f"{name}-pc"), f"10.{n}.0.", f"fd00:{n}::")
    laptop = net.hosts["laptop"] = Node("laptop", "", uid=NOBODY)
    net.add_lan(net["office"], laptop, "192.168.7.", "fd00:7::")
    net["office"].sh("sysctl net.ipv4.ip_forward=0")
    laptop.write("hosts", "192.168.7.1 proxy.example.net\n")
    start_http_proxy(net["office"])
    start_nginx(net["hub-pc"], 80)
    net["hub-pc"].write("index.html", "the wiki")


def type_in(net, host, command):
    words = command.removeprefix("sudo ").split()
    if words[0] == "scp":
        target = net[words[-1].rstrip(":")]
        for name in words[1:-1]:
            os.chown(shutil.copy(host.files / name, target.files), target.uid, target.uid)
    elif words[:2] == ["shortpipe", "run"]:
        assert command.startswith("sudo ") == (host.uid == 0)
        host.launch(*words)
        host.wait_until_running()
        eventually(lambda: host.name == "hub" or "hub" in host.status()["reachable"], f"{host.name} to join")
    elif words == ["shortpipe", "upgrade"]:
        host.upgrade()
    elif words[0] == "curl" or "trace" in words:
        # A reader takes a moment to type it.
        return eventually(lambda: (it := host.attempt(*words, uid=host.uid)).returncode == 0 and it.stdout, command)
    else:
        return host.run("sh", "-ec", command.removeprefix("sudo "), uid=host.uid)


def follow(net, page, heading):
    """Returns all that the commands print."""
    section = section_of(f"docs/{page}", heading)
    printed = ""
    for language, code in re.findall(r"```(sh|yaml)\n(.*?) *```", section, re.S):
        if language == "yaml":
            with open(net["hub"].files / "network.yaml", "a") as file:
                file.write(textwrap.dedent(code))
            continue
        for command, host in re.findall(r"^ *(.*?) +# on (\w+)", code, re.M):
            printed += type_in(net, net[host], command) or ""
        assert code.count("\n") == code.count(" # on ")
    return printed


@pytest.mark.slow
def test_a_network_grows_and_shrinks_while_its_flows_go_on(bare_net):
    net = bare_net
    build(net)
    assert "It reaches nairobi" in follow(net, "hub-and-spoke.md", "Three sites")
    with Stream(*connect(net["lima-pc"], net["nairobi-pc"])) as stream:
        assert re.search(r"^oslo +[\d.]+ +\w+ +→ hub +up", follow(net, "adding-a-site.md", "Add one"), re.M)
        eventually(lambda: "oslo" in net["lima"].status()["reachable"], "lima to reach oslo")
        assert_carries(net["lima-pc"], net["oslo-pc"])

        follow(net, "adding-a-site.md", "Remove one")
        eventually(lambda: not net["oslo"].status()["reachable"], "oslo to be shut out")

        assert follow(net, "unprivileged.md", "A laptop behind a proxy").count("the wiki") == 2
        stream.wait_for(MB)

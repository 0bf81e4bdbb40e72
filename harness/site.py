"""A site with two edges, and the real programs that stand beside such a pair.

    client -- a == hub == x --+-- server
                   \\     ‖    |
                    `==== y --'
"""

import shutil
from typing import Any

from .host import SHORTPIPE, Host
from .network import Network
from .node import Node
from .recipes import block_of
from .servers import copy_unpacked, run_beside
from .waiting import eventually

PAGE = "docs/sites.md"
VIRTUAL_IP = "10.3.0.1"


def add_site(net: Network, link: dict[str, Any] | None = None, **settings: Any) -> tuple[Node, Node, Node]:
    """Returns a, x and y, and gives `settings` to the last two. The server has no route yet."""
    a, hub = net.add_edge("a", "client"), net.add_node("hub")
    server = net.add_host("server")
    server.ip = {4: "10.3.0.2", 6: "fd00:3::2"}
    server.sh("ip link add switch up type bridge; ip address add 10.3.0.2/24 dev switch\n"
              "ip address add fd00:3::2/64 dev switch nodad")
    net.join(a, hub, **link or {})
    for name, n in ("x", 11), ("y", 12):
        ip = {4: f"10.253.0.{n}", 6: f"fd00:253::{n}"}
        edge = net.add_node(name, site="tokyo", ip=list(ip.values()), subnets=["10.3.0.0/24", "fd00:3::/64"],
                            **settings)
        edge.ip, edge.lan_ip, edge.host = ip, {4: f"10.3.0.{n}", 6: f"fd00:3::{n}"}, server
        edge.plug(server)
        server.sh(f"ip link set to-{name} master switch")
        edge.sh(f"ip address add 10.3.0.{n}/24 dev to-server; ip address add fd00:3::{n}/64 dev to-server nodad\n"
                "sysctl net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
        net.join(hub, edge, **link or {})
    x, y = net.node("x"), net.node("y")
    net.join(x, y)
    return a, x, y


def make_gateway(edge: Node) -> None:
    for address in edge.lan_ip.values():
        edge.host.sh(f"ip route replace default via {address}")


def holds_virtual_ip(edge: Node) -> bool:
    return f" {VIRTUAL_IP}/" in edge.run("ip", "address", "show", "to-server")


def start_keepalived(*edges: Node) -> None:
    """With the manual's settings. The first edge gets the address."""
    for edge in edges:
        edge.write("keepalived.conf", block_of(PAGE, "keepalived").replace("eth1", "to-server"))
        run_beside(edge, "keepalived", "--dont-fork", "--vrrp", "--use-file=/run/scratch/keepalived.conf")
        eventually(lambda: holds_virtual_ip(edges[0]), "keepalived to take the address")
    edges[0].host.sh(f"ip route replace default via {VIRTUAL_IP}")


def start_bird(host: Host, settings: str) -> None:
    host.write("bird.conf", settings)
    run_beside(host, copy_unpacked(host, "bird"), "-f", "-c", "bird.conf", "-s", "bird.ctl")


def start_frr(edge: Host, settings: str) -> None:
    """Without vtysh each daemon reads a file of its own: zebra the first line, and bgpd the rest."""
    shutil.copytree(SHORTPIPE.parent / "frr/usr/lib", edge.files / "frr/lib", symlinks=True)
    edge.sh("mount -t overlay -o lowerdir=$PWD/frr:/usr none /usr; mount -t tmpfs none /var/tmp\n"
            "mkdir /run/frr; echo frrvty:x:7443:root >>/etc/group")
    for name, lines in zip(("zebra", "bgpd"), settings.split("\n", 1)):
        edge.write(f"{name}.conf", lines + "\n")
        run_beside(edge, f"/usr/lib/frr/{name}", "--user=root", "--group=root", "--vty_port=0",
                   f"--config_file=/run/scratch/{name}.conf")
        eventually(lambda: edge.attempt("test", "-S", "/run/frr/zserv.api").returncode == 0, "zebra to start")


def start_bgp(edge: Node, router: Host, program: str) -> None:
    """`bird` or `frr` on the edge, with the manual's settings. The router runs BIRD, and uses what it learns."""
    own, theirs = edge.lan_ip[4], router.ip[4]
    start_bird(router, f"""
        router id {theirs};
        protocol device {{ }}
        protocol kernel {{ ipv4 {{ export all; }}; }}
        protocol bgp {{ local as 65000; neighbor {own} as 65001; connect delay time 1;
                        ipv4 {{ import all; export none; }}; }}""")
    settings = block_of(PAGE, program).replace("10.3.0.11", own).replace("10.3.0.254", theirs)
    (start_bird if program == "bird" else start_frr)(edge, settings)


def learned_by(router: Host) -> set[str]:
    return {line.split()[0] for line in router.run("ip", "route", "show", "proto", "bird").splitlines()}

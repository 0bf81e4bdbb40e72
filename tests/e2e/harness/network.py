"""Hosts, nodes and the network file that describes them. No link leads out of it.

Node number N has its lanes at 198.18.N.1, which only its neighbours can reach. As an edge it has the `ip`
10.253.0.N and the subnet 10.N.0.0/24, where it is .1 and its host is .2. In IPv6 these are fd00:253::N and
fd00:N::/64.
"""

from itertools import pairwise

from .host import Host
from .node import LANE_PORT, Node
from .waiting import eventually


class Network:
    def __init__(self, transport="tcp"):
        self.transport = transport  # of each segment that names no other
        self.hosts = {}
        self.clear()

    def __getitem__(self, name):
        return self.hosts[name]

    def clear(self):
        for host in self.hosts.values():
            host.destroy()
        self.hosts = {}
        self.nodes = []
        self.file = {"nodes": {}, "segments": []}

    # Building

    def add_host(self, name):
        self.hosts[name] = Host(name)
        return self[name]

    def add_node(self, name, uid=0, **settings):
        node = self.hosts[name] = Node(name, f"198.18.{len(self.nodes) + 1}.1", uid)
        self.nodes.append(node)
        address = f"{node.underlay}:{LANE_PORT}"
        self.file["nodes"][name] = {"public_key": node.public_key, "address": address, **settings}
        return node

    def add_edge(self, name, host, **settings):
        n = len(self.nodes) + 1
        ip = {4: f"10.253.0.{n}", 6: f"fd00:253::{n}"}
        subnets = [f"10.{n}.0.0/24", f"fd00:{n}::/64"]
        node = self.add_node(name, **{"ip": list(ip.values()), "subnets": subnets, **settings})
        node.ip = ip
        node.host = self.add_host(host)
        node.lan_ip = self.add_lan(node, node.host, f"10.{n}.0.", f"fd00:{n}::")
        return node

    @staticmethod
    def add_lan(router, host, prefix4, prefix6):
        """Puts `host` behind `router`, and returns the router's addresses."""
        router.plug(host)
        for near, far, n in (router, host, 1), (host, router, 2):
            near.sh(f"ip address add {prefix4}{n}/24 dev to-{far.name}\n"
                    f"ip address add {prefix6}{n}/64 dev to-{far.name} nodad")
        router.sh("sysctl net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
        host.sh(f"ip route add default via {prefix4}1; ip route add default via {prefix6}1")
        host.ip = {4: f"{prefix4}2", 6: f"{prefix6}2"}
        return {4: f"{prefix4}1", 6: f"{prefix6}1"}

    def join(self, *nodes, **settings):
        """Adds a link and a segment between each node and the next. With `lab`, the link is emulated."""
        for left, right in pairwise(nodes):
            if "lab" in settings:
                left.plug_emulated(right, settings["lab"])
            else:
                left.plug(right)
            for near, far in (left, right), (right, left):
                near.sh(f"ip address add {near.underlay} peer {far.underlay} dev to-{far.name}")
            self.add_segment(left, right, **settings)

    def add_segment(self, left, right, **settings):
        transport = {} if self.transport == "tcp" else {"transport": self.transport}
        self.file["segments"].append({"between": [left.name, right.name], **transport, **settings})

    def add_forward(self, name, entry, port, exit, to, **settings):
        self.file.setdefault("forwards", []).append({
            "name": name, "entry": entry.name, "listen": f"0.0.0.0:{port}", "exit": exit.name, "to": to,
            **settings})

    def add_line(self, **segment):
        """client -- a == b == c -- server"""
        a, b, c = self.add_edge("a", "client"), self.add_node("b"), self.add_edge("c", "server")
        self.join(a, b, c, **segment)
        return a, b, c

    def add_diamond(self, **segment):
        """
        client -- a == upper == z -- server        the file prefers this way
                   `== lower =='
        """
        a, z = self.add_edge("a", "client"), self.add_edge("z", "server")
        upper, lower = self.add_node("upper"), self.add_node("lower")
        for transit in upper, lower:
            self.join(a, transit, z, **segment)
        self.file["chains"] = [["a", "upper", "z"]]
        return a, upper, lower, z

    def add_pair(self, **segment):
        """client -- a == b -- server"""
        a, b = self.add_edge("a", "client"), self.add_edge("b", "server")
        self.join(a, b, **segment)
        return a, b

    # Running

    def start(self, *flags):
        # Of two neighbours the first by name dials, so in this order no dial has to be repeated.
        for node in sorted(self.nodes, key=lambda node: node.name, reverse=True):
            if not node.daemon:
                node.configure(self.file)
                node.start(*flags)
        self.wait_until_ready()

    def reload(self, *nodes):
        """Gives the file as it now is to some nodes, or to all."""
        for node in nodes or self.nodes:
            node.configure(self.file)
            node.cli("reload")

    def is_ready(self):
        def is_up(segment):
            return segment["state"] == "up" and self.transport in ("tcp", segment["transport"])

        def sees_everyone(node):
            status = node.status()
            return ({other.name for other in self.nodes} <= {node.name, *status["reachable"]}
                    and all(map(is_up, status["segments"])))
        return all(map(sees_everyone, self.nodes))

    def wait_until_ready(self):
        eventually(self.is_ready, "every node to reach every other")

    def check_for_leaks(self):
        for host in self.hosts.values():
            host.close_sockets()
        for node in self.nodes:
            if node.daemon:
                node.assert_alive()
                eventually(lambda: is_drained(node.status()), f"the flows and memory of {node.name} to drain")

    def describe(self):
        """Yields a title and a text for everything that helps to explain a failure."""
        for node in self.nodes:
            yield f"log of {node.name}", "".join(node.log().splitlines(keepends=True)[-40:])
            if node.daemon and node.daemon.poll() is None:
                state = node.attempt("timeout", 5, "sh", "-c", "shortpipe status --json; shortpipe flows",
                                     uid=node.uid)
                yield f"state of {node.name}", state.stdout[:4000]


def is_drained(status):
    return status["flows"] == 0 and status["memory"]["used_bytes"] == 0

"""Drills in which a node is replaced: by a new process, or by its site's other edge. See drills.py."""

import selectors
import shutil
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from .drills import FRESH, Figures, download
from .host import Host, Socket
from .load import Background, Crowd, open_many
from .network import Network
from .node import RUN
from .processes import Forked, raise_descriptor_limit
from .site import VIRTUAL_IP, add_site, holds_virtual_ip, learned_by, start_bgp, start_keepalived
from .traffic import CHUNK, MB, Pair, assert_carries, assert_reset, assert_talks, connect
from .waiting import DEADLINE, eventually

LINK = {"rate": "100mbit", "rtt": "50ms"}


class Callers(Background):
    """One new connection after another, each of which must be served. `progress` counts them."""

    def __init__(self, source: Host, target: Host) -> None:
        super().__init__(lambda: self._call(source, target))

    def _call(self, source: Host, target: Host) -> None:
        with target.listen(target.ip[4]) as listener:
            while not self._stopping.is_set():
                with source.dial(listener.getsockname()) as client, target.accept(listener) as server:
                    assert_talks(client, server)
                self.progress += 1


@contextmanager
def echoed_flows(source: Host, target: Host, count: int) -> Iterator[list[Pair]]:
    """Each pair is one client twice. Another process echoes, since one may not have descriptors for both ends."""
    def echo(is_over: Callable[[], bool]) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(listener, selectors.EVENT_READ)
            while not is_over():
                for key, _ in selector.select(0.1):
                    if key.data:
                        key.data.sendall(key.data.recv(CHUNK))
                    else:
                        server = listener.accept()[0]
                        selector.register(server, selectors.EVENT_READ, server)

    raise_descriptor_limit()
    with target.listen(target.ip[4]) as listener, Forked(echo):
        clients = [source.socket() for _ in range(count)]
        with ThreadPoolExecutor(250) as pool:
            list(pool.map(Socket.connect, clients, [listener.getsockname()] * count))
        yield [(client, client) for client in clients]


def hand_overs_under_load(net: Network, flows: int = 10_000) -> Figures:
    """Each node of a chain of 100 ms in turn, under a download, many talking flows and new connections."""
    a, b, c = net.add_line(lab=LINK)
    net.start()
    client, server = net["client"], net["server"]
    figures = {}
    with (echoed_flows(client, server, flows) as pairs, download(net) as stream, Crowd(pairs, size=100) as crowd,
          Callers(client, server) as callers):
        stream.wait_for(FRESH)
        for role, node in ("receiving_edge", a), ("sending_edge", c), ("transit", b):
            struck_at = time.monotonic()
            node.take_over()
            stream.wait_for(FRESH)
            crowd.wait_for(2)
            callers.wait_for(2)
            figures[f"{role}_pause_ms"] = 1e3 * stream.longest_pause(struck_at)
    # `flows_reset` would also count a caller's flow that had ended at both hosts, and lost only its last ACK.
    assert a.counter("flows_refused") == c.counter("flows_refused") == 0
    return figures


def many_hand_overs(net: Network, times: int = 100) -> Figures:
    a, _, _ = net.add_line(lab=LINK)
    net.start()

    def hand_over(count: int) -> tuple[int, int]:
        for _ in range(count):
            a.take_over()
            stream.wait_for(MB // 4)
        stream.wait_for(FRESH)
        return a.resident_bytes(), a.open_descriptors()

    with download(net) as stream, Crowd(open_many(net["client"], net["server"], 50)) as crowd:
        (memory_before, descriptors_before), (memory, descriptors) = hand_over(2), hand_over(times)
        crowd.wait_for(2)
    assert a.counter("handovers") == 2 + times and a.counter("flows_reset") == 0
    return {"growth_mb": (memory - memory_before) / MB, "growth_descriptors": descriptors - descriptors_before}


def first_new_connection(source: Host, target: Host) -> float:
    """When the first connection to be served was begun. Each try gives way to a new one after 300 ms."""
    def is_served() -> float:
        begun_at = time.monotonic()
        with suppress(OSError), target.listen(target.ip[4]) as listener:
            listener.settimeout(0.3)
            with source.dial(listener.getsockname(), timeout=0.3) as client, target.accept(listener) as server:
                client.settimeout(DEADLINE)
                assert_talks(client, server)
                return begun_at
        return 0
    return eventually(is_served, "a new connection")


def killed_edge(net: Network, vrrp: bool) -> Figures:
    """Without VRRP both edges masquerade, so that replies need no route."""
    settings: dict[str, object] = {"virtual_ip": VIRTUAL_IP} if vrrp else {"masquerade": True}
    _, x, y = add_site(net, {"lab": LINK}, **settings)
    net.start()
    if vrrp:
        start_keepalived(x, y)
    pairs = open_many(net["client"], net["server"], 40)
    ports = {int(flow["source"].rpartition(":")[2]) for flow in x.flows()}
    lost = [pair for pair in pairs if pair[0].getsockname()[1] in ports]
    assert lost
    time.sleep(1.5)  # the reset of a lane that is under a second old is not taken for a crash
    struck_at = time.monotonic()
    x.stop(signal.SIGKILL)
    figures = {}
    if vrrp:
        eventually(lambda: holds_virtual_ip(y), "the address to move", every=0.005)
        figures["vrrp_ms"] = 1e3 * (time.monotonic() - struck_at)
    figures["new_connection_ms"] = 1e3 * (first_new_connection(net["client"], net["server"]) - struck_at)
    for side, name in enumerate(("clients", "servers")):
        for pair in lost:
            assert_reset(pair[side])
        figures[f"{name}_reset_ms"] = 1e3 * (time.monotonic() - struck_at)
    for pair in pairs:
        if pair not in lost:
            assert_talks(*pair)
    return figures


def stopped_edge(net: Network) -> Figures:
    """With the default time to drain, and a connection that never ends."""
    a, _, _ = net.add_line(lab=LINK)
    a.configure(net.file)
    a.launch("env", "--unset=SHORTPIPE_DRAIN_TIMEOUT", *RUN, "--node", "a")
    a.wait_until_running()
    net.start()
    pair = connect(net["client"], net["server"])
    struck_at = time.monotonic()
    a.stop()
    took = time.monotonic() - struck_at
    for end in pair:
        assert_reset(end)
    return {"stop_ms": 1e3 * took}


def name_clash(net: Network) -> Figures:
    """For 4 s a twin of the hub is where c looks for b, and the first b is left with a. Then the twin is killed."""
    _, b, c = net.add_line(lab=LINK)
    net.start()
    twin = net.add_host("twin")
    twin.plug(c)
    twin.sh(f"ip address add 198.18.9.1 peer {c.underlay} dev to-c")
    c.sh(f"ip address add {c.underlay} peer 198.18.9.1 dev to-twin")
    for name in "network.yaml", "node.key":
        shutil.copy(b.files / name, twin.files)
    pair = connect(net["client"], net["server"])
    with open(twin.files / "log", "w") as log:
        second = twin.spawn(*RUN, "--node", "b", stderr=log)
    kill_at = time.monotonic() + 4
    eventually(lambda: all("another live process" in text for text in (b.log(), (twin.files / "log").read_text())),
               "both to log the clash")
    assert b.counter("name_clashes") > 0
    time.sleep(max(0, kill_at - time.monotonic()))
    struck_at = time.monotonic()
    second.kill()
    eventually(lambda: "c" in net.node("a").status()["reachable"] and "a" in c.status()["reachable"], "the way back")
    took = time.monotonic() - struck_at
    assert_talks(*pair)
    assert_carries(net["client"], net["server"])
    return {"recovered_ms": 1e3 * took}


def subnet_goes_and_returns(net: Network, program: str = "bird") -> Figures:
    """The client is a router, which learns the far subnet from its edge by BGP."""
    a, _, c = net.add_line(lab=LINK)
    net.file["nodes"]["a"]["export_routes"] = 100
    net.start()
    router = net["client"]
    router.sh("ip route del default")
    start_bgp(a, router, program)

    def wait_for(is_known: bool, since: float) -> float:
        eventually(lambda: ("10.3.0.0/24" in learned_by(router)) == is_known, "the router to follow")
        return 1e3 * (time.monotonic() - since)

    wait_for(True, 0)
    figures = {}
    with c.dropping("iifname to-b"):
        figures["cut_ms"] = wait_for(False, time.monotonic())
    figures["mended_ms"] = wait_for(True, time.monotonic())
    struck_at = time.monotonic()
    c.stop(signal.SIGKILL)
    figures["killed_ms"] = wait_for(False, struck_at)
    started_at = time.monotonic()
    c.start()
    figures["started_ms"] = wait_for(True, started_at)
    assert_talks(*connect(router, net["server"]))
    return figures

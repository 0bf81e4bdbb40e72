"""Runs churn and faults for a long time. Fails if a byte is lost, or if memory or descriptors keep growing."""

import argparse
import random
import signal
import statistics
import sys
import time
from contextlib import ExitStack

from bench.arguments import program_path
from harness.call import Call
from harness.host import SHORTPIPE
from harness.load import Crowd, Stream, open_many
from harness.network import Network
from harness.node import Node
from harness.traffic import KB, MB, Pair, Transfer, abort, assert_datagrams_pass, assert_reset, assert_talks, connect

LINK = {"rate": "100mbit", "rtt": "20ms", "loss": "0.1%"}
# The allocator keeps what the worst burst needed. A small budget makes that an early one, or each later and
# larger burst would pass for a leak.
BUDGET = "16MiB"
MEMORY_SLACK = 10 * MB
# Lanes come and go with the tuner's choices.
DESCRIPTOR_SLACK = 8
BONDED_PORT, DUPLICATED_PORT = 6001, 6002
RULES = [{"match": {"port": BONDED_PORT}, "paths": "bond"}, {"match": {"port": DUPLICATED_PORT}, "paths": "duplicate"}]
PORTS = (0, BONDED_PORT, DUPLICATED_PORT)  # the first is any other, and so takes the best path


def open_on_each_port(net: Network, count: int) -> list[Pair]:
    return [pair for port in PORTS for pair in open_many(net["client"], net["server"], count, port=port)]


def churn(net: Network, chance: random.Random) -> None:
    """Opens connections, and ends them in each way that there is."""
    for client, server in open_on_each_port(net, 34):
        with client, server:
            ending = chance.randrange(10)
            if ending == 0:
                Transfer(client, server, chance.randrange(200 * KB), chance.randrange(1000)).assert_arrives_whole()
            elif ending == 1:
                abort(client)
                assert_reset(server)
            else:
                server.sendall(chance.randbytes(chance.randrange(20 * KB)))


def add_sites(net: Network) -> None:
    """`spare` stands by for z. `east` and `west` share the flows to a host of their own, and die under them."""
    first = net.file["nodes"]["z"]
    first["site"] = "far"
    net.join(net.node("lower"), net.add_node("spare", site="far", subnets=first["subnets"]), lab=LINK)
    shop = net.add_host("shop")
    shop.ip = {4: "10.9.0.2"}
    shop.sh("ip link add switch up type bridge; ip address add 10.9.0.2/24 dev switch")
    for name, number in ("east", 11), ("west", 12):
        edge = net.add_node(name, site="mall", subnets=["10.9.0.0/24"], masquerade=True)
        edge.plug(shop)
        shop.sh(f"ip link set to-{name} master switch")
        edge.sh(f"ip address add 10.9.0.{number}/24 dev to-shop; sysctl net.ipv4.ip_forward=1")
        net.join(net.node("lower"), edge, lab=LINK)


def has_site(net: Network) -> bool:
    return "spare" in net.hosts


def kill_under_flows(net: Network, edge: Node) -> None:
    """Its own flows are reset at both ends, and its partner's go on."""
    pairs = open_many(net["client"], net["shop"], 20)
    ports = {int(flow["source"].rpartition(":")[2]) for flow in edge.flows()}
    edge.stop(signal.SIGKILL)
    for client, server in pairs:
        with client, server:
            if client.getsockname()[1] in ports:
                assert_reset(client)
                assert_reset(server)
            else:
                assert_talks(client, server)
    client, server = connect(net["client"], net["shop"])
    with client, server:
        assert_talks(client, server)
    edge.start()


def strike(net: Network, chance: random.Random) -> None:
    """`lower` and `z` are never replaced, so their memory tells of a leak."""
    transit, edge = net[chance.choice(["upper", "lower"])], net[chance.choice("az")]
    of_sites = ["hand-over", "partner", "edge"] if has_site(net) else []
    fault = chance.choice(["restart", "black hole", "lanes", "reload", *of_sites])
    if fault == "restart":
        net.node("upper").stop(chance.choice([signal.SIGKILL, signal.SIGTERM]))
        net.node("upper").start()
    elif fault == "hand-over":
        net.node(chance.choice(["a", "upper", "spare"])).take_over()
    elif fault == "partner":
        net.node("spare").stop(chance.choice([signal.SIGKILL, signal.SIGTERM]))
        net.node("spare").start()
    elif fault == "edge":
        kill_under_flows(net, net.node(chance.choice(["east", "west"])))
    elif fault == "black hole":
        with transit.dropping(f"iifname to-{edge.name}"):
            time.sleep(chance.uniform(0.5, 5))
    elif fault == "lanes":
        transit.sh("ss -Ktn")
    else:
        net.file["chains"] = [["a", transit.name, "z"]]
        net.reload()
    net.wait_until_ready()


def soak(net: Network, minutes: float, seed: int, one_path: bool) -> dict[Node, list[tuple[int, int]]]:
    """Returns, for the edges and `lower`, its resident bytes and descriptors after each round."""
    a, _, lower, z = net.add_diamond(lab=LINK)
    if not one_path:
        net.file["rules"] = RULES
        add_sites(net)
    for settings in net.file["nodes"].values():
        settings["memory"] = BUDGET
    net.start()
    chance = random.Random(seed)
    samples: dict[Node, list[tuple[int, int]]] = {node: [] for node in (a, lower, z)}
    ends_at = time.monotonic() + 60 * minutes
    with ExitStack() as loads:
        downloads = [connect(net["client"], net["server"], port=port) for port in (0, BONDED_PORT)]
        streams = [loads.enter_context(Stream(server, client)) for client, server in downloads]
        crowd = loads.enter_context(Crowd(open_on_each_port(net, 34)))
        call = loads.enter_context(Call(net["client"], net["server"], DUPLICATED_PORT))
        while time.monotonic() < ends_at or len(samples[a]) < 4:
            strike(net, chance)
            churn(net, chance)
            for stream in streams:
                stream.wait_for(MB)
            crowd.wait_for(1)
            call.wait_for(1)
            for node, taken in samples.items():
                taken.append((node.resident_bytes(), node.open_descriptors()))
    assert_datagrams_pass(net["client"], net["server"])
    assert call.duplicates == 0, f"{call.duplicates} packets of the call came twice"
    assert one_path or a.counter("copies_dropped") > 0, "nothing was duplicated"
    print(f"{len(samples[a])} faults, {a.counter('flows_opened')} flows, and "
          f"{' and '.join(str(stream.progress // MB) for stream in streams)} MB in two streams: nothing lost")
    print(f"A call lost {call.lost} of {call.sent} packets, and got none twice")
    net.check_for_leaks()
    return samples


def main() -> str | int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--program", type=program_path, default=str(SHORTPIPE), help="another build of shortpipe")
    parser.add_argument("--one-path", action="store_true", help="no bond, site or hand-over, as an older build needs")
    arguments = parser.parse_args()
    net = Network(program=arguments.program)
    try:
        samples = soak(net, arguments.minutes, arguments.seed, arguments.one_path)
    finally:
        net.clear()
    grew = False
    print("Medians of the second and the last quarter of the run:")
    for node, taken in samples.items():
        quarter = len(taken) // 4
        early, late = ([statistics.median(column) for column in zip(*part)]
                       for part in (taken[quarter:2 * quarter], taken[-quarter:]))
        print(f"{node.name}: {early[0] / MB:.1f} to {late[0] / MB:.1f} MB, {early[1]:.0f} to {late[1]:.0f} "
              "descriptors")
        grew |= late[0] > early[0] + MEMORY_SLACK or late[1] > early[1] + DESCRIPTOR_SLACK
    return "Memory or descriptors kept growing." if grew else 0


if __name__ == "__main__":
    sys.exit(main())

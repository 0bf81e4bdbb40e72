"""Measures curl through a node that has no privilege and only an HTTP proxy, beside split mode on the same links.

    laptop -- office ===== transit ===== hub -- server
"""

import json
import time
from functools import partial

from bench.drills import report
from harness.drills import Figures
from harness.host import NOBODY
from harness.network import Network
from harness.node import Node
from harness.servers import PROXY_PORT, run_beside, serve, start_http_proxy, start_nginx

LINK = {"rate": "500mbit", "rtt": "50ms", "loss": "0.3%"}
WARM_UP, MEASURED = 4, 8  # seconds


def build(net: Network, is_restricted: bool) -> Node:
    hub, transit = net.add_edge("hub", "server"), net.add_node("transit", listen=["[::]:7443", "[::]:443"])
    laptop = net.add_node("laptop", uid=NOBODY) if is_restricted else net.add_node("laptop", ip="10.253.0.3")
    office = net.add_host("office")
    del net.file["nodes"]["laptop"]["address"]
    net.join(hub, transit, lab=LINK)
    net.add_lan(office, laptop, "192.168.7.", "fd00:7::")
    office.plug_emulated(transit, LINK)
    office.sh(f"ip address add 198.18.9.1 peer {transit.underlay} dev to-transit")
    transit.sh(f"ip address add {transit.underlay} peer 198.18.9.1 dev to-office")
    if is_restricted:
        start_http_proxy(office)
        net.add_segment(transit, laptop, address={"transit": f"{transit.underlay}:443"},
                        proxy={"laptop": f"http://192.168.7.1:{PROXY_PORT}"})
        net.file["proxies"] = [
            {"name": "desk", "entry": "laptop", "listen": "127.0.0.1:1080", "exit": "hub", "to": "10.1.0.0/24"}]
    else:
        transit.sh("ip route add 192.168.7.0/24 dev to-office")
        net.add_segment(transit, laptop)
    return laptop


def transfer(net: Network, is_restricted: bool, uploads: bool) -> Figures:
    laptop, server = build(net, is_restricted), net["server"]
    net.start()
    (laptop if uploads else server).sh("truncate --size=10G file")
    serve(server, 80, "nc", "-dl", 80) if uploads else start_nginx(server, 80)
    socks = ["-x", "socks5h://127.0.0.1:1080"] if is_restricted else []
    direction = ["--upload-file", "file"] if uploads else ["--output", "/dev/null"]
    run_beside(laptop, "curl", *socks, *direction, "http://10.1.0.2/file")

    def moved_after(seconds: float) -> tuple[float, float]:
        time.sleep(seconds)
        return laptop.flows()[0]["sent_bytes" if uploads else "received_bytes"], time.monotonic()

    (before, since), (after, until) = moved_after(WARM_UP), moved_after(MEASURED)
    return {"goodput_mbit": 8 * (after - before) / (until - since) / 1e6}


def datagrams(net: Network, by_forward: bool) -> Figures:
    """100 Mbit/s of UDP towards the laptop, with no HTTP proxy: through a forward, or as an edge's packets."""
    laptop = build(net, is_restricted=False)
    for protocol in "tcp", "udp":
        net.add_forward(protocol, laptop, 5201, net.node("hub"), "10.1.0.2:5201", protocol=protocol)
    net.start()
    serve(net["server"], 5201, "iperf3", "--server")
    before = laptop.cpu_seconds()
    result = json.loads(laptop.run("iperf3", "--client", "127.0.0.1" if by_forward else "10.1.0.2", "--udp", "--json",
                                   "--reverse", "--bitrate=100M", "--length=1200", f"--time={MEASURED}"))
    total = result["end"]["sum"]
    return {"lost_percent": total["lost_percent"],
            "cpu_us_for_each": 1e6 * (laptop.cpu_seconds() - before) / total["packets"]}


DRILLS: dict[str, report.Drill] = {
    "split": partial(transfer, is_restricted=False, uploads=False),
    "socks-through-proxy": partial(transfer, is_restricted=True, uploads=False),
    "split-up": partial(transfer, is_restricted=False, uploads=True),
    "socks-through-proxy-up": partial(transfer, is_restricted=True, uploads=True),
    "udp-packets": partial(datagrams, by_forward=False),
    "udp-forward": partial(datagrams, by_forward=True),
}

if __name__ == "__main__":
    report.main("scripts/bench-reach", __doc__, DRILLS)

"""Measures curl through a node that has no privilege and only an HTTP proxy, beside split mode on the same links.

    laptop -- office ===== transit ===== hub -- server
"""

import time

from bench.drills import report
from harness.drills import Figures
from harness.host import NOBODY
from harness.network import Network
from harness.servers import PROXY_PORT, run_beside, start_http_proxy, start_nginx

LINK = {"rate": "500mbit", "rtt": "50ms", "loss": "0.3%"}
WARM_UP, MEASURED = 4, 8  # seconds


def download(net: Network, is_restricted: bool) -> Figures:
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
    net.start()
    net["server"].sh("truncate --size=10G file")
    start_nginx(net["server"], 80)
    socks = ["-x", "socks5h://127.0.0.1:1080"] if is_restricted else []
    run_beside(laptop, "curl", *socks, "-o", "/dev/null", "http://10.1.0.2/file")

    def received_after(seconds: float) -> tuple[float, float]:
        time.sleep(seconds)
        return laptop.flows()[0]["received_bytes"], time.monotonic()

    (before, since), (after, until) = received_after(WARM_UP), received_after(MEASURED)
    return {"goodput_mbit": 8 * (after - before) / (until - since) / 1e6}


DRILLS: dict[str, report.Drill] = {
    "split": lambda net: download(net, is_restricted=False),
    "socks-through-proxy": lambda net: download(net, is_restricted=True),
}

if __name__ == "__main__":
    report.main("scripts/bench-reach", __doc__, DRILLS)

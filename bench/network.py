"""The network that `shortpipe lab --exec` has built around this process."""

import ctypes
import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


def set_namespace(descriptor: int) -> None:
    if LIBC.setns(descriptor, CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "cannot change the network namespace")


@dataclass
class Machine:
    """A host or a node."""

    net: str
    address: str
    relays: list[int] = field(default_factory=list)  # ids of the processes being measured

    @contextmanager
    def inside(self) -> Iterator[None]:
        with open("/proc/thread-self/ns/net") as home, open(self.net) as there:
            set_namespace(there.fileno())
            try:
                yield
            finally:
                set_namespace(home.fileno())

    def socket(self, kind: int = socket.SOCK_STREAM) -> socket.socket:
        with self.inside():
            return socket.socket(type=kind)

    def run(self, *command: str) -> str:
        with self.inside():
            return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def ip(self, command: str) -> str:
        return self.run("ip", *command.split())

    def set_sysctl(self, name: str, value: str) -> None:
        with self.inside():
            Path("/proc/sys/net/ipv4", name).write_text(value)

    def start_relay(self, log: Path, *command: str) -> None:
        with self.inside(), log.open("a") as output:
            self.relays.append(subprocess.Popen(command, stdout=output, stderr=output).pid)

    @contextmanager
    def running(self, *command: str) -> Iterator[Iterator[str]]:
        """Yields the lines that the command prints, and kills it afterwards."""
        with self.inside():
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        with process:
            assert process.stdout
            try:
                yield process.stdout
            finally:
                process.kill()

    def cpu_seconds(self) -> float:
        stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in self.relays]
        return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")

    def resident_bytes(self) -> int:
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in self.relays)
        return pages * os.sysconf("SC_PAGE_SIZE")

    def bytes_sent(self) -> int:
        with self.inside():
            devices = Path("/proc/thread-self/net/dev").read_text().splitlines()[2:]
        return sum(int(device.partition(":")[2].split()[8]) for device in devices)


class Network:
    """client - nodes[0] - ... - nodes[-1] - server"""

    def __init__(self) -> None:
        lab = json.loads(Path(os.environ["LAB_JSON"]).read_text())
        self.path = lab["path"]
        self.rtt: float = self.path["rtt_ms"] / 1e3
        self.limit: float | None = self.path["limit_bps"]
        self.directory = Path(lab["dir"])
        self.client = Machine(lab["client"]["net"], lab["client"]["address"])
        self.server = Machine(lab["server"]["net"], lab["server"]["address"])
        self.gateway: str = lab["client"]["gateway"]
        nodes = [lab["nodes"][name] for name in self.path["nodes"]]
        self.nodes = [Machine(n["net"], n["address"], [n["pid"]] if "pid" in n else []) for n in nodes]
        self.segments = list(zip(self.nodes, self.nodes[1:]))

    def write(self, name: str, text: str) -> str:
        (self.directory / name).write_text(text)
        return str(self.directory / name)

    def wait_until_quiet(self, patience: float = 5) -> None:
        """What an ended transfer left in the queues must not count against the next."""
        deadline = time.monotonic() + patience
        before = 0
        while time.monotonic() < deadline:
            sent = sum(node.bytes_sent() for node in self.nodes)
            if sent - before < 10_000:
                return
            before = sent
            time.sleep(max(self.rtt, 0.1))

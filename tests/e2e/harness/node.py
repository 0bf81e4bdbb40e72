"""A host that runs shortpipe."""

import json
import os
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from .host import Host
from .waiting import DEADLINE, eventually

LANE_PORT = 7443
RUN = ["shortpipe", "run", "network.yaml", "--key-file", "node.key"]


@dataclass(frozen=True)
class Lane:
    """One end of a lane, as the kernel describes it."""
    ends: tuple
    congestion: str
    receive_buffer: int
    send_buffer: int

    @classmethod
    def parse(cls, line):
        buffers = re.search(r"\brb(\d+),.*\btb(\d+),", line)
        congestion = re.search(r"(\w+) wscale:", line)[1]
        return cls(tuple(line.split()[2:4]), congestion, int(buffers[1]), int(buffers[2]))


class Node(Host):
    def __init__(self, name, underlay, uid=0):
        super().__init__(name)
        self.underlay = underlay  # the address that its lanes use
        self.uid = uid
        self.host = None  # the host behind it
        self.lan_ip = {}  # by IP version: its address towards that host
        self.daemon = None
        self._log = tempfile.TemporaryFile("a")
        self.public_key = self.new_key("node.key")

    def destroy(self):
        super().destroy()
        self._log.close()

    def new_key(self, file):
        public_key = self.run("shortpipe", "keygen", file).strip()
        os.chown(self.files / file, self.uid, self.uid)
        return public_key

    def configure(self, network_file):
        self.write("network.yaml", yaml.safe_dump(network_file, sort_keys=False))

    def start(self, *flags, **options):
        self.launch(*RUN, "--node", self.name, *flags, **options)
        self.wait_until_running()

    def launch(self, *command, **options):
        assert not self.daemon
        self.daemon = self.spawn(*command, uid=self.uid, stdin=subprocess.DEVNULL, stderr=self._log,
                                 **options)

    def wait_until_running(self, *status_flags):
        def answers():
            self.assert_alive()
            return self.attempt("shortpipe", "status", *status_flags, uid=self.uid).returncode == 0
        eventually(answers, f"{self.name} to start")

    def stop(self, how=signal.SIGTERM):
        self.daemon.send_signal(how)
        code = self.daemon.wait(DEADLINE)
        self.daemon = None
        assert code == (-how if how == signal.SIGKILL else 0), f"{self.name} exited with {code}"

    def assert_alive(self):
        assert self.daemon.poll() is None, f"{self.name} exited with {self.daemon.returncode}"

    # What the daemon says

    def log(self):
        return Path(f"/proc/self/fd/{self._log.fileno()}").read_text(errors="replace")

    def cli(self, *arguments):
        return self.run("shortpipe", *arguments, uid=self.uid)

    def status(self):
        return json.loads(self.cli("status", "--json"))

    def flows(self):
        return json.loads(self.cli("flows", "--json"))["flows"]

    def counter(self, name):
        return self.status()["counters"][name]

    def segment_to(self, other):
        [segment] = [segment for segment in self.status()["segments"] if segment["to"] == other.name]
        return segment

    # What the kernel says

    def lanes_to(self, other):
        lines = self.sh(f"ss -HOtnim state established dst {other.underlay} "
                        f"'( sport = {LANE_PORT} or dport = {LANE_PORT} )'")
        return [Lane.parse(line) for line in lines.splitlines()]

    def resident_bytes(self):
        pages = int(Path(f"/proc/{self.daemon.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE")

    def open_descriptors(self):
        return len(os.listdir(f"/proc/{self.daemon.pid}/fd"))

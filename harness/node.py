"""A host that runs shortpipe."""

import json
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from . import processes
from .host import SHORTPIPE, Host
from .waiting import DEADLINE, eventually

LANE_PORT = 7443
RUN = ["shortpipe", "run", "network.yaml", "--key-file", "node.key"]
TOOK_OVER = "from the process before"


@dataclass(frozen=True)
class Lane:
    """One end of a lane, as the kernel describes it."""
    ends: tuple[str, ...]
    congestion: str
    receive_buffer: int
    send_buffer: int

    @classmethod
    def parse(cls, line: str) -> "Lane":
        buffers = re.search(r"\brb(\d+),.*\btb(\d+),", line)
        congestion = re.search(r"(\w+) wscale:", line)
        assert buffers and congestion, line
        return cls(tuple(line.split()[2:4]), congestion[1], int(buffers[1]), int(buffers[2]))


class Node(Host):
    host: Host  # the host behind it, at an edge

    def __init__(self, name: str, underlay: str, uid: int = 0, program: Path = SHORTPIPE) -> None:
        super().__init__(name, program=program)
        self.underlay = underlay  # the address that its lanes use
        self.uid = uid
        self.lan_ip: dict[int, str] = {}  # by IP version: its address towards that host
        self.daemon: subprocess.Popen[str] | None = None
        self._log = tempfile.TemporaryFile("a")
        self.public_key = self.new_key("node.key")

    def destroy(self) -> None:
        super().destroy()
        self._log.close()

    @property
    def running(self) -> subprocess.Popen[str]:
        assert self.daemon, f"{self.name} is stopped"
        return self.daemon

    def new_key(self, file: str) -> str:
        public_key = self.run("shortpipe", "keygen", file).strip()
        os.chown(self.files / file, self.uid, self.uid)
        return public_key

    def configure(self, network_file: dict[str, Any]) -> None:
        self.write("network.yaml", yaml.safe_dump(network_file, sort_keys=False))

    def start(self, *flags: str, **options: Any) -> None:
        self.launch(*RUN, "--node", self.name, *flags, **options)
        self.wait_until_running()

    def launch(self, *command: object, **options: Any) -> None:
        assert not self.daemon
        self.daemon = self.spawn(*command, uid=self.uid, stdin=subprocess.DEVNULL, stderr=self._log,
                                 **options)

    def wait_until_running(self, *status_flags: str) -> None:
        def answers() -> bool:
            self.assert_alive()
            return self.attempt("shortpipe", "status", *status_flags, uid=self.uid).returncode == 0
        eventually(answers, f"{self.name} to start")

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.running.send_signal(how)
        code = self.running.wait(DEADLINE)
        self.daemon = None
        assert code == (-how if how == signal.SIGKILL else 0), f"{self.name} exited with {code}"

    def take_over(self, *flags: str, under: Sequence[object] = ()) -> None:
        """Replaces the daemon with a new process, which runs `under` another command if one is given."""
        old, before = self.daemon, self.log().count(TOOK_OVER)
        self.daemon = None
        self.launch(*under, *RUN, "--node", self.name, "--take-over", *flags)

        def has_taken_over() -> bool:
            self.assert_alive()
            return self.log().count(TOOK_OVER) > before
        eventually(has_taken_over, f"a new process to take {self.name} over")
        assert not old or old.wait(DEADLINE) == 0

    def upgrade(self) -> tuple[int, int]:
        """Returns the new process, which is no child of this one, and how many flows it has taken."""
        [(pid, flows)] = re.findall(r"Process (\d+) has taken over, with (\d+) flow", self.cli("upgrade"))
        self.cleanups.callback(processes.kill_if_alive, os.pidfd_open(int(pid)))
        return int(pid), int(flows)

    def assert_alive(self) -> None:
        assert self.running.poll() is None, f"{self.name} exited with {self.running.returncode}"

    # What the daemon says

    def log(self) -> str:
        return Path(f"/proc/self/fd/{self._log.fileno()}").read_text(errors="replace")

    def cli(self, *arguments: object) -> str:
        return self.run("shortpipe", *arguments, uid=self.uid)

    def status(self) -> Any:
        return json.loads(self.cli("status", "--json"))

    def flows(self) -> Any:
        return json.loads(self.cli("flows", "--json"))["flows"]

    def counter(self, name: str) -> int:
        return int(self.status()["counters"][name])

    def segment_to(self, other: Host) -> Any:
        [segment] = [segment for segment in self.status()["segments"] if segment["to"] == other.name]
        return segment

    # What the kernel says

    def lanes_to(self, other: "Node") -> list[Lane]:
        lines = self.sh(f"ss -HOtnim state established dst {other.underlay} "
                        f"'( sport = {LANE_PORT} or dport = {LANE_PORT} )'")
        return [Lane.parse(line) for line in lines.splitlines()]

    def resident_bytes(self) -> int:
        return processes.resident_bytes(self.running.pid)

    def cpu_seconds(self) -> float:
        return processes.cpu_seconds(self.running.pid)

    def open_descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.running.pid}/fd"))

"""The real firewalld and ufw, as Debian ships them, on one test host. Only that host sees their files."""

import shutil
import subprocess

from .host import SHORTPIPE, Host
from .waiting import DEADLINE, eventually

UNPACKED = SHORTPIPE.parent / "firewalls"

BUS_SETTINGS = """<busconfig>
  <type>system</type>
  <listen>unix:path=/run/dbus/system_bus_socket</listen>
  <policy context="default">
    <allow own="*"/> <allow send_destination="*"/> <allow receive_sender="*"/>
  </policy>
</busconfig>"""


def install(host: Host) -> None:
    assert UNPACKED.is_dir(), "run scripts/install-for test"
    shutil.copytree(UNPACKED, host.files / "firewalls", symlinks=True)
    host.sh("""
        mount -t overlay -o lowerdir=$PWD/firewalls/usr:/usr none /usr
        mount -t tmpfs none /var/log
        rm -rf /etc/firewalld /etc/ufw
        cp -r firewalls/etc/* /etc
    """)


class Firewalld:
    def __init__(self, host: Host) -> None:
        self.host = host
        install(host)
        host.write("bus.conf", BUS_SETTINGS)
        host.sh("mkdir /run/dbus")
        bus = host.spawn("dbus-daemon", "--config-file=bus.conf", "--nofork", "--print-address",
                         stdout=subprocess.PIPE)
        assert bus.stdout and bus.stdout.readline(), "D-Bus did not start"
        self._start()

    def _start(self) -> None:
        self._daemon = self.host.spawn("firewalld", "--nofork", "--nopid", "--log-target=console")

        def is_running() -> bool:
            assert self._daemon.poll() is None, "firewalld exited"
            return self.host.attempt("firewall-cmd", "--state").returncode == 0
        eventually(is_running, "firewalld to start")

    def reload(self) -> None:
        self.host.run("firewall-cmd", "--reload")

    def restart(self) -> None:
        self._daemon.terminate()
        self._daemon.wait(DEADLINE)
        assert "firewalld" not in self.host.sh("nft list tables")
        self._start()


class Ufw:
    def __init__(self, host: Host) -> None:
        self.host = host
        install(host)
        # What its package does when it is installed.
        host.sh("cp /usr/share/ufw/iptables/*.rules /usr/share/ufw/ufw.conf /etc/ufw; ufw --force enable")

    def reload(self) -> None:
        self.host.run("ufw", "reload")

    def restart(self) -> None:
        self.host.sh("/lib/ufw/ufw-init flush-all")
        assert "shortpipe0" not in self.host.sh("iptables-save")
        self.host.sh("/lib/ufw/ufw-init start")

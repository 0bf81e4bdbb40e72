"""Measures real programs on one long path: direct with CUBIC, direct with BBR, and through shortpipe.

    client -- a ===== b ===== c -- server
"""

import re
import statistics
import subprocess
import time
from functools import partial
from glob import glob

from bench.drills import report
from harness.call import Call
from harness.drills import Figures
from harness.host import NOBODY, Host
from harness.network import Network
from harness.servers import run_beside, serve, start_nginx
from harness.traffic import MB, noise

LINK = {"rate": "500mbit", "rtt": "50ms", "loss": "0.3%"}
SERVER = "10.3.0.2"
SIZE = 200 * MB
LONGEST = 8  # seconds, for each program
SSH = "-F none -i id -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null"
PSQL = f"-h {SERVER} -U nobody postgres"
TRANSFERS = {
    "https": f"curl -fk -o /dev/null https://{SERVER}/file",
    "git": f"git clone --bare git://{SERVER}/repository /tmp/clone",
    "rsync": f"rsync rsync://{SERVER}/files/file /tmp/file",
    "scp": f"scp {SSH} root@{SERVER}:/run/scratch/file /dev/null",
    "smb": f"smbclient -N //{SERVER}/files -c 'get file /dev/null'",
    "postgresql_copy": f"psql {PSQL} -o /dev/null"
                       f""" -c "COPY (SELECT repeat('x', 999) FROM generate_series(1, {SIZE // 1000})) TO STDOUT" """,
}
SAMBA = """
[global]
map to guest = Bad User
load printers = no
smb ports = 445
log file = /tmp/smb.log
""" + "".join(f"{kind} = /tmp\n" for kind in (
    "private dir", "lock directory", "state directory", "cache directory", "pid directory", "ncalrpc dir")) + """
[files]
path = /run/scratch
guest ok = yes
"""


def start_servers(server: Host, client: Host) -> None:
    (server.files / "file").write_bytes(noise(1)(SIZE))
    server.sh("""
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=x -keyout k -out c
        git init --bare repository && cd repository && git config core.bigFileThreshold 1m
        git config core.compression 0
        tree=$(printf '100644 blob %s\\tfile\\n' "$(git hash-object -w ../file)" | git mktree)
        git update-ref HEAD "$(git -c user.name=bench -c user.email=bench commit-tree -m file "$tree")"
        cd .. && mkdir /run/sshd && ssh-keygen -q -t ed25519 -N '' -f host.key""")
    start_nginx(server, 443, "ssl", "ssl_certificate c; ssl_certificate_key k;")
    serve(server, 9418, "/usr/lib/git-core/git-daemon", "--export-all", "--base-path=/run/scratch")
    server.write("rsyncd.conf", "use chroot = no\nreverse lookup = no\n[files]\npath = /run/scratch\n")
    serve(server, 873, "rsync", "--daemon", "--no-detach", "--config=rsyncd.conf")
    client.sh("ssh-keygen -q -t ed25519 -N '' -f id")
    server.write("authorized", (client.files / "id.pub").read_text())
    serve(server, 22, "/usr/sbin/sshd", "-D", "-f/dev/null", "-h/run/scratch/host.key", "-oStrictModes=no",
          "-oAuthorizedKeysFile=/run/scratch/authorized", "-oUsePAM=yes", "-oSubsystem=sftp internal-sftp")
    server.write("smb.conf", SAMBA)
    # In a group of its own, since it signals its whole group when it stops.
    serve(server, 445, "setsid", "smbd", "--foreground", "--no-process-group", "-s", "/run/scratch/smb.conf")
    tools = max(glob("/usr/lib/postgresql/*/bin"))
    server.run(f"{tools}/initdb", "--no-sync", "-D", "/tmp/db", uid=NOBODY)
    server.sh("echo 'host all all all trust' >>/tmp/db/pg_hba.conf")
    server.spawn(f"{tools}/postgres", "-D", "/tmp/db", "-h", SERVER, "-k", "/tmp", uid=NOBODY,
                 stderr=subprocess.DEVNULL)
    server.run("sh", "-c", f"until pg_isready -h {SERVER}; do sleep 0.1; done")


def route_directly(net: Network, congestion: str) -> None:
    for node, towards_client, towards_server in ("a", "", "b"), ("b", "a", "c"), ("c", "b", ""):
        for subnet, neighbour in ("10.1.0.0/24", towards_client), ("10.3.0.0/24", towards_server):
            if neighbour:
                net[node].sh(f"sysctl net.ipv4.ip_forward=1; ip route add {subnet} dev to-{neighbour}")
    set_congestion(net, congestion)


def set_congestion(net: Network, congestion: str) -> None:
    for host, gateway in ("client", "10.1.0.1"), ("server", "10.3.0.1"):
        net[host].sh(f"ip route replace default via {gateway} congctl {congestion}")


def transfer_rate(net: Network, command: str) -> float:
    """In Mbit/s, from the program's start. One that is cut off is judged by what has reached its host."""
    before, since = net["a"].bytes_sent_to(net["client"]), time.monotonic()
    program = run_beside(net["client"], "timeout", "--signal=KILL", LONGEST, "sh", "-c", f"exec {command}")
    code, took = program.wait(), time.monotonic() - since
    assert code == 0 or took >= LONGEST, f"{command} failed"
    size = SIZE if code == 0 else net["a"].bytes_sent_to(net["client"]) - before
    net["server"].attempt("ss", "-Ktn", "state", "connected")
    time.sleep(0.5)
    return 8 * size / took / 1e6


def measure(net: Network, congestion: str | None) -> Figures:
    net.add_line(lab=LINK)
    if congestion:
        route_directly(net, congestion)
    else:
        set_congestion(net, "cubic")
        net.start()
    client, server = net["client"], net["server"]
    start_servers(server, client)
    figures = {f"{name}_mbit": transfer_rate(net, command) for name, command in TRANSFERS.items()}
    client.write("query.sql", "SELECT 1")
    queries = client.sh(f"pgbench --no-vacuum --file=query.sql --time=3 {PSQL}")
    figures["postgresql_queries_a_second"] = float(re.findall(r"tps = ([\d.]+)", queries)[0])
    with Call(client, server, 5004) as call:
        time.sleep(LONGEST)
    return figures | {"call_lost_percent": 100 * call.lost / call.sent,
                      "call_delay_ms": 1e3 * statistics.median(call.delays)}


DRILLS: dict[str, report.Drill] = {
    "cubic": partial(measure, congestion="cubic"),
    "bbr": partial(measure, congestion="bbr"),
    "shortpipe": partial(measure, congestion=None),
}

if __name__ == "__main__":
    report.main("scripts/bench-programs", __doc__, DRILLS)

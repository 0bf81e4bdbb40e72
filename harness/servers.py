"""Real servers, each in a test host."""

import shutil
import subprocess

from .host import SHORTPIPE, Host
from .waiting import eventually

PROXY_PORT = 3128


def run_beside(host: Host, *command: object) -> subprocess.Popen[str]:
    return host.spawn(*command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def serve(host: Host, port: int, *command: object) -> subprocess.Popen[str]:
    server = run_beside(host, *command)

    def listens() -> str:
        assert server.poll() is None, f"{command[0]} has exited"
        return host.run("ss", "-Hltn", f"sport = {port}")
    eventually(listens, f"{command[0]} to listen")
    return server


def copy_unpacked(host: Host, name: str) -> str:
    program = SHORTPIPE.parent / name / "usr/sbin" / name
    assert program.exists(), "run scripts/install-for test"
    if not (host.files / name).exists():
        shutil.copy(program, host.files)
    return f"./{name}"


def start_nginx(host: Host, port: int, listen: str = "", settings: str = "") -> None:
    """It serves the host's files. /me says who it takes the client for."""
    temporary = "".join(f"{kind}_temp_path /tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    host.write(f"nginx{port}.conf", f"""
        daemon off; master_process off; pid /tmp/nginx{port}.pid; events {{ }}
        http {{ access_log off; sendfile on; {temporary}
            server {{ listen [::]:{port} ipv6only=off {listen}; root /run/scratch; {settings}
                location = /me {{ default_type text/plain; return 200 "$remote_addr $remote_port"; }} }} }}""")
    serve(host, port, copy_unpacked(host, "nginx"), "-e", "/tmp/nginx.log", "-c", f"/run/scratch/nginx{port}.conf")


def start_http_proxy(host: Host, *settings: str) -> subprocess.Popen[str]:
    """tinyproxy. As in many offices, it connects only to port 443."""
    host.write("tinyproxy.conf", "\n".join([f"Port {PROXY_PORT}", "Listen 0.0.0.0", "ConnectPort 443", *settings, ""]))
    return serve(host, PROXY_PORT, "tinyproxy", "-d", "-c", "tinyproxy.conf")

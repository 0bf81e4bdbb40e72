"""The README's steps for real regions, word for word: compose.host.yaml on three hosts with Docker engines.

    client -- frankfurt -- internet -- tokyo -- server
                              |
                           virginia        which is also the machine where the first step is typed

These differ from a reader's hosts:
- The image is the tests' own, in place of the step's `docker build`, which would compile everything again.
- `ssh` enters the other host's namespaces, and `sudo` has nothing to do.
- `modprobe` only checks that the kernel has BBR, since modules belong to the whole machine.
"""

import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from harness.containers import IMAGE, ROOT, make_image
from harness.engine import Engine
from harness.load import Stream
from harness.network import Network
from harness.recipes import steps_of
from harness.traffic import MB, Transfer, assert_carries, connect, is_split
from harness.waiting import DEADLINE, eventually

pytestmark = pytest.mark.slow

PREPARE, START, MEASURE, DIAGNOSE = steps_of("README.md", "Real regions")
NAMES = {"frankfurt": "fra.example.net", "virginia": "iad.example.net", "tokyo": "nrt.example.net"}
ADDRESSES = {name: f"198.18.0.{number}" for number, name in enumerate(NAMES, start=1)}
COMPOSE_FILE = ROOT / "docker/compose.host.yaml"

STAND_INS = """
    sudo() { "$@"; }
    modprobe() { grep -qw "${1#tcp_}" /proc/sys/net/ipv4/tcp_available_congestion_control; }
    ssh() { nsenter --target="$(cat "$1.pid")" --net --mount --wd "${@:2}"; }
"""


def type_in(host, command, expected_code=0):
    """As the README says for Debian 12, with `docker-compose`. There is no terminal."""
    command = re.sub(r"docker compose (exec|run)", r"docker compose \1 -T", command)
    shell = host.spawn("bash", "-eo", "pipefail", "-c", STAND_INS + command.replace("docker compose", "docker-compose"),
                       stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    output, _ = shell.communicate(timeout=10 * DEADLINE)
    assert shell.returncode == expected_code, f"on {host.name}: {command}\n{output}"
    return output


def in_container(host, *command):
    """Quicker than Compose, for polling."""
    return host.attempt("docker", "exec", host.run("docker", "ps", "--quiet").strip(), *command)


def wait_for_the_chain(regions):
    def reaches(near, far):
        answer = in_container(near, "shortpipe", "status", "--json")
        return answer.returncode == 0 and far in json.loads(answer.stdout)["reachable"]
    eventually(lambda: reaches(regions.frankfurt, "tokyo") and reaches(regions.tokyo, "frankfurt"), "the chain")


@pytest.fixture(scope="module")
def rented(tmp_path_factory):
    """The hosts as they are before the first step."""
    make_image(tmp_path_factory.mktemp("context"))
    net = Network()
    try:
        internet = net.add_host("internet")
        internet.sh("ip link add switch up type bridge")
        for name, address in ADDRESSES.items():
            host = net.add_host(name)
            host.plug(internet)
            internet.sh(f"ip link set to-{name} master switch")
            host.sh(f"ip address add {address}/24 dev to-internet")
            host.write("hosts", "127.0.0.1 localhost\n" + "".join(f"{ADDRESSES[n]} {NAMES[n]}\n" for n in NAMES))
            host.sh("rm -rf /etc/shortpipe /etc/resolv.conf; echo nameserver 127.0.0.1 >/etc/resolv.conf\n"
                    "mkdir -p /etc/modules-load.d")
            # Docker drops forwarded packets only where it was the one to turn forwarding on.
            host.sh("sysctl net.ipv4.ip_forward=0")
            host.engine = Engine(host)
        net.add_lan(net["frankfurt"], net.add_host("client"), "10.1.0.", "fd00:1::")
        net.add_lan(net["tokyo"], net.add_host("server"), "10.3.0.", "fd00:3::")
        yield net
    finally:
        net.clear()


@pytest.fixture(scope="module")
def regions(rented):
    hosts = frankfurt, virginia, tokyo = [rented[name] for name in NAMES]
    build, send, init = PREPARE
    virginia.engine.load(IMAGE)
    tag = re.fullmatch(r"docker build --file docker/Dockerfile --tag (\w+) \.", build)[1]
    virginia.engine.docker("tag", IMAGE, tag)
    type_in(virginia, init)
    for host in frankfurt, tokyo:
        virginia.write(f"{NAMES[host.name]}.pid", str(host.pid))
        type_in(virginia, send.replace(NAMES["frankfurt"], NAMES[host.name]))
        for name in "network.yaml", f"{host.name}.key":
            shutil.copy(virginia.files / name, host.files)
    for host in virginia, tokyo, frankfurt:
        shutil.copy(COMPOSE_FILE, host.files)
        for command in START:
            type_in(host, command.replace("frankfurt", host.name))
    regions = SimpleNamespace(**rented.hosts, hosts=hosts)
    wait_for_the_chain(regions)
    return regions


def test_the_measurements(regions):
    serve, measure, trace, _ = MEASURE
    type_in(regions.tokyo, f"{serve} --one-off --daemon")
    eventually(lambda: regions.tokyo.run("ss", "-Hlt", "sport = 5201"), "iperf3 to listen")
    assert re.search(r"[1-9][\d.]* [MG]bits/sec +receiver", type_in(regions.frankfurt, f"{measure} --bytes 4M"))
    assert re.search("frankfurt.*virginia.*tokyo", type_in(regions.frankfurt, trace), re.DOTALL)


def test_doctor_finds_no_problem_beside_the_daemon(regions):
    *_, doctor = MEASURE
    assert "virginia" in type_in(regions.frankfurt, doctor)


def test_doctor_says_why_a_container_does_not_start(regions):
    host = regions.virginia
    [diagnose] = DIAGNOSE
    *_, start = START
    host.sh("cp tokyo.key /etc/shortpipe/node.key; docker restart $(docker ps --quiet)")
    assert "it is the key of tokyo" in type_in(host, diagnose, expected_code=1)
    type_in(host, f"cp virginia.key /etc/shortpipe/node.key; {start}")
    wait_for_the_chain(regions)


def test_each_host_has_its_dashboard(regions):
    for host in regions.hosts:
        with host.dial(("127.0.0.1", 9743)) as browser:
            browser.sendall(b"GET / HTTP/1.1\r\nHost: 127.0.0.1:9743\r\n\r\n")
            assert browser.recv(12) == b"HTTP/1.1 200"


def test_the_nodes_come_back_with_their_engines(regions):
    for host in regions.hosts:
        host.engine.stop()
        assert "shortpipe0" not in host.run("ip", "link")
        host.engine.start()
    wait_for_the_chain(regions)
    regions.tokyo.ip = {4: "10.253.83.3"}
    assert_carries(regions.frankfurt, regions.tokyo)


def test_the_image_is_replaced_under_a_running_stream(regions):
    host = regions.frankfurt
    regions.tokyo.ip = {4: "10.253.83.3"}
    shutil.copy(ROOT / "docker/replace", host.files)
    with Stream(*connect(host, regions.tokyo)) as stream:
        [old] = host.run("docker", "ps", "--quiet").split()
        host.sh("cp /etc/shortpipe/network.yaml good.yaml; echo 'colour: red' >>/etc/shortpipe/network.yaml")
        assert "colour" in type_in(host, "COMPOSE=docker-compose ./replace", expected_code=1)
        assert host.run("docker", "ps", "--all", "--quiet").split() == [old]
        assert host.engine.inspect(old)["HostConfig"]["RestartPolicy"]["Name"] == "unless-stopped"

        host.sh(f"cp good.yaml /etc/shortpipe/network.yaml; docker commit --pause=false {old} shortpipe")
        type_in(host, "COMPOSE=docker-compose ./replace")
        [new] = host.run("docker", "ps", "--all", "--quiet").split()
        assert host.engine.inspect(new)["Image"] in host.engine.docker("images", "--no-trunc", "-q", "shortpipe")
        stream.wait_for(10 * MB)
    assert json.loads(type_in(host, "docker compose exec shortpipe shortpipe status --json"))["counters"]["handovers"]


def test_the_compose_files_own_advice_lets_the_lans_through(regions):
    advice = re.findall(r"^#   (.*)", COMPOSE_FILE.read_text(), re.MULTILINE)
    for host in regions.hosts:
        host.sh(r"sed -Ei 's,^( +)ip: 10.253.83.([13])$,&\n\1subnets: [10.\2.0.0/24],' /etc/shortpipe/network.yaml")
        assert in_container(host, "shortpipe", "reload").returncode == 0
    for edge in regions.frankfurt, regions.tokyo:
        assert "-P FORWARD DROP" in edge.sh("iptables --list-rules FORWARD")
        edge.sh("\n".join(advice))
    wait_for_the_chain(regions)
    client, server = connect(regions.client, regions.server)
    assert is_split(regions.frankfurt, client)
    Transfer(client, server, 4 * MB).assert_arrives_whole()
    assert_carries(regions.client, regions.server)

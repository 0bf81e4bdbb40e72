"""The .deb, the image and the Compose files, in real containers that have no way out."""

import json
import os
import re
import shutil
import urllib.request
from pathlib import Path

import pytest
import yaml
from harness.containers import IMAGE, ROOT, Project, attempt, inspect, make_image, run
from harness.host import NOBODY
from harness.waiting import eventually

pytestmark = pytest.mark.slow

ALONE = ["docker", "run", "--rm", "--network=none"]
EDGE = ["--cap-add=NET_ADMIN", "--device=/dev/net/tun"]
# Set aside for tests of network equipment. The third byte keeps two runs apart.
INTERNET = f"198.18.{os.getpid() % 256}"
REGIONS = {"frankfurt": f"{INTERNET}.11", "virginia": f"{INTERNET}.12", "tokyo": f"{INTERNET}.13"}


@pytest.fixture(scope="module", autouse=True)
def image(tmp_path_factory):
    make_image(tmp_path_factory.mktemp("context"))


@pytest.fixture(scope="module")
def files(image, tmp_path_factory):
    """What `init` writes, run as the guide runs it."""
    folder = tmp_path_factory.mktemp("init")
    nodes = [f"{name}={address}" for name, address in REGIONS.items()]
    run(*ALONE, f"--volume={folder}:/etc/shortpipe", IMAGE, "init", nodes[0] + ",10.1.0.0/24", *nodes[1:])
    return folder


def one_node_service(kind, node, folder):
    text = run("docker-compose", f"--file={ROOT}/docker/compose.{kind}.yaml", "config",
               env={"SHORTPIPE_NODE": node, "SHORTPIPE_FOLDER": str(folder)})
    return yaml.safe_load(text)["services"]["shortpipe"]


@pytest.fixture(scope="module")
def regions(files, tmp_path_factory):
    """The one-node files, on one internal network in place of three hosts' published ports."""
    services = {}
    for (node, address), (kind, owner) in zip(REGIONS.items(), [("bridge", 0), ("transit", NOBODY), ("bridge", 0)]):
        folder = tmp_path_factory.mktemp(node)
        folder.chmod(0o755)
        shutil.copy(files / "network.yaml", folder)
        os.chown(shutil.copy(files / f"{node}.key", folder / "node.key"), owner, owner)
        services[node] = one_node_service(kind, node, folder) | {"networks": {"default": {"ipv4_address": address}}}
        del services[node]["ports"]
    network = {"internal": True, "ipam": {"config": [{"subnet": f"{INTERNET}.0/24"}]}}
    (files / "compose.yaml").write_text(yaml.safe_dump({"services": services, "networks": {"default": network}}))
    with Project("regions", files / "compose.yaml") as project:
        project.compose("up", "--detach")
        for near, far in ("frankfurt", "tokyo"), ("tokyo", "frankfurt"):
            eventually(lambda: f'"{far}"' in project.attempt(near, "shortpipe", "status", "--json").stdout
                       and far in project.status(near)["reachable"], f"{near} to reach {far}")
        yield project


def privileges(container):
    """Of its first process, as the kernel has them: user, capabilities, and whether the root is read-only."""
    process = Path(f"/proc/{inspect(container)['State']['Pid']}")
    status = dict(line.split(":\t", 1) for line in (process / "status").read_text().splitlines())
    read_only = bool(os.statvfs(process / "root").f_flag & os.ST_RDONLY)
    return int(status["Uid"].split()[1]), int(status["CapBnd"], 16), read_only


def fetch(address, path):
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(f"http://{address}:9743{path}", timeout=30) as answer:
        return answer.read().decode()


def test_the_package_runs_the_lab_in_a_clean_container():
    assert re.fullmatch(r"shortpipe \d+\.\d+\.\d+\n", run(*ALONE, IMAGE, "--version"))
    results = run(*ALONE, *EDGE, "--cap-add=SYS_ADMIN", "--security-opt=apparmor=unconfined", IMAGE,
                  "lab", "--json", "--mode=split", "--direction=forward", "--duration=1s")
    [measured] = json.loads(results)["measurements"]
    assert measured["goodput_bps"] > 0


def test_iperf_crosses_three_containers_from_an_init_file(regions):
    regions.run("tokyo", "iperf3", "--server", "--one-off", "--daemon")
    eventually(lambda: regions.run("tokyo", "ss", "-Hlt", "sport = 5201"), "iperf3 to listen")
    report = regions.run("frankfurt", "iperf3", "--client=10.253.83.3", "--bytes=4M", "--json")
    assert json.loads(report)["end"]["sum_received"]["bytes"] > 0
    assert regions.status("tokyo")["counters"]["flows_opened"] == 2


def test_an_edge_has_one_capability_and_a_transit_node_none(regions):
    net_admin = 1 << 12
    assert privileges(regions.container("frankfurt")) == (0, net_admin, True)
    assert privileges(regions.container("virginia")) == (NOBODY, 0, True)


def test_probes_reach_each_node_from_outside_its_container(regions):
    for address in REGIONS.values():
        assert fetch(address, "/healthz") and fetch(address, "/readyz")


def test_containers_turn_healthy_and_stop_cleanly(regions):
    containers = [regions.container(node) for node in REGIONS]
    for container in containers:
        eventually(lambda: inspect(container)["State"]["Health"]["Status"] == "healthy", f"{container}'s health")
    run("docker", "stop", *containers)
    assert [inspect(container)["State"]["ExitCode"] for container in containers] == [0, 0, 0]


def test_the_health_check_fails_without_a_daemon():
    _, *check = json.loads(run("docker", "image", "inspect", IMAGE))[0]["Config"]["Healthcheck"]["Test"]
    result = attempt(*ALONE, "--entrypoint=", IMAGE, *check)
    assert result.returncode == 1 and "no daemon answers" in result.stderr


def test_the_host_file_is_the_bridge_file_in_the_hosts_network():
    host, bridge = (one_node_service(kind, "frankfurt", "/etc/shortpipe") for kind in ("host", "bridge"))
    del bridge["ports"], bridge["sysctls"], bridge["environment"]["SHORTPIPE_HTTP"]
    # These are for handing over, which needs a network that outlasts the container.
    del host["command"], host["environment"]["SHORTPIPE_SOCKET"]
    host["volumes"] = [volume for volume in host["volumes"] if "control" not in str(volume)]
    assert host == bridge | {"network_mode": "host"}


@pytest.mark.parametrize("options, cause", [
    ([*EDGE, "--env=SHORTPIPE_KEY_FILE=tokyo.key"], "it is the key of tokyo"),
    (["--device=/dev/net/tun"], "CAP_NET_ADMIN"),
    (["--cap-add=NET_ADMIN"], "/dev/net/tun"),
    ([*EDGE, "--sysctl=net.ipv4.ip_forward=0"], "net.ipv4.ip_forward=1"),
], ids=["key", "capability", "device", "forwarding"])
def test_the_log_and_doctor_name_a_fault(files, options, cause):
    result = attempt(*ALONE, f"--volume={files}:/etc/shortpipe:ro", "--env=SHORTPIPE_NODE=frankfurt",
                     "--env=SHORTPIPE_KEY_FILE=frankfurt.key", *options, "--entrypoint=sh", IMAGE,
                     "-c", "shortpipe doctor 2>&1; timeout 1 shortpipe run")
    assert cause in result.stdout and cause in result.stderr


def test_the_demo():
    with Project("demo", ROOT / "docker/demo/compose.yaml") as demo:
        output = demo.compose("run", "--rm", "-T", "client", env={"DURATION": "1"})
        rates = re.search(r"\nDirect +([\d.]+) Mbit/s\nThrough the chain +([\d.]+) Mbit/s\n$", output)
        assert float(rates[1]) > 0 and float(rates[2]) > 0
        # One iperf3, with its two connections, took the chain.
        london = demo.status("london")
        assert london["counters"]["flows_opened"] == 2
        assert london["segments"][0]["min_rtt_ms"] >= 50
        assert privileges(demo.container("virginia")) == (NOBODY, 0, True)

        trace = demo.run("london", "shortpipe", "trace", "oregon")
        assert re.search("london.*virginia.*oregon", trace, re.DOTALL)
        assert "<html" in fetch(demo.run("london", "hostname", "-i").strip(), "/")

        run("docker", "restart", demo.container("virginia"))
        eventually(lambda: demo.attempt("london", "ping", "-c1", "-W1", "10.253.83.3").returncode == 0,
                   "the links and the chain to come back")

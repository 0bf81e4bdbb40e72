"""The README's three real hosts, word for word, each booted with systemd and systemd-networkd.

    client -- frankfurt ===== virginia ===== tokyo -- server
              the .deb on     the archive    the .deb on
              this release                   Debian 13

The tests share the machines, and each leaves the chain working.
"""

import json
import platform
import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from harness.containers import make_archive, make_package, run
from harness.load import Stream
from harness.machine import Machine
from harness.network import Network
from harness.recipes import steps_of
from harness.traffic import MB, Transfer, assert_carries, assert_talks, connect, is_split
from harness.waiting import eventually
from roots import kept_root

pytestmark = pytest.mark.slow

INSTALL, INIT, START, MEASURE, FORWARD, ROUTE = steps_of("README.md", "Three real hosts")
SUITES = {"frankfurt": platform.freedesktop_os_release()["VERSION_CODENAME"], "virginia": "trixie", "tokyo": "trixie"}
HOSTS_FILE = """
127.0.0.1 localhost frankfurt virginia tokyo
198.18.0.1 fra.example.net
198.18.0.2 iad.example.net
198.18.0.3 nrt.example.net
"""
# Each machine's neighbours, and its address towards each.
LINKS = {"frankfurt": {"internet": "198.18.0.1", "client": "10.1.0.1"},
         "virginia": {"internet": "198.18.0.2"},
         "tokyo": {"internet": "198.18.0.3", "server": "10.3.0.1"}}


def follow(host, step, *changes):
    for command in step:
        for old, new in changes:
            command = command.replace(old, new)
        host.sh(command)


def plug_in(net, machine):
    for name in LINKS[machine.name]:
        # The link of its last boot may linger.
        net[name].attempt("ip", "link", "delete", f"to-{machine.name}")
        net[name].plug(machine)
        net[name].sh(f"ip link set to-{machine.name} master switch")
    machine.wait_until_booted()


def add_machine(net, name, root):
    machine = net.hosts[name] = Machine(name, root)
    (root / "etc/hosts").write_text(HOSTS_FILE)
    for neighbour, address in LINKS[name].items():
        # As a real card would, it keeps its hardware address across a reboot.
        card = (b"\2\0" + socket.inet_aton(address)).hex(":")
        (root / f"etc/systemd/network/10-{neighbour}.network").write_text(
            f"[Match]\nName=to-{neighbour}\n[Link]\nMACAddress={card}\n"
            f"[Network]\nAddress={address}/24\nLinkLocalAddressing=no\n")
    machine.boot()
    plug_in(net, machine)
    return machine


def status(machine):
    return json.loads(machine.sh("sudo shortpipe status --json"))


def unit(machine, name):
    return machine.run("systemctl", "show", "--value", f"--property={name}", "shortpipe").strip()


def show_log(machine):
    """pytest keeps it to itself unless a test fails."""
    print(machine.run("journalctl", "--unit=shortpipe", "--lines=30"))


def wait_for_the_chain(chain):
    for near, far in (chain.frankfurt, "tokyo"), (chain.tokyo, "frankfurt"):
        eventually(lambda: far in status(near)["reachable"], f"{near.name} to reach {far}")


def network_state(machine):
    """Everything that an edge may change, as the kernel lists it."""
    return machine.sh("ip -brief address; ip rule; ip -6 rule; ip route show table all")


def own_devices(machine):
    """What systemd-networkd makes of each."""
    links = json.loads(machine.run("networkctl", "list", "--json=short"))["Interfaces"]
    return {link["AdministrativeState"] for link in links if link["Name"].startswith("shortpipe")}


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """As they are before the README's first step."""
    folder = tmp_path_factory.mktemp("machines")
    package, archive = make_package(folder), make_archive(folder)
    with ThreadPoolExecutor() as pool:
        roots = {suite: pool.submit(kept_root, suite, package) for suite in set(SUITES.values())}
    net = Network()
    try:
        for name in "internet", "client", "server":
            net.add_host(name).sh("ip link add switch up type bridge")
        for host, address in (net["client"], "10.1.0.2"), (net["server"], "10.3.0.2"):
            host.ip = {4: address}
            host.sh(f"ip address add {address}/24 dev switch")
        for name, suite in SUITES.items():
            run("cp", "--archive", roots[suite].result(), folder / name)
            machine = add_machine(net, name, folder / name)
            shutil.copy(archive if name == "virginia" else package, machine.files)
        yield net
    finally:
        net.clear()
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def installed(machines):
    frankfurt, virginia, tokyo = (machines[name] for name in SUITES)
    with_package, with_archive = INSTALL
    frankfurt.sh(with_package)
    virginia.sh(with_archive)
    tokyo.sh(with_package)

    follow(frankfurt, INIT)
    for machine in virginia, tokyo:
        for name in "network.yaml", f"{machine.name}.key":
            shutil.copy(frankfurt.files / name, machine.files)
    for machine in virginia, tokyo, frankfurt:
        try:
            follow(machine, START, ("frankfurt", machine.name))
        finally:
            show_log(machine)
    for machine in frankfurt, tokyo:
        follow(machine, FORWARD)
    follow(machines["client"], ROUTE, ("sudo ", ""))
    follow(machines["server"], ROUTE, ("sudo ", ""), ("10.3.0.0", "10.1.0.0"), ("10.1.0.1", "10.3.0.1"))
    frankfurt.ip, tokyo.ip = {4: "10.253.83.1"}, {4: "10.253.83.3"}
    return SimpleNamespace(**machines.hosts, machines=[frankfurt, virginia, tokyo])


@pytest.fixture
def chain(installed):
    wait_for_the_chain(installed)
    yield installed
    for host in installed.client, installed.server, *installed.machines:
        host.close_sockets()
    for machine in installed.machines:
        show_log(machine)


def test_the_measurement(chain):
    serve, measure, ask = MEASURE
    chain.tokyo.sh(f"{serve} --one-off --daemon")
    eventually(lambda: chain.tokyo.run("ss", "-Hlt", "sport = 5201"), "iperf3 to listen")
    assert re.search(r"[1-9][\d.]* [MG]bits/sec +receiver", chain.frankfurt.sh(f"{measure} --bytes 4M"))
    for machine in chain.machines:
        assert re.search(r"→ \w+ +up ", machine.sh(ask))


def test_it_splits_tcp_between_the_subnets(chain):
    client, server = connect(chain.client, chain.server)
    assert is_split(chain.frankfurt, client)
    Transfer(client, server, 4 * MB).assert_arrives_whole()


def test_the_routes_let_hosts_and_nodes_reach_each_other(chain):
    assert_carries(chain.frankfurt, chain.server)
    assert_carries(chain.client, chain.tokyo)


def test_doctor_finds_no_problem_with_the_confined_daemon(chain):
    for machine in chain.machines:
        report = machine.sh(f"cd /etc/shortpipe; sudo shortpipe doctor network.yaml --node {machine.name} "
                            "--key-file node.key")
        assert "daemon" in report


def test_it_runs_as_a_user_with_two_capabilities(chain):
    net_admin, net_bind_service = 1 << 12, 1 << 10
    for machine in chain.machines:
        process = machine.run("cat", f"/proc/{unit(machine, 'MainPID')}/status")
        assert int(re.search(r"Uid:\t(\d+)", process)[1]) != 0
        assert int(re.search(r"CapBnd:\t(\w+)", process)[1], 16) == net_admin | net_bind_service


@pytest.mark.parametrize("command", ["networkctl reload", "systemctl restart systemd-networkd"])
def test_networkd_leaves_it_alone_even_when_told_to_manage_everything(chain, command):
    client, server = connect(chain.client, chain.server)
    for edge in chain.frankfurt, chain.tokyo:
        before = network_state(edge)
        catch_all = edge.root / "etc/systemd/network/20-everything.network"
        catch_all.write_text("[Match]\nName=!lo\n[Network]\nLinkLocalAddressing=no\n")
        # A link whose file has changed is set up afresh, and that is when networkd removes foreign rules.
        edge.sh(f"touch /etc/systemd/network/*; {command}")
        edge.run("/lib/systemd/systemd-networkd-wait-online", *(f"--interface=to-{name}" for name in LINKS[edge.name]))
        eventually(lambda: own_devices(edge) == {"unmanaged"}, "networkd to pass the devices over")
        eventually(lambda: sorted(network_state(edge).splitlines()) == sorted(before.splitlines()),
                   "the addresses, rules and routes to be as before")
    assert_talks(client, server)
    assert_carries(chain.client, chain.server)


def test_a_reload_keeps_the_process_and_its_flows(chain):
    client, server = connect(chain.client, chain.server)
    before = [unit(machine, "MainPID") for machine in chain.machines]
    for machine in chain.machines:
        machine.sh("sed -i 's,10.3.0.0/24,10.3.0.0/23,' /etc/shortpipe/network.yaml; systemctl reload shortpipe")
    assert "shortpipe0" in chain.frankfurt.sh("ip route get 10.3.1.1")
    assert [unit(machine, "MainPID") for machine in chain.machines] == before
    assert_talks(client, server)


def test_it_comes_back_after_a_reboot(chain, machines):
    for host in chain.client, chain.server:
        host.close_sockets()
    for machine in chain.machines:
        machine.reboot()
        plug_in(machines, machine)
    wait_for_the_chain(chain)
    client, server = connect(chain.client, chain.server)
    assert is_split(chain.frankfurt, client)
    assert_talks(client, server)
    assert [unit(machine, "NRestarts") for machine in chain.machines] == ["0"] * 3


def test_it_stops_clean(chain):
    for edge in chain.frankfurt, chain.tokyo:
        edge.sh("systemctl stop shortpipe")
        assert (unit(edge, "Result"), unit(edge, "ExecMainStatus")) == ("success", "0")
        assert "shortpipe" not in network_state(edge)
        assert [rule.split()[-1] for rule in edge.sh("ip rule").splitlines()] == ["local", "main", "default"]
        assert run("nsenter", f"--target={edge.pid}", "--net", "nft", "list", "ruleset") == ""
        edge.sh("systemctl start shortpipe")


def test_an_upgrade_keeps_the_flows(chain):
    with_archive = "tar -xf shortpipe-*.tar.gz -C /usr/local; systemctl daemon-reload; shortpipe upgrade"
    with Stream(*connect(chain.client, chain.server)) as stream:
        for machine in chain.machines:
            before = unit(machine, "MainPID")
            machine.sh(with_archive if machine is chain.virginia else "dpkg --install shortpipe_*.deb")
            eventually(lambda: unit(machine, "MainPID") not in (before, "0"), "systemd to follow the new process")
            stream.wait_for(10 * MB)
            machine.sh("systemctl reload shortpipe")
            assert (unit(machine, "ActiveState"), unit(machine, "NRestarts")) == ("active", "0")
            assert status(machine)["counters"]["handovers"] == 1


def test_a_purge_removes_it(chain):
    tokyo = chain.tokyo
    tokyo.sh("dpkg --purge shortpipe")
    assert "shortpipe" not in network_state(tokyo)
    assert tokyo.sh("find /usr /etc/default /etc/systemd -name '*shortpipe*'") == ""
    tokyo.sh("dpkg --install shortpipe_*.deb")
    follow(tokyo, START, ("frankfurt", "tokyo"))

"""Today's build beside the released one, which scripts/build-released makes.

    client -- a == b == c -- server        a:6000 is forwarded to server:5000, and c:6000 to client:5000

What must still exist is learnt from the released program, so there is no list here to keep up.
"""

import json
import re
import shutil
import signal
import subprocess

import pytest
import yaml
from harness.host import SHORTPIPE
from harness.load import Stream
from harness.traffic import (MB, Transfer, abort, assert_carries, assert_datagrams_pass, assert_reset, assert_talks,
                             connect, is_split)
from harness.waiting import DEADLINE, eventually
from harness.web import LOOPBACK, get

RELEASE = SHORTPIPE.parent / "released"
RELEASED = RELEASE / "shortpipe"
TUNNELLED = 179

in_each_place = pytest.mark.parametrize("place", "abc", ids=["near edge", "transit", "far edge"])


@pytest.fixture(autouse=True)
def release_is_built():
    assert RELEASED.exists(), "run scripts/build-released"


def topology(net):
    a, _, c = net.add_line(**({} if net.transport in ("auto", "tcp") else {"fec": "4+2"}))
    net.add_forward("there", a, 6000, c, "10.3.0.2:5000")
    net.add_forward("back", c, 6000, a, "10.1.0.2:5000")
    net.file["rules"] = [{"match": {"port": TUNNELLED}, "mode": "tunnel"}]


def downgrade(node):
    shutil.copy(RELEASED, node.files / "released")
    node.sh("mount --bind released /run/bin/shortpipe")


def upgrade(node):
    node.stop()
    node.sh("umount /run/bin/shortpipe")


def attempt(program, *arguments, **options):
    return subprocess.run([program, *arguments], capture_output=True, text=True, timeout=2 * DEADLINE, **options)


def run(program, *arguments, **options):
    result = attempt(program, *arguments, **options)
    assert result.returncode == 0, result
    return result.stdout


# On the wire


def assert_carries_both_ways(one, other):
    transfers = Transfer(one, other, 3 * MB, seed=1), Transfer(other, one, 3 * MB, seed=2)
    for transfer in transfers:
        transfer.assert_arrives_whole()


@pytest.mark.transports("auto", "tcp", "quic", "mixed")
@in_each_place
def test_streams_packets_forwards_and_traces_cross_a_released_node(own_net, transport, place):
    net = own_net
    downgrade(net[place])
    net.start()
    assert net[place].run("cmp", "released", f"/proc/{net[place].daemon.pid}/exe") == ""
    for near, far in (net["a"], net["c"]), (net["c"], net["a"]):
        source, target = near.host, far.host
        for version in 4, 6:
            ends = connect(source, target, version)
            assert is_split(near, ends[0])
            assert_carries_both_ways(*ends)
            for size in 100, 9000:
                assert_datagrams_pass(source, target, version, size=size)
        assert_carries_both_ways(*connect(source, target, port=TUNNELLED))
        assert_carries_both_ways(*connect(source, target, port=5000, via=(near.lan_ip[4], 6000)))

        with pytest.raises(ConnectionRefusedError):
            source.dial((target.ip[4], 9))
        client, server = connect(source, target)
        abort(client)
        assert_reset(server)

        hops = json.loads(near.cli("trace", far.name, "--json"))["hops"]
        assert [(hop["to"], hop["state"], hop["error"]) for hop in hops] == [("b", "up", None), (far.name, "up", None)]
        beside_it = [hop for hop, ends in zip(hops, (near.name + "b", "b" + far.name)) if place in ends]
        assert {hop[way]["transport"] for hop in (beside_it if transport == "auto" else hops)
                for way in ("forward", "reverse")} == {transport.replace("auto", "tcp")}
    assert [node.counter("lanes_bad_frame") for node in net.nodes] == [0, 0, 0]


@pytest.mark.transports
@in_each_place
def test_streams_outlive_a_break_beside_a_released_node(own_net, place):
    net, (a, b, c) = own_net, own_net.nodes
    downgrade(net[place])
    net.start()
    client, server = connect(net["client"], net["server"])
    transfers = Transfer(client, server, 40 * MB, seed=1), Transfer(server, client, 40 * MB, seed=2)
    for transfer in transfers:
        transfer.read(2 * MB)
    with b.dropping("iifname to-c"):
        eventually(lambda: "c" not in a.status()["reachable"], "a to hear of the break")
        b.sh(f"ss -Ktn dst {c.underlay}")
    for transfer in transfers:
        transfer.read(10 * MB)
    b.stop(signal.SIGKILL)
    b.start()
    for transfer in transfers:
        transfer.assert_arrives_whole()
    net.wait_until_ready()
    assert_carries(net["client"], net["server"])


@pytest.mark.transports
def test_everyone_reaches_everyone_after_restarts_around_a_released_transit(own_net):
    """d hangs off c, so it knows of a only what the released b has passed on."""
    net, (a, b, c) = own_net, own_net.nodes
    d = net.add_edge("d", "other")
    net.join(c, d)
    downgrade(b)
    net.start()

    def files_seen_by(node):
        return {other["name"]: other["file"] for other in node.status()["nodes"]}

    for node, how in (b, signal.SIGKILL), (b, signal.SIGTERM), (a, signal.SIGKILL), (c, signal.SIGKILL):
        node.stop(how)
        eventually(lambda: "a" not in d.status()["reachable"], "d to miss a")
        # News from the time of the outage must arrive too.
        net.file["rules"].append({"match": {"port": len(net.file["rules"])}, "mode": "reject"})
        net.reload(d)
        net.start()
        eventually(lambda: files_seen_by(a).get("d") == d.status()["file"], "a to hear of d's new file")
        for source, target in ("client", "server"), ("other", "client"):
            assert_carries(net[source], net[target])


def sealing_between(near, far):
    [node] = [node for node in near.status()["nodes"] if node["name"] == far.name]
    return node["sealing"]


@pytest.mark.transports
def test_required_sealing_crosses_a_released_transit_node(own_net):
    net, (a, b, c) = own_net, own_net.nodes
    downgrade(b)
    b.configure(net.file)
    b.start()
    net.file["end_to_end"] = "required"
    net.start()
    # After a break it sends the announcements again, as it has understood them.
    a.stop(signal.SIGKILL)
    net.start()
    assert_carries_both_ways(*connect(net["client"], net["server"]))
    assert_carries_both_ways(*connect(net["client"], net["server"], port=TUNNELLED))
    assert [sealing_between(a, c), sealing_between(c, a)] == ["sealed", "sealed"]
    assert [node.counter(name) for node in (a, c) for name in ("frames_forged", "announcements_forged")] == [0] * 4


def test_an_edge_may_go_back_to_the_release_and_then_is_not_sealed(own_net):
    net, (a, b, c) = own_net, own_net.nodes
    net.start()
    eventually(lambda: sealing_between(a, c) == "sealed", "a handshake")
    c.stop()
    downgrade(c)
    net.start()
    eventually(lambda: sealing_between(a, c) == "older release", "a to believe it")
    assert_carries(net["client"], net["server"])
    assert "Not sealed: c, as it runs an older release" in a.cli("status")
    assert "Not sealed with c: it runs an older release" in a.cli("trace", "c")

    net.file["end_to_end"] = "required"
    net.reload(a, b)
    for source, target in (a.host, c.host), (c.host, a.host):
        with pytest.raises(OSError, match="No route to host"):
            connect(source, target)
    assert a.counter("refused_unsealed") == 2
    eventually(lambda: "traffic with c is" in a.log(), "a line in the log")


def test_a_flow_outlives_the_upgrade_of_its_transit_node(own_net):
    net = own_net
    for node in net.nodes:
        downgrade(node)
    net.start()
    with Stream(*connect(net["client"], net["server"])) as stream:
        stream.wait_for(MB)
        upgrade(net["b"])
        net.start()
        stream.wait_for(30 * MB)


# Files


def test_the_releases_examples_mean_what_they_did():
    files = list(RELEASE.glob("examples/*.yaml"))
    assert files
    for file in files:
        # Those for the lab have no keys, so `check` refuses them, and `plan` reads them.
        answers = {question: attempt(RELEASED, *question) for question in [("check", file), ("plan", file, "--json")]}
        accepted = {question: answer.stdout for question, answer in answers.items() if answer.returncode == 0}
        assert accepted, answers
        for question, answer in accepted.items():
            today = run(SHORTPIPE, *question)
            if "--json" in question:
                assert json.loads(today)["path"].items() >= json.loads(answer)["path"].items()
            else:
                assert today == answer


def test_the_releases_keys_have_the_same_public_halves(tmp_path):
    public_key = run(RELEASED, "keygen", tmp_path / "new.key")
    assert run(SHORTPIPE, "pubkey", tmp_path / "new.key") == public_key


def test_a_network_runs_on_what_the_releases_init_wrote(own_net, tmp_path):
    net = own_net
    subnets = {"a": ",10.1.0.0/24", "b": "", "c": ",10.3.0.0/24"}
    run(RELEASED, "init", *(f"{node.name}={node.underlay}{subnets[node.name]}" for node in net.nodes), cwd=tmp_path)
    assert yaml.safe_load((tmp_path / "network.yaml").read_text())["nodes"].keys() == subnets.keys()
    downgrade(net["c"])
    for node in reversed(net.nodes):
        shutil.copy(tmp_path / "network.yaml", node.files)
        shutil.copy(tmp_path / f"{node.name}.key", node.files / "node.key")
        node.start()
    net.wait_until_ready()
    assert_carries(net["client"], net["server"])
    assert len({node.status()["file"] for node in net.nodes}) == 1


# Names that scripts and dashboards use


def command_line_of(program):
    """Each command, and each flag, choice and environment variable of one."""
    names = set()
    commands = re.findall(r"^  (\w+) ", run(program, "--help").partition("Subcommands:")[2], re.MULTILINE)
    for command in "", *commands:
        text = run(program, *command.split(), "--help")
        names |= {(command, variable) for variable in re.findall(r"Env:(\w+)", text)}
        for flags, choices in re.findall(r"^  (-\S+|\w+(?= TEXT))(?: TEXT:\{(.*?)\})?", text, re.MULTILINE):
            # What a positional argument is called is of no matter to a script.
            for flag in flags.split(",") if flags.startswith("-") else ["argument"]:
                names |= {(command, flag), *((command, flag, choice) for choice in choices.split(",") if choice)}
    return names


def test_every_released_command_and_flag_exists():
    released = command_line_of(RELEASED)
    assert {("run", "--key-file"), ("run", "SHORTPIPE_NODE"), ("run", "--log-format", "json")} <= released
    assert released - command_line_of(SHORTPIPE) == set()


def fields_of(value, path):
    """The path of each field in a JSON value, and its type where it is not null."""
    if isinstance(value, dict):
        return {path}.union(*(fields_of(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return {path}.union(*(fields_of(inner, f"{path}[]") for inner in value))
    kind = {str: "text", bool: "boolean", int: "number", float: "number"}.get(type(value))
    return {path, f"{path}: {kind}"} if kind else {path}


def fields_of_commands(node):
    example = RELEASE / "examples/noisy.yaml"
    answers = {
        "status": node.cli("status", "--json"),
        "flows": node.cli("flows", "--json"),
        "trace": node.cli("trace", "c", "--json"),
        "speedtest": node.cli("speedtest", "b", "--duration=1s", "--json"),
        "plan": node.run("shortpipe", "plan", "/dev/stdin", "--json", input=example.read_text()),
        "lab": node.cli("lab", "--mode=split", "--direction=forward", "--duration=1s", "--json"),
    }
    assert answers.keys() == {command for command, flag, *_ in command_line_of(RELEASED) if flag == "--json"}
    return set().union(*(fields_of(json.loads(answer), command) for command, answer in answers.items()))


def routes_of_release(node):
    """Tries each path that the program's text holds. The page's own scripts and styles are free to change."""
    [segment, *_] = json.loads(get(node, "/api/network").text)["segments"]
    paths = {path.decode() for path in re.findall(rb"(?:/[a-z]+)+/?(?=\0)", RELEASED.read_bytes())}
    paths = {"/", *(path + segment["id"] * path.endswith("/") for path in paths)}
    return {path for path in paths if get(node, path).status == 200}


def names_served(node, routes):
    """Each route that answers, with its JSON fields, or its metrics and their types and labels."""
    names = set()
    for route in routes:
        answer = get(node, route)
        kind = answer.headers.get_content_type()
        names.add(f"{route} {answer.status} {kind}")
        if kind == "application/json":
            names |= fields_of(json.loads(answer.text), route)
        elif route == "/metrics":
            names |= set(re.findall(r"^# TYPE (.*)", answer.text, re.MULTILINE))
            for metric, labels in re.findall(r"^(\w+)\{(.*)\}", answer.text, re.MULTILINE):
                names |= {f"{metric}{{{label}}}" for label in re.findall(r'(\w+)="', labels)}
    return names


def without_types(names, of):
    """Leaves out the types of those fields that `of` has only as null."""
    typed = {name.partition(": ")[0] for name in of if ": " in name}
    return {name for name in names if ": " not in name or name.partition(": ")[0] in typed}


def test_every_released_json_field_metric_and_route_exists(own_net):
    net, a = own_net, own_net["a"]
    net.file["nodes"]["a"]["http"] = LOOPBACK
    # A rate keeps the speed tests light.
    net.file["segments"][0]["rate"] = "20mbit"

    def look(routes):
        # Lists have fields only while they have entries, which these need traffic and a little time for.
        [sharing] = (route for route in routes if route.startswith("/api/sharing/"))
        late = {"/api/flows.flows[]", "/api/history.flows[]", f"{sharing}.age_s[]", f"{sharing}.busiest_hosts[]",
                "status.segments[].busiest_hosts[]"}
        names = set()

        def gather():
            names.update(names_served(a, routes), fields_of(a.status(), "status"))
            return late <= names

        with Stream(*connect(net["client"], net["server"])):
            eventually(gather, "the lists to fill", every=0.2)
        flow = connect(net["client"], net["server"])
        assert_talks(*flow)
        names |= fields_of_commands(a)
        abort(flow[0])
        return names | names_served(a, routes)

    downgrade(a)
    net.start()
    routes = routes_of_release(a)
    assert {"/metrics", "/healthz", "/api/network"} < routes
    released = look(routes)
    assert {"shortpipe_flows gauge", "shortpipe_segment_up{to}", "flows.flows[].age_s: number"} <= released
    upgrade(a)
    net.start()
    today = look(routes)
    assert without_types(released, of=today) - today == set()

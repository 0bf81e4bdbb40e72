"""init, keygen, pubkey and check, against the real binary."""

import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

BINARY = Path(__file__).resolve().parents[2] / "build" / "shortpipe"
CHAIN = ["fra=fra.example.net,10.1.0.0/24,fd00:1::/64", "iad=[2001:db8::2]:9000", "nrt="]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, **options):
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True, timeout=60, **options)


def succeeds(*arguments):
    result = run(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def refused(*arguments, **options):
    result = run(*arguments, **options)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def files():
    return sorted(path.name for path in Path().iterdir())


def edit(old, new):
    network = Path("network.yaml")
    assert old in network.read_text()
    network.write_text(network.read_text().replace(old, new))


def assigned_ips():
    return re.findall(r"^    ip: (.*)", Path("network.yaml").read_text(), re.MULTILINE)


def check_as(node, key_file):
    return ["check", "network.yaml", "--node", node, "--key-file", key_file]


def test_keygen_writes_a_private_file_and_prints_the_public_key():
    public = succeeds("keygen", "a.key")
    assert re.fullmatch(r"shortpipe-public-[A-Za-z0-9+/]{43}=\n", public)
    assert Path("a.key").stat().st_mode & 0o777 == 0o600
    assert succeeds("keygen", "b.key") != public
    assert "already exists" in refused("keygen", "a.key")
    assert succeeds("pubkey", "a.key") == public


def test_keygen_does_not_write_through_a_link():
    Path("a.key").symlink_to("elsewhere")
    assert "already exists" in refused("keygen", "a.key")
    assert files() == ["a.key"]


@pytest.mark.parametrize("form", ["{}", "{}\r\n", "\ufeff{}\r\n", "\n  {} \n\n"])
def test_a_key_file_survives_an_editor(form):
    public = succeeds("keygen", "a.key")
    Path("b.key").write_bytes(form.format(Path("a.key").read_text().strip()).encode())
    assert succeeds("pubkey", "b.key") == public


def test_a_bad_key_file_is_explained_and_never_shown():
    public = succeeds("keygen", "a.key")
    private = Path("a.key").read_text()
    for content, cause in [(public.encode(), "holds a public key"), (b"", "is empty"),
                           (private[:-5].encode(), "damaged"), (private.encode() * 2, "more than the key"),
                           (private[18:].encode(), "not a key file"), (private.encode("utf-16"), "UTF-16"),
                           (private.encode() * 100, "larger than 4 KiB")]:
        Path("b.key").write_bytes(content)
        errors = refused("pubkey", "b.key")
        assert errors.startswith("b.key: ") and cause in errors
        assert private[20:30] not in errors
    assert "shortpipe-private-key: cannot read: No such file" in refused("pubkey", "shortpipe-private-key")
    assert "Is a directory" in refused("pubkey", ".")


def test_a_misplaced_private_key_is_named_and_never_shown():
    succeeds("init", *CHAIN)
    private = Path("fra.key").read_text().strip()
    outputs = [refused("pubkey", private), refused("check", private), refused("check", "fra.key"),
               refused(*check_as(private, "fra.key")), refused(*check_as("fra", private)),
               refused("init", f"a={private}", "b=b.example")]
    edit(succeeds("pubkey", "fra.key").strip(), private)
    edit("version: 1", f"{private}: 1")
    outputs.append(refused("check", "network.yaml"))
    assert len(outputs[-1].splitlines()) == 2
    for output in outputs:
        assert "a private key" in output and private[20:30] not in output


def test_init_writes_a_chain_that_each_node_accepts():
    steps = succeeds("init", *CHAIN)
    assert files() == ["fra.key", "iad.key", "network.yaml", "nrt.key"]
    assert "3 nodes, 2 segments" in succeeds("check", "network.yaml")
    for node in ["fra", "iad", "nrt"]:
        assert f"ok for {node}" in succeeds(*check_as(node.upper(), f"{node}.key"))
        assert Path(f"{node}.key").stat().st_mode & 0o777 == 0o600
    assert assigned_ips() == ["10.253.83.1", "10.253.83.3"]
    assert 'address: "[2001:db8::2]:9000"' in Path("network.yaml").read_text()
    assert "sudo shortpipe run network.yaml --node fra --key-file fra.key" in steps
    assert "  shortpipe run network.yaml --node iad --key-file iad.key" in steps


def test_inits_advice_names_both_protocols_and_every_route():
    steps = succeeds("init", *CHAIN[:2], "nrt=,10.3.0.0/24", "syd=syd.example.net,fd00:4::/64")
    assert "for TCP and UDP:\n     fra at fra.example.net:7443\n     iad at [2001:db8::2]:9000\n" in steps
    assert dict(re.findall(r"by way of (\w+): (.*)", steps)) == {
        "fra": "10.3.0.0/24 10.253.83.3/32 fd00:4::/64 10.253.83.4/32",
        "nrt": "10.1.0.0/24 10.253.83.1/32 10.253.83.4/32",
        "syd": "fd00:1::/64"}
    ipv4, ipv6 = ["net.ipv4.ip_forward=1"], ["net/ipv6/conf/UPLINK/accept_ra=2", "net.ipv6.conf.all.forwarding=1"]
    assert re.findall(r"echo (\S+) \| sudo tee -a /etc/sysctl.d/", steps) == ipv4 + ipv6 + ipv4 + ipv6


@pytest.mark.parametrize("subnet", ["", ",10.1.0.0/24"])
def test_inits_advice_ends_in_the_manuals_steps_for_the_service(subnet):
    steps = succeeds("init", f"frankfurt=fra.example.net{subnet}", "tokyo=")
    assert "".join(re.findall(r"^(\d)\. ", steps, re.MULTILINE)) == ("123456" if subnet else "12345")
    commands = [line.strip() for line in steps.splitlines()[-3:]]
    assert commands[-1] == "sudo systemctl enable --now shortpipe"
    assert "\n".join(commands) in (BINARY.parents[1] / "docs" / "deploy.md").read_text()


def test_init_keeps_its_addresses_out_of_the_subnets():
    succeeds("init", "null=172.29.83.7", "no=,10.0.0.0/8", "007=c.example")
    assert assigned_ips() == ["192.168.253.1", "192.168.253.2", "192.168.253.3"]
    succeeds(*check_as("null", "null.key"))


@pytest.mark.parametrize("nodes, cause", [
    ([], "give 2 to 32 nodes"),
    (["a=a.example"], "give 2 to 32 nodes"),
    (["a.example", "b=b.example"], "expected NAME=HOST"),
    (["../a=a.example", "b=b.example"], "not a valid name"),
    (["a=a.example", "A=b.example"], "already has this name"),
    (["a=a.example\n    ip: 10.0.0.1", "b=b.example"], "not a port"),
    (["a=10.1.0.0/24", "b=b.example"], "write a=,10.1.0.0/24"),
    (["a=", "b="], "neither a nor b has an 'address'"),
    (["a=a.example,10.1.0.0/24", "b=,10.1.0.0/24"], "10.1.0.0/24 of b is also a subnet of a;"),
    (["a=a.example,0.0.0.0/1", "b=,128.0.0.0/1"], "leave no room"),
])
def test_init_refuses_before_it_writes(nodes, cause):
    assert cause in refused("init", *nodes)
    assert files() == []


@pytest.mark.parametrize("existing", ["network.yaml", "nrt.key"])
def test_init_overwrites_nothing(existing):
    Path(existing).write_text("mine")
    assert f"{existing}: already exists" in refused("init", *CHAIN)
    assert files() == [existing] and Path(existing).read_text() == "mine"


def test_init_leaves_nothing_when_a_write_fails():
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert "cannot write" in refused("init", *CHAIN, preexec_fn=limit_file_size)
    assert files() == []


def test_check_lists_every_error_with_its_place():
    succeeds("init", *CHAIN)
    edit("version: 1", "verison: 1")
    edit("[iad, nrt]", "[iad, ntr]")
    errors = refused("check", "network.yaml").splitlines()
    assert errors[0] == "network.yaml:3:1: unknown key 'verison' in the file; did you mean 'version'?"
    assert re.match(r"network.yaml:\d+:20: between: unknown node 'ntr'", errors[1])
    assert len(errors) == 2


def test_check_of_a_node_needs_its_own_key():
    succeeds("init", *CHAIN)
    assert "it is the key of nrt" in refused(*check_as("fra", "nrt.key"))
    assert succeeds("keygen", "new.key").strip() in refused(*check_as("fra", "new.key"))
    assert "did you mean 'fra'?" in refused(*check_as("fran", "fra.key"))
    assert "together" in refused("check", "network.yaml", "--node", "fra")


def test_only_the_sender_needs_an_algorithm():
    succeeds("init", *CHAIN)
    edit("[iad, nrt]", "[iad, nrt]\n    sent_by: {nrt: {congestion: absent}, iad: {congestion: RENO}}")
    succeeds("check", "network.yaml")
    succeeds(*check_as("iad", "iad.key"))
    assert re.match(r"network.yaml:\d+:33: .*'absent'.*it has: .*reno", refused(*check_as("nrt", "nrt.key")))

"""near ==shortpipe link== far"""

import re
import subprocess

import pytest

FILE = """
nodes: {near: {}, far: {}, aside: {}}
segments:
  - {between: [far, aside], lab: {rtt: 1ms}}
  - {between: [far, near], lab: {rate: 10mbit, rtt: 40ms}}
"""
HERE = "/proc/self/ns/net"


@pytest.fixture
def near(bare_net):
    host = bare_net.add_host("near")
    host.write("links.yaml", FILE)
    return host


def test_it_carries_packets_until_it_is_killed(bare_net, near):
    far = bare_net.add_host("far")
    link = near.spawn("shortpipe", "link", "links.yaml", f"near={HERE}", f"far=/proc/{far.pid}/ns/net",
                      "--device=wan", stdout=subprocess.PIPE)
    assert link.stdout.readline() == "near - far: 10 Mbit/s, 40 ms, no loss\n"
    near.sh("ip address add 198.18.0.1 peer 198.18.0.2 dev wan")
    far.sh("ip address add 198.18.0.2 peer 198.18.0.1 dev wan")
    assert float(re.search(r"time=([\d.]+)", near.run("ping", "-c1", "198.18.0.2"))[1]) >= 40
    link.terminate()
    link.wait()
    assert all("wan" not in host.run("ip", "link") for host in (near, far))


@pytest.mark.parametrize("arguments, message", [
    (["near", f"far={HERE}"], "is not NODE=NAMESPACE"),
    ([f"neer={HERE}", f"far={HERE}"], "no node 'neer'"),
    ([f"near={HERE}", f"aside={HERE}"], "no segment between near and aside"),
    (["near=/missing", f"far={HERE}"], "/missing: cannot open"),
    (["near=links.yaml", f"far={HERE}"], "not a network namespace"),
    ([f"near={HERE}", f"far={HERE}", "--device=a-name-that-is-too-long"], "--device"),
    ([f"near={HERE}", f"far={HERE}", "--seed=x"], "--seed"),
])
def test_bad_arguments_are_named(near, arguments, message):
    result = near.attempt("shortpipe", "link", "links.yaml", *arguments)
    assert result.returncode == 2 and message in result.stderr

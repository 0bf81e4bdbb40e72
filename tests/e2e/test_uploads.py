"""How far ahead of the link a sender gets, on the lab's delayed links.

    client -- a == b == c -- server        each segment: 100 Mbit/s, 50 ms
"""

import json
import subprocess

import pytest
from harness.host import SHORTPIPE

pytestmark = pytest.mark.alone

BANDWIDTH_DELAY_PRODUCT = 100e6 / 8 * 0.1
SECONDS = 10

NETWORK = """
nodes: {a: {}, b: {}, c: {}}
segments:
  - {between: [a, b], lab: {rate: 100mbit, rtt: 50ms}}
  - {between: [b, c], lab: {rate: 100mbit, rtt: 50ms}}
"""

# The client's own send buffer is small, so that what it holds is not laid at the relay's door.
UPLOAD = f"""
nsenter --net="$LAB_SERVER_NET" iperf3 --server --one-off >/dev/null &
until nsenter --net="$LAB_SERVER_NET" ss -Hltn | grep -q :5201; do sleep 0.05; done
nsenter --net="$LAB_CLIENT_NET" sysctl -q net.ipv4.tcp_wmem='4096 16384 262144'
nsenter --net="$LAB_CLIENT_NET" timeout {SECONDS + 5} iperf3 --client "$LAB_SERVER_ADDRESS" \\
    --time {SECONDS} --json >upload.json
"""


def test_an_upload_is_not_buffered_far_ahead(tmp_path):
    (tmp_path / "network.yaml").write_text(NETWORK)
    subprocess.run(["setpriv", "--pdeathsig=KILL", SHORTPIPE, "lab", "network.yaml", "--exec", UPLOAD],
                   cwd=tmp_path, check=True, timeout=120)
    totals = json.loads((tmp_path / "upload.json").read_text())["end"]
    sent, received = totals["sum_sent"]["bytes"], totals["sum_received"]["bytes"]
    assert sent - received < 5 * BANDWIDTH_DELAY_PRODUCT < received

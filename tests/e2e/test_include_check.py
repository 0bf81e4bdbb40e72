"""scripts/check-includes, on one-line source files."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).resolve().parents[2] / "scripts" / "check-includes"


def check(tree, layer, line):
    (tree / layer).mkdir(parents=True)
    (tree / layer / "file.cpp").write_text(f"// A file.\n{line}\n")
    return subprocess.run([CHECK, f"{layer}/file.cpp"], cwd=tree, capture_output=True, text=True)


@pytest.mark.parametrize("layer, line", [
    ("base", '#include "os/fd.hpp"'),
    ("base", '#include "../os/fd.hpp"'),
    ("lab", '#include "relay/node.hpp"'),
    ("relay", "#include <cli/command.hpp>"),
    ("relay/edge", '#include "tools/doctor/finding.hpp"'),
    ("relay/lane", '#include "relay/quic/port.hpp"'),
    ("relay/unlisted", '#include "relay/lane/lane_socket.hpp"'),
    ("tunnel/segment", '#include "tunnel/mesh/router.hpp"'),
    ("tools/http", '#include "tunnel/segment/segment.hpp"'),
    ("tunnel", '#include "config/network.hpp"'),
    ("tunnel", "#include <sys/socket.h>"),
    ("tunnel", "#include <boost/asio/ip/tcp.hpp>"),
    ("tunnel", "#include <yaml-cpp/yaml.h>"),
    ("tunnel", "auto now = std::chrono::steady_clock::now();"),
])
def test_a_line_against_the_layering_is_named(tmp_path, layer, line):
    result = check(tmp_path, layer, line)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{layer}/file.cpp:2: ")


@pytest.mark.parametrize("layer, line", [
    ("relay", '#include "tunnel/frame.hpp"'),
    ("relay/quic", '#include "crypto/identity.hpp"'),
    ("tools/http", '#include "tunnel/node/node.hpp"'),
    ("relay", "#include <boost/asio.hpp>"),
    ("tunnel", "#include <chrono>"),
    ("tunnel", "#include <netinet/ip.h>"),
    ("tests", '#include "cli/command.hpp"'),
])
def test_a_line_within_the_layering_passes(tmp_path, layer, line):
    assert check(tmp_path, layer, line).returncode == 0

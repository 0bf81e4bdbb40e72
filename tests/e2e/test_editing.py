"""`add` and `remove` as commands, and the help of every command."""

import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.host import NOBODY, SHORTPIPE


def shortpipe(folder, *arguments):
    return subprocess.run([SHORTPIPE, *arguments], cwd=folder, capture_output=True, text=True, timeout=60)


@pytest.fixture
def folder(tmp_path):
    assert shortpipe(tmp_path, "init", "hub=hub.example,10.0.0.0/24", "lima=,10.1.0.0/24").returncode == 0
    return tmp_path


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_the_file_keeps_its_owner_its_mode_and_a_link_to_it(folder):
    before = (real := folder / "network.yaml").read_bytes()
    (folder / "link.yaml").symlink_to("network.yaml")
    os.chown(real, NOBODY, NOBODY)
    real.chmod(0o640)
    added = shortpipe(folder, "add", "link.yaml", "oslo=osl.example,10.4.0.0/24", "--via", "hub", "lima")
    assert "with the ip 10.253.83.3" in added.stdout and "Copy oslo.key to oslo only" in added.stdout
    assert "3 segments" in shortpipe(folder, "check", "link.yaml", "--node", "oslo", "--key-file", "oslo.key").stdout
    assert shortpipe(folder, "remove", "link.yaml", "oslo").returncode == 0
    assert (real.read_bytes(), real.stat().st_uid, real.stat().st_mode & 0o777) == (before, NOBODY, 0o640)
    assert (folder / "link.yaml").is_symlink()


@pytest.mark.parametrize("arguments, cause", [
    ("add network.yaml oslo= --via lima", "neither lima nor oslo has an 'address'"),
    ("add network.yaml oslo=,10.1.0.0/24 --via hub", "also a subnet of lima"),
    ("add network.yaml oslo=", "--via"),
    ("add network.yaml spare= --via hub", "spare.key: already exists"),
    ("add missing.yaml oslo= --via hub", "No such file"),
    ("remove network.yaml lime", "did you mean 'lima'")])
def test_a_refusal_changes_nothing(folder, arguments, cause):
    shortpipe(folder, "keygen", "spare.key")
    before = contents(folder)
    result = shortpipe(folder, *arguments.split())
    assert result.returncode == 2 and cause in result.stderr
    assert contents(folder) == before


def test_additions_at_the_same_time_are_all_kept(folder):
    with ThreadPoolExecutor(8) as pool:
        codes = pool.map(lambda n: shortpipe(folder, "add", "network.yaml", f"n{n}=", "--via", "hub").returncode,
                         range(16))
    assert set(codes) == {0} and "18 nodes" in shortpipe(folder, "check", "network.yaml").stdout


def test_each_commands_help_has_an_example_with_its_own_options(tmp_path):
    commands = re.findall(r"^  (\w+)  ", shortpipe(tmp_path, "--help").stdout, re.MULTILINE)
    assert {"add", "run", "upgrade"} < set(commands)
    for command in commands:
        options, example = shortpipe(tmp_path, command, "--help").stdout.split("Example:")
        words = shlex.split(example)
        assert words[:2] == ["shortpipe", command]
        assert {word for word in words if word.startswith("--")} <= set(re.findall(r"--[\w-]+", options))


def test_a_mistyped_command_gets_a_suggestion(tmp_path):
    result = shortpipe(tmp_path, "stauts")
    assert result.returncode == 2 and "did you mean 'status'?" in result.stderr

"""A search over real TCP between two hosts, each a network namespace of our own making."""

import json
import os
import signal
import subprocess
import sys

import pytest
from helpers import (
    ADDRESSES,
    TIMEOUT,
    descendants,
    eventually,
    held_at_lines,
    ip,
    is_running,
    pid_of_rank,
    started,
    wait_for_lines,
)

from mpisearch.cluster.start.launch import find_launcher

TWO_GROUPS = "--levels 2 --memory 64M"  # ranks 1 and 3 lead them


@pytest.fixture
def start(remote_shell, tmp_path):
    """Starts a command with so many ranks on each host."""
    shell, hostfile, launcher = remote_shell, tmp_path / "hosts", find_launcher()
    version = subprocess.run([launcher, "--version"], capture_output=True, text=True, timeout=30)

    def start(words, ranks, env=None):
        if "HYDRA" in version.stdout:
            hostfile.write_text("".join(f"{address}:{ranks}\n" for address in ADDRESSES))
            flags = f"-launcher ssh -launcher-exec {shell} -iface eth0 -f {hostfile}"
        else:
            hostfile.write_text("".join(f"{address} slots={ranks}\n" for address in ADDRESSES))
            agents = f"--mca plm_rsh_agent {shell} --mca plm_ssh_agent {shell}"
            flags = f"{agents} --hostfile {hostfile}"
        job = f"{launcher} {flags} -n {2 * ranks} {sys.executable} -m mpisearch {words} --json"
        return started([shell, ADDRESSES[0], job], env={"UCX_TLS": "tcp,self"} | (env or {}))

    return start


def answer_of(process):
    stdout, stderr = process.communicate("", timeout=TIMEOUT)
    assert process.returncode == 0, stderr
    return json.loads(next(line for line in stdout.splitlines() if line.startswith("{"))), stderr


@pytest.mark.slow
def test_two_hosts_over_tcp(hosts, start):
    with start("solve 443", ranks=2) as process:
        result, _ = answer_of(process)
    assert result["score"] == 2
    assert [worker["host"] for worker in result["workers"]] == [hosts[0]] * 2 + [hosts[1]] * 2
    assert all(worker["nodes"] for worker in result["workers"])
    for transport in "shared-queue", "mailboxes":
        with start(f"solve 443 --transport {transport}", ranks=2) as process:
            assert "the ranks span 2 hosts" in process.communicate("", timeout=TIMEOUT)[1]
        assert process.returncode == 2
    received = json.loads(ip("-n", hosts[1], "-json", "-s", "link", "show", "eth0").stdout)
    assert received[0]["stats64"]["rx"]["packets"] > sum(w["jobs"] for w in result["workers"][2:])


@pytest.mark.slow
def test_two_levels_with_a_leader_stopped_in_mid_run(start, tmp_path):
    held = held_at_lines(tmp_path / "journal", 10)
    with start(f"solve 4 {TWO_GROUPS} --journal {tmp_path}/journal", ranks=3, env=held) as process:
        wait_for_lines(tmp_path / "journal", 10)
        family = descendants(process.pid)
        os.kill(pid_of_rank(process, 3), signal.SIGSTOP)
        (tmp_path / "go").touch()
        result, stderr = answer_of(process)
    assert result["score"] == -1
    assert "rank 3" in stderr
    assert eventually(lambda: not any(map(is_running, family)))


@pytest.mark.slow
def test_two_levels_resume_after_a_kill(hosts, start, tmp_path):
    words = f"solve {TWO_GROUPS} --journal {tmp_path}/journal"
    with start(words, ranks=3, env=held_at_lines(tmp_path / "journal", 10)) as process:
        wait_for_lines(tmp_path / "journal", 10)
        family = descendants(process.pid)
        os.kill(pid_of_rank(process, 3), signal.SIGKILL)
        assert eventually(lambda: not any(map(is_running, family)), 30)
    with start(words, ranks=3) as process:
        result, _ = answer_of(process)
    assert (result["score"], result["best_move"]) == (1, 4)
    places = [(worker["host"], worker["leader"]) for worker in result["workers"]]
    assert places == [(hosts[0], 1)] * 2 + [(hosts[1], 3)] * 3
    assert all(worker["nodes"] for worker in result["workers"])

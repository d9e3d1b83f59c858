"""A search over real TCP between two hosts, each a network namespace of our own making."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import TIMEOUT, eventually, started

from mpisearch.cluster.launch import find_launcher

ADDRESSES = "10.77.0.1", "10.77.0.2"
# Stands in for ssh. Each host has its own name and its own shared memory.
REMOTE_SHELL = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
case $1 in
    {addresses[0]}) name={names[0]} ;;
    {addresses[1]}) name={names[1]} ;;
    *) echo "unknown host $1" >&2; exit 255 ;;
esac
shift
exec ip netns exec $name unshare --uts --ipc --mount sh -c \
    "hostname $name; mount -t tmpfs tmpfs /dev/shm; $*"
"""


def ip(*words, check=True):
    return subprocess.run(["ip", *words], capture_output=True, text=True, timeout=10, check=check)


@pytest.fixture
def hosts():
    if not shutil.which("ip") or not shutil.which("unshare"):
        pytest.skip("two hosts on one machine need the Linux commands `ip` and `unshare`")
    names = [f"mpisearch{os.getpid()}{letter}" for letter in "ab"]
    try:
        try:
            for name in names:
                ip("netns", "add", name)
            ip(
                "-n",
                names[0],
                "link",
                "add",
                "eth0",
                "type",
                "veth",
                "peer",
                "eth0",
                "netns",
                names[1],
            )
        except subprocess.CalledProcessError as error:
            pytest.skip(f"network namespaces are not allowed here: {error.stderr.strip()}")
        for name, address in zip(names, ADDRESSES, strict=True):
            ip("-n", name, "address", "add", f"{address}/24", "dev", "eth0")
            for device in "lo", "eth0":
                ip("-n", name, "link", "set", device, "up")
        # MPI passes over a link that is not yet running.
        assert eventually(lambda: all("state UP" in ip("-n", n, "link").stdout for n in names))
        yield names
    finally:
        for name in names:
            ip("netns", "delete", name, check=False)


def test_two_hosts_over_tcp(hosts, tmp_path):
    shell, hostfile, launcher = tmp_path / "remote-shell", tmp_path / "hosts", find_launcher()
    shell.write_text(REMOTE_SHELL.format(addresses=ADDRESSES, names=hosts))
    shell.chmod(0o755)
    version = subprocess.run([launcher, "--version"], capture_output=True, text=True, timeout=30)
    if "HYDRA" in version.stdout:
        hostfile.write_text("".join(f"{address}:2\n" for address in ADDRESSES))
        flags = f"-launcher ssh -launcher-exec {shell} -iface eth0 -f {hostfile}"
    else:
        hostfile.write_text("".join(f"{address} slots=2\n" for address in ADDRESSES))
        agents = f"--mca plm_rsh_agent {shell} --mca plm_ssh_agent {shell}"
        flags = f"{agents} --hostfile {hostfile}"
    job = f"{launcher} {flags} -n 4 {sys.executable} -m mpisearch solve 443 --json"

    tcp = {"UCX_TLS": "tcp,self"}
    with started([shell, ADDRESSES[0], job], env=tcp) as process:
        stdout, stderr = process.communicate("", timeout=TIMEOUT)
    assert process.returncode == 0, stderr
    result = json.loads(stdout)
    assert result["score"] == 2
    assert [worker["host"] for worker in result["workers"]] == [hosts[0]] * 2 + [hosts[1]] * 2
    assert all(worker["nodes"] for worker in result["workers"])
    for transport in "shared-queue", "mailboxes":
        with started([shell, ADDRESSES[0], f"{job} --transport {transport}"], env=tcp) as process:
            assert "the ranks span 2 hosts" in process.communicate("", timeout=TIMEOUT)[1]
        assert process.returncode == 2
    received = json.loads(ip("-n", hosts[1], "-json", "-s", "link", "show", "eth0").stdout)
    assert received[0]["stats64"]["rx"]["packets"] > sum(w["jobs"] for w in result["workers"][2:])

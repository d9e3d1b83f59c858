"""Two hosts on one machine, each a network namespace of our own making."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import ADDRESSES, eventually, ip, started

# Stands in for ssh. Each host has its own name and its own shared memory.
REMOTE_SHELL = """#!/bin/sh
echo "$*" >> "$0.log"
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


@pytest.fixture
def remote_shell(hosts, tmp_path):
    shell = tmp_path / "remote-shell"
    shell.write_text(REMOTE_SHELL.format(addresses=ADDRESSES, names=hosts))
    shell.chmod(0o755)
    return shell


@pytest.fixture
def from_afar(hosts, remote_shell, tmp_path):
    """Starts Python on the first host, with a hostfile that has only the second, as SGE's does.

    As with ssh, the launcher's helper on that host inherits none of our variables. The hostfile
    is in our /dev/shm, so that host cannot see it.
    """
    ssh, hostfile = tmp_path / "ssh", Path("/dev/shm", f"{hosts[0]}.hosts")
    ssh.write_text(f'#!/bin/sh\ncd /\nexec env -i PATH="$PATH" HOME="$HOME" {remote_shell} "$@"\n')
    ssh.chmod(0o755)
    hostfile.write_text(f"{ADDRESSES[1]} 1 a.q UNDEFINED\n{ADDRESSES[1]} 1 b.q UNDEFINED\n")
    settings = {
        "HYDRA_LAUNCHER": "ssh",
        "HYDRA_LAUNCHER_EXEC": str(ssh),
        "HYDRA_IFACE": "eth0",
        "OMPI_MCA_plm_rsh_agent": str(ssh),
        "PRTE_MCA_plm_ssh_agent": str(ssh),
    }

    def start(words, env=None, **options):
        inside = ["ip", "netns", "exec", hosts[0], *words]
        return started(inside, settings | (env or {}), **options)

    start.hostfile = hostfile
    yield start
    hostfile.unlink()

"""A search over real TCP between two hosts, each a network namespace of our own making."""

import json
import subprocess
import sys

from helpers import ADDRESSES, TIMEOUT, ip, started

from mpisearch.cluster.launch import find_launcher


def test_two_hosts_over_tcp(hosts, remote_shell, tmp_path):
    shell, hostfile, launcher = remote_shell, tmp_path / "hosts", find_launcher()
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

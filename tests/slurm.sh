#!/bin/bash
# A Slurm cluster of two nodes, n1 and n2, with 2 CPUs each. It runs until stdin is closed.
# Start it as the first process of new PID, mount, network, UTS and IPC namespaces:
#   slurm.sh PACKAGES FOLDER
# PACKAGES holds Debian's packages, unpacked. The logs go to FOLDER.
set -eu
packages=$1 folder=$2
[ $$ = 1 ] || { echo "$0 must have namespaces of its own" >&2; exit 1; }

cd "$folder"
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/munge /run/slurm/n{1,2} /run/links/sbin
for daemon in slurmctld slurmd slurmstepd; do ln -s $daemon-wlm /run/links/sbin/$daemon; done
mount -t overlay -o "lowerdir=/run/links:$packages/usr:/usr" overlay /usr

hostname login
ip link add eth0 type veth peer eth1
for device in lo eth0 eth1; do ip link set $device up; done
echo "127.0.0.1 localhost" >/run/hosts
number=0
for host in login n1 n2; do
    ip address add "10.78.0.$((++number))/24" dev eth0
    echo "10.78.0.$number $host.cluster.test $host" >>/run/hosts
done
mount --bind /run/hosts /etc/hosts

# The timeouts are long, for a busy machine. This site charges each rank for all that it maps.
export SLURM_CONF=$folder/slurm.conf
cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=login
StateSaveLocation=/run/slurm
SlurmdSpoolDir=/run/slurm/%n
SlurmdPidFile=/run/slurm/%n.pid
MailProg=/bin/true
MessageTimeout=60
BatchStartTimeout=60
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=task=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
LaunchParameters=use_interactive_step
NodeName=n1 Port=6821 CPUs=2 RealMemory=4000
NodeName=n2 Port=6822 CPUs=2 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES
END

mungekey --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld -D >slurmctld.log 2>&1 &
for node in n1 n2; do
    unshare --uts --ipc --mount sh -c \
        "hostname $node; mount -t tmpfs tmpfs /dev/shm; exec slurmd -D -N $node" >$node.log 2>&1 &
done
echo started
read -r || true

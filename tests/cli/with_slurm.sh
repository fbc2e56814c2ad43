#!/usr/bin/env bash
# with_slurm.sh COMMAND...: runs the command beside a Slurm on loopback, whose key, state and logs are in a
# temporary folder. Every node is this host: `main` and `other` share one, and the partition `pair` has two more.
# As at most sites, a step is bound to its CPUs. Exit status 77: Slurm cannot be started here.
set -euo pipefail
PATH=$PATH:/usr/sbin

skip() { echo "$*" >&2 && exit 77; }
for program in munged slurmctld slurmd sbatch; do
  command -v $program >/dev/null || skip "$program is not installed"
done
# Slurm's daemons listen on every address, or else on that of the host's name.
host=$(hostname -s)
address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }') || true
listening=NoInAddrAny,NoCtldInAddrAny
[[ $address == 127.* ]] || address=127.0.0.1 listening=''

folder=$(mktemp -d)
daemons=()
stop() {
  local status=$?
  if ((${#daemons[@]} == 5)); then timeout 5 scancel --signal=KILL --full --me 2>/dev/null || true; fi
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  ((status == 0)) || tail -n 15 "$folder"/*.log >&2
  rm -rf "$folder"
}
trap stop EXIT

free_port() {
  local port
  while port=$((20000 + RANDOM % 10000)) && grep -q ":$(printf %04X "$port") " /proc/net/tcp; do :; done
  echo "$port"
}

hardware=$(slurmd -C | grep -oE 'CPUs=.*ThreadsPerCore=[0-9]+')
export SLURM_CONF=$folder/slurm.conf
echo CgroupPlugin=cgroup/v1 >"$folder/cgroup.conf"  # v2 would ask systemd for a scope, though no cgroup is used
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host($address)
SlurmctldPort=$(free_port)
${listening:+CommunicationParameters=$listening}
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool-%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd-%n.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd-%n.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=node NodeHostname=$host NodeAddr=$address Port=$(free_port) $hardware
NodeName=first NodeHostname=first NodeAddr=$address Port=$(free_port) $hardware
NodeName=last NodeHostname=last NodeAddr=$address Port=$(free_port) $hardware
PartitionName=main Nodes=node Default=YES
PartitionName=other Nodes=node
PartitionName=pair Nodes=first,last
CONF

mkdir "$folder"/{state,spool-{node,first,last}}
(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
munged --foreground --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
  --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" &>"$folder/munge.log" &
daemons+=($!)

await() {
  local deadline=$((SECONDS + 30))
  until "$@" &>/dev/null; do
    ((SECONDS < deadline)) || { echo "Slurm did not start" >&2 && exit 1; }
    sleep 0.1
  done
}
nodes_are_idle() { [[ $(sinfo --noheader --format=%t) == idle ]]; }

await test -S "$folder/munge.socket"
slurmctld -D &>/dev/null &
daemons+=($!)
await grep -q 'Running as primary' "$folder/slurmctld.log"
for node in node first last; do
  slurmd -D -N $node &>/dev/null &
  daemons+=($!)
done
await nodes_are_idle

"$@"

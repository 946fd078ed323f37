#!/usr/bin/env bash
# A real, throw-away, single-node SLURM for tests. Needs root.
#   apt-get install -y --no-install-recommends slurm-wlm munge iproute2
#   slurm-cluster.sh start | slurm-cluster.sh exec CMD... | slurm-cluster.sh stop
# Everything runs in a private network namespace that has only a loopback device
# (srun would otherwise listen on every interface), so clients go through `exec`.
set -euo pipefail
D=${SLURM_TEST_DIR:-${TMPDIR:-/tmp}/slurm-test}   # keep short: it holds unix sockets
export SLURM_CONF=$D/slurm.conf PATH=$D/bin:$PATH:/usr/sbin
inside() { nsenter --net="/proc/$(cat "$D/ns.pid")/ns/net" "$@"; }
daemon() { # name command...
  local n=$1; shift
  setsid nsenter --net="/proc/$(cat "$D/ns.pid")/ns/net" "$@" </dev/null >"$D/$n.log" 2>&1 &
  echo $! >"$D/$n.pid"
}
await() { for _ in $(seq 150); do "$@" >/dev/null 2>&1 && return; sleep 0.2; done; echo "timed out: $* (see $D/*.log)" >&2; return 1; }
own_ns() { [ "$(readlink "/proc/$(cat "$D/ns.pid")/ns/net")" != "$(readlink /proc/self/ns/net)" ]; }
idle() { [ "$(inside sinfo -h -o %t)" = idle ]; }
drained() { [ -z "$(inside timeout 3 squeue -h)" ]; }
gone() { ! grep -qs '^State:[[:space:]]*[^Z[:space:]]' "/proc/$1/status"; }

start() {
  [ ! -e "$D/ns.pid" ] || { echo "already started: run stop first" >&2; exit 1; }
  rm -rf "$D/state" "$D/spool"; mkdir -p "$D"/{state,spool,dev,run,bin}
  # the slurm-jobstep plugin (0.6.1) drops SLURM_CONF before it calls srun: put it back
  printf '#!/bin/sh\nSLURM_CONF=%s exec /usr/bin/srun "$@"\n' "$SLURM_CONF" >"$D/bin/srun"; chmod +x "$D/bin/srun"
  trap stop EXIT
  setsid unshare --net sleep infinity </dev/null >/dev/null 2>&1 & echo $! >"$D/ns.pid"
  await own_ns; readlink "/proc/$(cat "$D/ns.pid")/ns/net" >"$D/ns.id"
  inside ip link set lo up
  inside ip addr add 127.0.0.2/8 dev lo   # getaddrinfo(AI_ADDRCONFIG) wants an address besides 127.0.0.1
  local host; host=$(hostname -s)
  (umask 077; head -c 1024 /dev/urandom >"$D/munge.key")
  daemon munged munged -F -f --key-file="$D/munge.key" --socket="$D/munge.sock" \
    --pid-file="$D/run/munged" --seed-file="$D/munge.seed"
  await test -S "$D/munge.sock"
  for i in 0 1; do [ -e "$D/dev/gpu$i" ] || mknod "$D/dev/gpu$i" c 1 3; done   # fake GPUs: copies of /dev/null
  echo "Name=gpu Type=v100-32 File=$D/dev/gpu[0-1]" >"$D/gres.conf"
  cat >"$SLURM_CONF" <<EOF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$D/munge.sock
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool
SlurmctldPidFile=$D/run/slurmctld
SlurmdPidFile=$D/run/slurmd
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=500
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=10
MinJobAge=${SLURM_TEST_MIN_JOB_AGE:-600}
GresTypes=gpu
NodeName=$host NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000 Gres=gpu:v100-32:2
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
PartitionName=main Nodes=ALL Default=YES MaxTime=60 State=UP
PartitionName=urgent Nodes=ALL PriorityTier=2 MaxTime=60 State=UP
EOF
  daemon slurmctld slurmctld -D
  daemon slurmd slurmd -D -N "$host"
  await idle
  trap - EXIT
  inside sinfo -o '%P %t %c %m %G'
}

stop() {
  [ -e "$D/ns.pid" ] || return 0
  if [ -e "$D/slurmd.pid" ]; then inside timeout 5 scancel --user=root || true; await drained || true; fi
  for n in slurmd slurmctld munged ns; do
    [ -e "$D/$n.pid" ] || continue
    local p; p=$(cat "$D/$n.pid")
    # only a process that is still in our namespace: never a recycled pid
    if [ "$(readlink "/proc/$p/ns/net")" = "$(cat "$D/ns.id")" ]; then kill "$p"; await gone "$p" || kill -9 "$p"; fi
    rm -f "$D/$n.pid"
  done
}

case ${1:-} in
  start) start ;;
  stop) stop ;;
  exec) shift; exec nsenter --net="/proc/$(cat "$D/ns.pid")/ns/net" "$@" ;;
  *) echo "usage: $0 start | exec CMD... | stop" >&2; exit 2 ;;
esac

#!/usr/bin/env bash
# shaped-link.sh COMMAND...: makes two network namespaces that are joined by a link of 200 Mbit/s, and runs the
# command. It finds in $LAUNCHER a value for --launcher that starts one rank in each. Then this prints the bytes
# that the first rank's end of the link sent. Exit status 77: namespaces cannot be made here.
set -euo pipefail
PATH=$PATH:/usr/sbin
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd -P)

name=dnnsweep-$$
trap 'for rank in 0 1; do ip netns delete "$name-$rank" 2>/dev/null || true; done' EXIT
make_link() {
  ip netns add "$name-0" && ip netns add "$name-1" &&
    ip link add shaped netns "$name-0" type veth peer name shaped netns "$name-1" || return
  for rank in 0 1; do
    ip -n "$name-$rank" address add "192.0.2.$((rank + 1))/24" dev shaped &&
      ip -n "$name-$rank" link set shaped up && ip -n "$name-$rank" link set lo up &&
      tc -n "$name-$rank" qdisc add dev shaped root tbf rate 200mbit burst 64kb latency 100ms || return
  done
}
make_link || { echo "network namespaces with a shaped link cannot be made here" >&2 && exit 77; }
for rank in 0 1; do  # libfabric ignores a link until the kernel has noticed its carrier
  until [[ $(ip -n "$name-$rank" link show shaped) == *'state UP'* ]]; do sleep 0.1; done
done

# Without these variables, MPICH sees that the ranks share a host, and uses its memory.
export MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=shaped GLOO_SOCKET_IFNAME=shaped
export LAUNCHER
LAUNCHER="$(printf %q "$(readlink "$root/build/lib/dnnsweep/mpiexec")") -n {ranks}"
LAUNCHER+=" sh -c 'exec ip netns exec $name-\$PMI_RANK \"\$@\"' sh"
"$@"
echo "bytes sent: $(ip netns exec "$name-0" cat /sys/class/net/shaped/statistics/tx_bytes)"

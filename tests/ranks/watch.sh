#!/usr/bin/env bash
# watch.sh COMMAND: runs the shell command, and watches its processes. It writes the addresses beyond loopback on which
# they listened to open.txt, and their files that stay in /dev/shm to left.txt. It then removes those files.
set -uo pipefail

descendants() {
  local child
  for child in $(pgrep -P "$1"); do echo "$child" && descendants "$child"; done
}

: >listening.txt
: >mapped.txt
bash -c "$1" &
run=$!
while kill -0 $run 2>/dev/null; do
  sockets=$(ss --no-header --listening --tcp --udp --numeric --processes)
  for id in $run $(descendants $run); do
    awk -v owner="pid=$id," 'index($0, owner) { print $5 }' <<<"$sockets" >>listening.txt
    grep -so '/dev/shm/[^ ]*' "/proc/$id/maps" >>mapped.txt
    echo "/dev/shm/__KMP_REGISTERED_LIB_${id}_$UID" >>mapped.txt
  done
  sleep 0.05
done
wait $run
status=$?

sleep 0.5 # the ranks of a run that was killed end a little later
grep -v -e '^127\.' -e '^\[::1\]' listening.txt | sort -u >open.txt
sort -u mapped.txt | while read -r file; do [[ ! -e $file ]] || { echo "$file" && rm "$file"; }; done >left.txt
exit $status

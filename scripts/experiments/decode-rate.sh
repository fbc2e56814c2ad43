#!/usr/bin/env bash
# Alternates a decode case with a plain read loop, and prints the median rate of each.
# Usage: scripts/experiments/decode-rate.sh [CASE [RUNS]]
set -euo pipefail
build=$(dirname "${BASH_SOURCE[0]}")/../../build
case=${1:-transformer/layers=12/embedding=1536/heads=12/length=16/vocab=16384/batch=1/decode}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for ((run = 0; run < ${2:-7}; ++run)); do
  "$build/bin/dnnsweep" run --backend onednn --case "$case" --set rounds=1 --set repeats=25 -q -o "$work/$run.csv" >/dev/null
  IFS=, read -r bytes ms threads ceiling < <("$build/bin/dnnsweep" show "$work/$run.csv" -o - \
    --columns step_bytes,step_ms,threads,bandwidth_gb_per_s | tail -n 1 | tr -d '\r')
  awk -v bytes="$bytes" -v ms="$ms" 'BEGIN { printf "%.1f\n", bytes / ms / 1e6 }' >>"$work/decoding"
  printf '%.1f\n' "$ceiling" >>"$work/ceiling"
  OMP_NUM_THREADS=$threads OMP_PLACES=cores OMP_PROC_BIND=close "$build/tests/bin/read-loop" $((bytes >> 20)) |
    cut -d' ' -f1 >>"$work/read-loop"
done

for side in decoding read-loop ceiling; do
  sort -n "$work/$side" | awk -v side="$side" '{ rates[NR] = $1 }
    END { printf "%-10s %s GB/s (%s to %s)\n", side, rates[int((NR + 1) / 2)], rates[1], rates[NR] }'
done

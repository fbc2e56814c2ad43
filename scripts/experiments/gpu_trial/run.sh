#!/bin/sh
# Unpacks the bundle into a temporary folder and runs the trial. Try: sh run.sh --help
set -eu
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
trap 'exit 130' INT TERM
tar -xzf "$(dirname "$0")/dnnsweep.tar.gz" -C "$tree"
# A shell handles signals during `wait`, but not during a foreground command.
"${DNNSWEEP_PYTHON:-python3}" "$tree/trial.py" "$@" &
trap 'kill $! 2>/dev/null || true; exit 130' INT TERM
wait $!

#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<'EOF'
Measures the regression gate's false alarms and detection rate on this machine, with the oneDNN backend.
docs/nightly.md has the method.

Usage: scripts/experiments/gate-trial.sh [OPTION]... FOLDER [COMPARE_OPTION]...
  --config FILE|PRESET   the sweep (default: nightly)
  --nights N             comparisons of unchanged code (default: 20)
  --slowed N             comparisons with one case 20% slower, at least five fewer than --nights (default: 10)
  --worker PATH          the backend's program (default: dnnsweep-backend-onednn beside dnnsweep)
  --no-base-build        compare with the baseline's results only, and do not run its build

FOLDER, which must be new, gets every run and comparison. DNNSWEEP names the program (default: build/bin/dnnsweep).
Exit status: 0 the gate met its targets; 1 it missed one; 2 the trial could not run.
EOF
}

refuse() { echo "gate-trial.sh: $1" >&2 && exit 2; }

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
dnnsweep=$(command -v "${DNNSWEEP:-$here/../../build/bin/dnnsweep}") || refuse "build dnnsweep, or name it in DNNSWEEP"
worker=$(dirname "$dnnsweep")/dnnsweep-backend-onednn
config=nightly
nights=20
slowed=10
baseline_nights=5
keep_build=true
while [[ ${1:-} == -* ]]; do
  case $1 in
    -h | --help) usage && exit ;;
    --no-base-build) keep_build=false && shift && continue ;;
    --config) config=${2:-} ;;
    --nights) nights=${2:-} ;;
    --slowed) slowed=${2:-} ;;
    --worker) worker=${2:-} ;;
    *) refuse "unknown option $1; see --help" ;;
  esac
  shift 2 || refuse "$1 needs a value"
done
[[ $nights$slowed =~ ^[1-9][0-9]*$ ]] || refuse "--nights and --slowed take counts"
((nights >= slowed + baseline_nights)) || refuse "--nights must be at least $baseline_nights above --slowed"
[[ -n ${1:-} ]] || refuse "name a new folder for the runs; see --help"
folder=$1
compare_options=("${@:2}")
mkdir "$folder" || exit 2

base_build=()
! $keep_build || base_build=(--base-backend "onednn=$worker")
slowed_worker=$here/slowed_worker.py
export SLOWED_WORKER=$worker SLOWED_GRAPHS=$folder/graphs SLOWED_CASE
mapfile -t cases < <("$dnnsweep" plan "$config" -o - 2>/dev/null | tail -n +2 | cut -d, -f1)

# measure NAME [RUN_OPTION]...
measure() {
  "$dnnsweep" run "$config" --backend "onednn=$worker" -o "$folder/$1.csv" "${@:2}" &>>"$folder/log" ||
    refuse "$1 could not be measured; see $folder/log"
}

# measure_with_slowed NIGHT TRIAL: measures one case both normal and slowed in one run, and writes a file for each.
measure_with_slowed() {
  local both=$folder/both-$2.csv id=${cases[SLOWED_CASE]}
  SLOWED_ONLY=1 measure "both-$2" --backend "slowed=$slowed_worker"
  grep -v ',slowed,' "$both" >"$folder/night-$1.csv"
  {
    grep -vF "$id," "$folder/night-$1.csv"
    grep -F "$id," "$both" | sed -n 's/,slowed,/,onednn,/p'
  } >"$folder/slowed-$2.csv"
}

# gate NAME WORKER NIGHT: gates a run as nightly.sh would, against the five nights before NIGHT. The nights
# wrap around, so the last one comes before night 1.
gate() {
  local baseline=() back status=0
  for ((back = baseline_nights; back > 0; back--)); do
    baseline+=("$folder/night-$((($3 - 1 - back + measured) % measured + 1)).csv")
  done
  "$dnnsweep" compare "${baseline[@]}" "$folder/$1.csv" --gate --remeasure --backend "onednn=$2" \
    "${base_build[@]}" -o "$folder/$1.verdicts" "${compare_options[@]}" >"$folder/$1.txt" 2>>"$folder/log" ||
    status=$?
  ((status <= 1)) || refuse "$1 could not be compared; see $folder/log"
  echo "$SECONDS s, $1: $(grep '^Verdicts' "$folder/$1.txt")" >&2
  return "$status"
}

# count_verdicts PATTERN FILE...
count_verdicts() { awk -F, -v wanted="^($1)\$" 'FNR > 1 && $3 ~ wanted {n++} END {print n + 0}' "${@:2}"; }

gate_slowed() {
  local speedup verdict
  gate "slowed-$tried" "$slowed_worker" "$measured" || true
  IFS=, read -r _ speedup verdict _ < <(grep -F "${cases[SLOWED_CASE]}," "$folder/slowed-$tried.verdicts")
  echo "  the slowed case is $verdict, with a speedup of ${speedup:0:5}" >&2
  [[ $verdict != slower ]] || ((++caught))
}

# try_isa LIMIT
try_isa() {
  local -x ONEDNN_MAX_CPU_ISA=$1
  local slower
  limit=$1
  measure limited
  gate limited "$worker" 1 || true
  slower=$(count_verdicts slower "$folder/limited.verdicts")
  limited=missed
  ((slower == 0)) || limited="caught in $slower of ${#cases[@]} cases, but not named"
  ! grep -q "environment: .*ONEDNN_MAX_CPU_ISA=$1" "$folder/limited.txt" || limited=${limited/but not/and}
}

measured=0 false_alarms=0 tried=0 caught=0 simple_alarms=0
limit=AVX2 limited="not tried: this CPU has neither AVX-512 nor AVX2"
while ((measured < baseline_nights)); do measure "night-$((++measured))"; done
if grep -qi avx512 "$folder/night-1.csv"; then
  try_isa AVX2
elif grep -qi ,avx2 "$folder/night-1.csv"; then
  try_isa AVX
fi

while ((measured < nights)); do
  if ((tried < slowed)); then
    SLOWED_CASE=$((tried * ${#cases[@]} / slowed))
    measure_with_slowed "$((++measured))" "$((++tried))"
    gate_slowed
  else
    measure "night-$((++measured))"
  fi
  gate "night-$measured" "$worker" "$measured" || ((++false_alarms))
done
for ((night = 1; night <= baseline_nights; night++)); do
  gate "night-$night" "$worker" "$night" || ((++false_alarms))
done

# For comparison, the simplest use: each night against the one before, with no re-measurement.
for ((night = 1; night <= measured; night++)); do
  "$dnnsweep" compare "$folder/night-$night.csv" "$folder/night-$((night % measured + 1)).csv" --gate \
    &>/dev/null || ((++simple_alarms))
done

verdicts=("$folder"/night-*.verdicts)
cat <<EOF
| Trial | Target | Measured |
|---|---|---|
| False alarms on unchanged code | at most 1 in 20 | $false_alarms in $nights |
| Inconclusive verdicts in those comparisons | | $(count_verdicts inconclusive "${verdicts[@]}") of $(count_verdicts '.*' "${verdicts[@]}") |
| One case 20% slower | caught in at least 9 of 10 | $caught of $tried |
| \`ONEDNN_MAX_CPU_ISA=$limit\` | caught and named | $limited |
| False alarms against one night, without \`--remeasure\` | | $simple_alarms in $measured |

The trial took $SECONDS s.
EOF
((false_alarms * 20 <= nights && caught * 10 >= slowed * 9)) &&
  [[ $limited == *"and named" || $limited == "not tried"* ]]

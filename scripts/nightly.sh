#!/usr/bin/env bash
set -euo pipefail
shopt -s nullglob

usage() {
  cat <<'EOF'
Measures a sweep and gates it against a baseline of earlier nights. For cron or CI.

Usage: scripts/nightly.sh [OPTION]... FOLDER [COMPARE_OPTION]...
  --config FILE|PRESET   the sweep (default: nightly)
  --backend NAME         as for `dnnsweep run`; may be repeated
  --device INDEX         as for `dnnsweep run`
  --accept               begin a new baseline with this night

FOLDER keeps, from night to night:
  nights/                every run, and its comparison
  baseline/              the first five runs that passed
  base-build/            the onednn and cudnn programs of the first of them
  allow.txt              known slowdowns, if you write one
  latest.md, latest.xml  the last comparison, as Markdown and as JUnit XML

DNNSWEEP names the program (default: build/bin/dnnsweep, or else the one on PATH).
Exit status: 0 passed; 1 a case is slower, missing or failed; 2 bad usage or input.
EOF
}

refuse() {
  echo "nightly.sh: $1" >&2
  exit 2
}

baseline_nights=5
config=nightly
platform=()
accept=false
while [[ ${1:-} == -* ]]; do
  case $1 in
    -h | --help) usage && exit ;;
    --accept) accept=true ;;
    --config) config=${2:-} && shift ;;
    --backend | --device) platform+=("$1" "${2:-}") && shift ;;
    *) refuse "unknown option $1; see --help" ;;
  esac
  shift || break
done
[[ -n ${1:-} ]] || refuse "name the folder that keeps the nights; see --help"
folder=$1
shift

built=$(dirname "${BASH_SOURCE[0]}")/../build/bin/dnnsweep
[[ -x $built ]] || built=dnnsweep
dnnsweep=$(command -v "${DNNSWEEP:-$built}") || refuse "there is no dnnsweep; build it, or name it in DNNSWEEP"
programs=$(dirname "$(realpath "$dnnsweep")")
base_build=$folder/base-build

mkdir -p "$folder/nights" "$folder/baseline" || exit 2
exec 9>"$folder/lock"
flock --nonblock 9 || refuse "another night is being measured in $folder"
rm -f "$folder/latest.md" "$folder/latest.xml" # an old verdict must not pass for tonight's
night=$folder/nights/$(date --utc +%Y%m%d-%H%M%S.%3N)

# The compiled backends that tonight's run found by name. Another program may need more than its own file.
built_in_backends() {
  local name
  for name in onednn cudnn; do
    if [[ " ${platform[*]}" == *" $name="* ]] || grep -qsF "$name=" "$config"; then continue; fi
    if [[ -x $programs/dnnsweep-backend-$name ]] && grep -qF ",$name," "$night.csv"; then echo "$name"; fi
  done
}

keep_build() {
  local name
  mkdir -p "$base_build/bin" "$base_build/lib"
  for name in $(built_in_backends); do cp "$programs/dnnsweep-backend-$name" "$base_build/bin/"; done
  [[ ! -d $programs/../lib/dnnsweep ]] || cp -a "$programs/../lib/dnnsweep" "$base_build/lib/"
}

# A run with failed cases exits with 1 and is still compared, so that the reports name them.
status=0
"$dnnsweep" run "$config" "${platform[@]}" -o "$night.csv" >/dev/null || status=$?
((status <= 1)) || exit "$status"

baseline=("$folder"/baseline/*.csv)
if $accept && ((status == 0)); then
  rm -f "${baseline[@]}" # nights/ has them all
  baseline=()
fi

if ((${#baseline[@]} > 0)); then
  [[ ! -e $folder/allow.txt ]] || set -- --allow "$folder/allow.txt" "$@"
  for name in $(built_in_backends); do
    kept=$base_build/bin/dnnsweep-backend-$name
    [[ ! -x $kept || " $*" == *" $name="* ]] || set -- --base-backend "$name=$kept" "$@"
  done
  "$dnnsweep" compare "${baseline[@]}" "$night.csv" --gate --remeasure "${platform[@]}" \
    -o "$night.txt" -o "$folder/latest.md" -o "$folder/latest.xml" "$@" || status=$?
fi

if ((status == 0 && ${#baseline[@]} < baseline_nights)); then
  if ((${#baseline[@]} == 0)); then
    rm -rf "$base_build"
    keep_build
  fi
  cp "$night.csv" "$folder/baseline/"
  echo "The baseline now has $((${#baseline[@]} + 1)) of its $baseline_nights nights." >&2
fi
exit "$status"

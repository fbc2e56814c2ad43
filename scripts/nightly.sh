#!/usr/bin/env bash
set -euo pipefail
shopt -s extglob nullglob

usage() {
  cat <<'EOF'
Measures a sweep and gates it against a baseline of earlier nights. For cron or CI.

Usage: nightly.sh [OPTION]... FOLDER [COMPARE_OPTION]...
  --config FILE|PRESET   the sweep (default: nightly)
  --backend NAME         as for `dnnsweep run`, also LABEL=PATH of a program or a library; may be repeated
  --device INDEX         as for `dnnsweep run`
  --tag KEY=VALUE        as for `dnnsweep run`, such as commit=abc1234; may be repeated
  --accept               begin a new baseline with this night

FOLDER keeps, from night to night:
  nights/                every run, and its comparison
  baseline/              the first five runs that passed, without their slow rows
  base-build/            the onednn and cudnn programs of the first of them, with their libraries
  base-profile.csv       the baseline's time by operation
  allow.txt              known slowdowns, if you write one
  latest.md, latest.xml  the last night, as Markdown and as JUnit XML
  history.html           the report of all nights

DNNSWEEP names the program (default: the one beside this script, in build/bin, or on PATH).
Exit status: 0 passed; 1 a case is slower, missing or failed, or none was timed; 2 bad usage or input.
EOF
}

say() { echo "nightly.sh: $*" >&2; }
refuse() { say "$@" && exit 2; }

baseline_nights=5
config=nightly
platform=()
tags=()
declare -A given=() # the PATH of each --backend LABEL=PATH
accept=false
while [[ ${1:-} == -* ]]; do
  case $1 in
    -h | --help) usage && exit ;;
    --accept) accept=true ;;
    --config) config=${2:-} && shift ;;
    --tag)
      [[ ${2:-} == ?*=* ]] || refuse "--tag takes KEY=VALUE"
      tags+=(--tag "$2") && shift
      ;;
    --backend | --device)
      [[ $1 != --backend || ${2:-} != ?*=* ]] || given[${2%%=*}]=${2#*=}
      platform+=("$1" "${2:-}") && shift
      ;;
    *) refuse "unknown option $1; see --help" ;;
  esac
  shift || break
done
[[ -n ${1:-} ]] || refuse "name the folder for the nightly results; see --help"
folder=$1
shift

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
for built in "$here/dnnsweep" "$here/../build/bin/dnnsweep" dnnsweep; do
  [[ ! -f $built ]] || break
done
dnnsweep=$(command -v "${DNNSWEEP:-$built}") || refuse "there is no dnnsweep; build it, or name it in DNNSWEEP"
programs=$(dirname "$(realpath "$dnnsweep")")
base_build=$folder/base-build
new_build=$base_build.new

# compare takes --backend and --device too, but needs them only for what the config names.
previous=''
for word in "$@"; do
  case $previous=$word in
    --backend=* | *=--backend=*) named=${word#--backend=} && named=${named%%=*}= ;;
    --device=* | *=--device=*) named=device ;;
    *) previous=$word && continue ;;
  esac
  grep -qsF -- "$named" "$config" || refuse "--backend and --device go before the folder; see --help"
  previous=''
done
[[ ! -e $folder/allow.txt ]] || set -- --allow "$folder/allow.txt" "$@"
# A comparison of no rows checks the other options.
said=$("$dnnsweep" compare /dev/null /dev/null --remeasure "$@" 2>&1) || (($? == 1)) ||
  refuse "what follows the folder goes to \`dnnsweep compare\`, which says:"$'\n'"$said"

mkdir -p "$folder/nights" "$folder/baseline" || exit 2
exec 9>"$folder/lock"
lock_busy=75
flock --nonblock --conflict-exit-code $lock_busy 9 || case $? in
  "$lock_busy") refuse "another night is being measured in $folder" ;;
  *) say "warning: $folder cannot be locked, as on a file system without locks; let no other job use it" ;;
esac
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
night=$folder/nights/$(date --utc +%Y%m%d-%H%M%S.%3N)

loader=/lib64/ld-linux-x86-64.so.2
[[ $HOSTTYPE != aarch64 ]] || loader=/lib/ld-linux-aarch64.so.1
# The C library and NVIDIA's driver must match the running system, so they are not kept.
system_libraries='^(ld-linux.*|lib(c|m|mvec|dl|rt|pthread|util|resolv|cuda|nvidia-.*)\.so.*)$'

# keep_worker LABEL PROGRAM [LIBRARY]: copies the program and its libraries in the layout of a package, and writes
# a launcher for them.
keep_worker() {
  local launcher=$new_build/bin/dnnsweep-backend-$1 home=$new_build/backends/$1
  local copies=$home/lib/dnnsweep listed line name path part preloaded='' folders=''
  local entry=$'^\t((.*) => )?(.*/.*) \\(0x'
  mkdir -p "$home/bin" "$copies"
  if ! listed=$(env LD_PRELOAD="${3:+$(realpath -s "$3")}:${LD_PRELOAD:-}" "$loader" --list "$(realpath "$2")" 2>/dev/null); then
    cp "$2" "$launcher" # it is not dynamically linked
    return
  fi
  cp "$2" "$home/bin/"
  while IFS= read -r line; do
    [[ $line =~ $entry ]] || continue
    name=${BASH_REMATCH[2]} path=${BASH_REMATCH[3]}
    [[ ! ${path##*/} =~ $system_libraries ]] || continue
    if [[ -z $name ]]; then
      name=preloaded-${path##*/}
      preloaded+=" /dev/fd/8/$name"
    fi
    cp --dereference "$path" "$copies/$name"
    # cuDNN loads its sub-libraries at run time.
    if [[ ${path##*/} == libcudnn.so* ]]; then
      for part in "${path%/*}"/libcudnn_*.so.+([0-9]); do cp --dereference --force "$part" "$copies/"; done
    fi
    path=$(realpath "${path%/*}")
    [[ $folders: == *":$path:"* ]] || folders+=:$path
  done <<<"$listed"

  cat >"$launcher" <<EOF
#!/usr/bin/env bash
# Runs the kept worker on the kept libraries. Their original folders come last, for any that are opened at run time.
home=\$(dirname "\$(realpath "\${BASH_SOURCE[0]}")")/../backends/$1
worker=\$home/bin/${2##*/} copies=\$home/lib/dnnsweep
search=\$copies\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}${folders@Q}
exec 8<"\$copies" # LD_PRELOAD cannot contain a path with a space
preload=${preloaded@Q}
# An RPATH takes precedence over LD_LIBRARY_PATH, so the copy is preloaded wherever the loader finds another file.
while read -r name _ path; do
  [[ ! -f \$copies/\$name || \${path% (*} -ef \$copies/\$name ]] || preload+=" /dev/fd/8/\$name"
done < <(LD_LIBRARY_PATH=\$search LD_PRELOAD=\$preload LD_TRACE_LOADED_OBJECTS=1 "\$worker")
exec env -u LD_PRELOAD LD_LIBRARY_PATH="\$search" \${preload:+LD_PRELOAD="\${preload# }"} "\$worker" "\$@"
EOF
  chmod +x "$launcher"
}

# The library that `--backend LABEL=FOLDER` selects.
library_in() {
  local found=("$1"/{.,lib,lib64,src}/lib@(dnnl|cudnn).so*(.+([0-9])))
  echo "${found[0]:-}"
}

# The backend labels of tonight's rows, except those whose program is named only in the config.
tonights_backends() {
  local label
  for label in $(printf '%s\n' onednn cudnn "${!given[@]}" | sort -u); do
    if [[ ! -v given[$label] ]] && grep -qsF "$label=" "$config"; then continue; fi
    if grep -qF ",$label," "$night.csv"; then echo "$label"; fi
  done
}

# Keeps our own compiled workers. Another program may need more than its file and its libraries.
keep_build() {
  local label path
  rm -rf "$new_build"
  mkdir -p "$new_build/bin"
  for label in $(tonights_backends); do
    path=${given[$label]:-$label}
    if [[ $path != */* ]]; then
      path=$(PATH=$programs:$PATH && type -P "dnnsweep-backend-$path" || type -P "$path" || echo "${given[$label]:-}")
    fi
    [[ ! -d $path ]] || path=$(library_in "$path")
    case ${path##*/} in
      libdnnl.so*) keep_worker "$label" "$programs/dnnsweep-backend-onednn" "$path" ;;
      libcudnn.so*) keep_worker "$label" "$programs/dnnsweep-backend-cudnn" "$path" ;;
      dnnsweep-backend-onednn | dnnsweep-backend-cudnn) keep_worker "$label" "$path" ;;
    esac
  done
  rm -rf "$base_build"
  mv "$new_build" "$base_build"
}

profile() { "$dnnsweep" profile "$config" "${platform[@]}" --set rounds=3 -o "$scratch/profile.csv" &>/dev/null; }

# The last good night and those since, with their tags.
list_nights() {
  local file good=''
  [[ ! -e $folder/last-good ]] || good=$(<"$folder/last-good")
  mkdir "$scratch/nights"
  for file in "$folder"/nights/*.csv; do
    [[ ${file##*/} < $good ]] || head -n 2 "$file" >"$scratch/nights/${file##*/}"
  done
  "$dnnsweep" show "$scratch"/nights/* --columns time,tags -o "$scratch/nights.md" &>/dev/null || return 0
  printf '%s\n\n%s\n\n' "The nights${good:+ from the last good one on}:" "$(<"$scratch/nights.md")"
}

heading() { echo "# $1: $(date --utc '+%F %R UTC') on $HOSTNAME"; }

# finish STATUS [SENTENCE]: writes latest.md and the history, and exits.
finish() {
  local outcome=Failed
  (($1 != 0)) || outcome=Passed
  [[ -z ${2:-} ]] || say "$2"
  {
    printf '%s\n\n' "$(heading "$outcome")"
    list_nights
    [[ -z ${2:-} ]] || printf '%s\n\n' "$2"
    [[ ! -e $scratch/comparison.md ]] || cat "$scratch/comparison.md"
    [[ ! -e $scratch/operations.md ]] || printf '\n## Operations against the baseline\n\n%s\n' "$(<"$scratch/operations.md")"
  } >"$folder/latest.md"
  (($1 != 0)) || echo "${night##*/}.csv" >"$folder/last-good"
  "$dnnsweep" report "$folder"/nights/*.csv --title "Nightly runs" -o "$folder/history.html" --quiet ||
    say "warning: history.html was not written"
  exit "$1"
}

# An old verdict must not be mistaken for tonight's, even if this script is killed.
rm -f "$folder/latest.xml"
printf '%s\n\nThe night has not finished.\n' "$(heading Failed)" >"$folder/latest.md"
status=0
"$dnnsweep" run "$config" "${platform[@]}" "${tags[@]}" -o "$night.csv" >/dev/null || status=$?
((status <= 1)) || finish "$status" "The run could not be made."
# A file passes the gate against itself only if it has an `ok` row and no failure. Any other is still compared,
# so that the reports name its cases.
"$dnnsweep" compare "$night.csv" "$night.csv" --gate &>/dev/null || status=1

baseline=("$folder"/baseline/*.csv)
if $accept && ((status == 0)); then baseline=(); fi

gate=0 good_rows=$night.csv
if ((${#baseline[@]} > 0)); then
  for label in $(tonights_backends); do
    kept=$base_build/bin/dnnsweep-backend-$label
    [[ -x $kept && " $*" != *" --base-backend"[\ =]"$label="* ]] || continue
    set -- --base-backend "$label=$kept" "$@"
    if [[ ! -d $base_build/backends/$label && ! -d $base_build/lib/dnnsweep ]]; then
      say "warning: $kept was kept without its libraries, so it runs on tonight's. --accept keeps them."
    fi
  done
  good_rows=$scratch/good.csv
  "$dnnsweep" compare "${baseline[@]}" "$night.csv" --gate --remeasure --config "$config" "${platform[@]}" \
    --good-rows "$good_rows" -o "$night.txt" -o "$scratch/comparison.md" -o "$folder/latest.xml" "$@" || gate=$?
fi
((gate <= 1)) || finish "$gate" "The comparison could not be made."
if ((gate == 1)) && [[ -e $folder/base-profile.csv ]] && profile; then
  "$dnnsweep" compare "$folder/base-profile.csv" "$scratch/profile.csv" --top 20 -o "$scratch/operations.md" || true
fi
((status == 0)) || finish 1 "The run has a failure or no ok row, so it cannot join or begin a baseline."
((gate == 0)) || finish 1 "This night does not join the baseline. If the change is to stay, --accept begins a new one."

if ((${#baseline[@]} == 0)); then
  keep_build
  rm -f "$folder"/baseline/*.csv "$folder/base-profile.csv" # nights/ has all the runs
fi
if [[ ! -e $folder/base-profile.csv ]] && profile; then mv "$scratch/profile.csv" "$folder/base-profile.csv"; fi
((${#baseline[@]} < baseline_nights)) || finish 0
(($(wc -l <"$good_rows") > 1)) || finish 0 "This night does not join the baseline, as every case was slower."
cp "$good_rows" "$folder/baseline/${night##*/}.csv"
finish 0 "The baseline now has $((${#baseline[@]} + 1)) of its $baseline_nights nights."

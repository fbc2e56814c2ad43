#!/usr/bin/env bash
# The run.sh of the bundle that gpu-bundle.sh packs.
[ -n "${BASH_VERSION:-}" ] || exec bash "$0" "$@"
set +o posix -uo pipefail

all_stages=(checks yardstick inference variants profile loads torch-compile torch)
usage() {
  cat <<END
Checks and times the GPU backend, and compares it with PyTorch and with the stored rows of an H100.
The same command again continues where it stopped. See docs/gpu-testing.md.

Usage: sh run.sh [OPTION]... [-- COMMAND...]
  -o FOLDER        the output (default: gpu-trial)
  --seconds N      stop measuring after this long
  --stage A,B      only these of: ${all_stages[*]}
  --jobs N         checks or compilations at a time (default: one for each CPU)
  --sweep CONFIG   in place of gpu-yardstick
  --backend NAME   in place of cudnn; onednn tries this script without a GPU
  -- COMMAND...    only run this, with the bundle's programs and libraries
END
}
refuse() { echo "run.sh: $*" >&2 && exit 2; }

out=gpu-trial seconds=86400 stages=("${all_stages[@]}") jobs=$(nproc) sweep=gpu-yardstick backend=cudnn
while (($#)); do
  case $1 in
    -h | --help) usage && exit ;;
    --) shift && break ;;
    -o) out=${2:-} ;;
    --seconds) seconds=${2:-} ;;
    --stage) IFS=, read -ra stages <<<"${2:-}" ;;
    --jobs) jobs=${2:-} ;;
    --sweep) sweep=${2:-} ;;
    --backend) backend=${2:-} ;;
    *) refuse "unknown option '$1'; see --help" ;;
  esac
  [[ -n ${2:-} ]] || refuse "$1 needs a value"
  shift 2
done
[[ $seconds,$jobs =~ ^[1-9][0-9]*,[1-9][0-9]*$ ]] || refuse "--seconds and --jobs take an integer above 0"
for stage in "${stages[@]}"; do
  [[ " ${all_stages[*]} " == *" $stage "* ]] || refuse "there is no stage '$stage', only ${all_stages[*]}"
done

archive=$(dirname "$0")/dnnsweep.tar.gz tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
tar -xzf "$archive" -C "$tree" || exit 2
python=${DNNSWEEP_PYTHON:-python3}
# The CUDA libraries of PyTorch's wheels come first. The rest of the path may hold the driver.
LD_LIBRARY_PATH=$("$python" -c 'import glob, os, sys
wheels = [folder for root in sys.path for folder in sorted(glob.glob(glob.escape(root) + "/nvidia/*/lib"))]
print(":".join(filter(None, [*wheels, os.environ.get("LD_LIBRARY_PATH")])))') || exit 2
export LD_LIBRARY_PATH PATH=$tree/bin:$PATH DNNSWEEP_TEST_BIN=$tree/bin
if (($#)); then "$@"; exit; fi

within() { timeout --foreground --kill-after=5 "$@"; }
within 60 dnnsweep info --backend "$backend" >"$tree/info" 2>&1 || refuse "$backend cannot run: $(<"$tree/info")"
# A plan for the CPU needs no answer from the card.
dnnsweep plan "$sweep" --backend onednn --quiet -o "$tree/plan.csv" >/dev/null || exit 2
# Another bundle's checks say nothing about this one.
title="# bundle $(cksum <"$archive"), backend $backend, sweep $sweep"
[[ -e $out/steps.txt ]] || { mkdir -p "$out" && echo "$title" >"$out/steps.txt"; } || exit 2
grep -qxF "$title" "$out/steps.txt" || refuse "$out is from another bundle, backend or sweep; name another folder with -o"
cat "$tree/info" >>"$out/log.txt"
mapfile -t cases < <(tail -n +2 "$tree/plan.csv" | cut -d, -f1)
# Without a device, PyTorch would silently take the CPU if it found no GPU.
[[ $backend == onednn ]] && torch_device=cpu || torch_device=cuda

# logged NAME COMMAND...: runs the command until the deadline, logs its output, and prints its last line.
deadline=$seconds
logged() {
  ((SECONDS < deadline)) || return 124
  local output=$tree/output-$BASHPID start=$SECONDS status
  echo "== $1, from $start s: ${*:2}" >"$output"
  within $((deadline - start)) "${@:2}" >>"$output" 2>&1
  status=$?
  tail -n 1 "$output" | cut -c 1-80
  echo "== $1 ended at $SECONDS s with status $status" >>"$output"
  cat "$output" >>"$out/log.txt"
  return $status
}

# step NAME COMMAND...: runs the command unless steps.txt has its outcome. The deadline and Ctrl-C leave it none.
step() {
  local last status=0 outcome=ok
  cut -f1 "$out/steps.txt" | grep -xF "$1" >/dev/null && return
  last=$(logged "$@") || status=$? outcome=FAILED
  [[ $last =~ SKIPPED|failed,\ [1-9] ]] && outcome=FAILED # a test or a check that skips exits with 0
  if ((status == 130 || status == 143 || (status != 0 && SECONDS >= deadline))); then
    echo "$1" >>"$tree/unfinished"
  else
    printf '%s\t%s\t%s\n' "$1" "$outcome" "$last" >>"$out/steps.txt"
  fi
}

in_parallel() {
  while (($(jobs -pr | wc -l) >= jobs)); do wait -n; done
  "$@" &
}

# measure NAME FILE CONFIG OPTION...: the timeout keeps a case that hangs from taking the time of the others.
measure() { step "$1" dnnsweep run "$3" -o "$out/$2.csv" --resume --set timeout=3m "${@:4}"; }

# Each check has its own processes, as a bad access corrupts a CUDA context. oneDNN is the reference of the op tests,
# and its idle threads would spin on the other checks' cores.
stage_checks() {
  local -x OMP_WAIT_POLICY=passive
  local name model precision
  for name in $(ops_test --gtest_list_tests --gtest_filter="*/${backend}_*" | awk '/^[^ ]/ { suite = $1 } /^ / { print suite $1 }'); do
    in_parallel step "$name" timeout 5m ops_test --gtest_filter="$name" --gtest_brief=1
  done
  for model in retinanet densenet121 resnet50 mobilenet squeezenet transformer_base cnn fc rnn transformer llama; do
    for precision in int8 fp8 fp32 tf32 bf16 fp16; do
      [[ $model/$precision == rnn/*8 ]] ||
        in_parallel step "golden $model $precision" \
          timeout 5m dnnsweep check --backend "$backend" --model $model --precision $precision --ranks 1
    done
  done
  wait
}

stage_yardstick() { measure yardstick "$backend" "$sweep" --backend "$backend"; }
stage_inference() { measure inference "$backend" "$tree/gpu-inference.yaml" --backend "$backend"; }
stage_variants() { DNNSWEEP_CUDNN_VARIANTS=none measure variants no-variants "$sweep" --backend "$backend"; }
stage_torch() { measure torch torch "$sweep" --backend torch --device "$torch_device"; }

stage_profile() {
  step profile dnnsweep profile "$sweep" -o "$out/profile.csv" --overwrite --set timeout=3m --backend "$backend" --quiet
}

# The samples are so brief that a case's time is nearly all its load.
stage_loads() {
  local grid
  for grid in fc:35s rnn:25s cnn:45s; do
    measure "loads ${grid%:*}" grids "paradnn-${grid%:*}" --budget "${grid#*:}" --backend "$backend" \
      --set={precision=bf16,rounds=1,repeats=3,warmup=20ms,sample_time=10ms}
  done
}

# compile CASE CPU...: fills Inductor's cache.
compile() {
  local cpus="${*:2}"
  OMP_WAIT_POLICY=passive logged "compile $1" dnnsweep run "$sweep" --case "$1" --backend torch-compile --device "$torch_device" \
    -o - --quiet --set={rounds=1,repeats=1,warmup=0,sample_time=0,timeout=1h,"cores=[${cpus// /,}]"} >/dev/null &&
    echo "--case=$1" >>"$tree/compiled"
}

# Compiling takes minutes for a large case, so the cases without a row compile side by side, for half of the time
# that is left. Those that did are timed first.
stage_torch-compile() {
  local -x TORCHINDUCTOR_CACHE_DIR=${XDG_CACHE_HOME:-$HOME/.cache}/dnnsweep/inductor
  local id cpus compiled run=(--backend torch-compile --device "$torch_device")
  read -ra cpus < <("$python" -c 'import os; print(*sorted(os.sched_getaffinity(0)))')
  deadline=$(((SECONDS + seconds) / 2))
  for id in $(printf '%s\n' "${cases[@]}" | tac); do  # the slowest cases are at the end of the preset
    cut -d, -f1 "$out/torch-compile.csv" 2>/dev/null | grep -xF "$id" >/dev/null || in_parallel compile "$id" "${cpus[@]}"
    cpus=("${cpus[@]:1}" "${cpus[0]}")  # a worker imports PyTorch on its first CPU alone
  done
  wait
  deadline=$seconds
  # Inductor timed its launch configurations on a shared card. Without these files it times them again.
  find "$TORCHINDUCTOR_CACHE_DIR" -name '*.best_config' -delete 2>/dev/null
  [[ -s $tree/compiled ]] && mapfile -t compiled <"$tree/compiled" &&
    logged compiled dnnsweep run "$sweep" -o "$out/torch-compile.csv" --resume "${run[@]}" "${compiled[@]}" >/dev/null
  measure torch-compile torch-compile "$sweep" "${run[@]}" --set timeout=10m
}

for stage in "${stages[@]}"; do
  echo "Stage $stage, after $SECONDS s" >&2
  "stage_$stage"
done

# compare BASE NEW: if both files have rows.
compare() {
  [[ -s $1 && -s $2 ]] || return
  printf '\n== %s against %s\n' "${2##*/}" "${1#"$tree"/}"
  dnnsweep compare "$1" "$2" && dnnsweep compare "$1" "$2" --format csv >>"$tree/verdicts.csv"
}
{
  compare "$tree/stored/grids.csv" "$out/grids.csv"
  for base in "$out/no-variants" {"$tree/stored","$out"}/{torch,torch-compile} "$tree/stored/cudnn"; do
    compare "$base.csv" "$out/$backend.csv"
  done
  printf '\n== Steps\n'
  sort "$out/steps.txt"
} 2>&1 | tee -a "$out/log.txt"

problems=()
grep -qs ',mismatch,' "$tree/verdicts.csv" && problems+=("Two files have a mismatch.")
grep -q $'\tFAILED\t' "$out/steps.txt" && problems+=("Some steps failed: see $out/log.txt.")
[[ -e $tree/unfinished ]] && problems+=("$(wc -l <"$tree/unfinished") steps are unfinished: repeat this command.")
printf '\n%s\n' "${problems[*]:-Every step is done.}"
((${#problems[@]} == 0))

#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=scripts/environments.sh
source "$(dirname "${BASH_SOURCE[0]}")/../environments.sh"

usage() {
  cat <<'END'
Packs the programs and the op tests for a GPU host that has no network, and cuDNN only in PyTorch's wheels.
Copy the folder there and run `sh gpu-bundle/run.sh`. See docs/gpu-testing.md.

Usage: scripts/experiments/gpu-bundle.sh [--no-build] [FOLDER]
  FOLDER       where the bundle goes (default: build/gpu-bundle)
  --no-build   pack what is built already. Otherwise the kernels are first built for every GPU
END
}

max_mebibytes=60
rebuild=true folder=''
for argument in "$@"; do
  case $argument in
    -h | --help) usage && exit ;;
    --no-build) rebuild=false ;;
    -* | '') usage >&2 && exit 2 ;;
    *)
      [[ -z $folder ]] || { usage >&2 && exit 2; }
      folder=$argument
      ;;
  esac
done
folder=$(realpath -m -- "${folder:-$build/gpu-bundle}")

if $rebuild; then "$root/scripts/setup.sh" --tests -DDNNSWEEP_GPUS=all; fi
[[ -x $build/bin/dnnsweep-backend-cudnn ]] ||
  die "the cuDNN backend is not built. scripts/setup.sh --cuda installs the toolkit that it needs."
[[ -x $build/tests/bin/ops_test ]] || die "the op tests are not built. Run scripts/setup.sh --tests."
grep -qE '(sm_90|-arch=all).*launch\.cu' "$build/compile_commands.json" ||
  die "the build has no sm_90 code, which an H100 needs. Leave out --no-build, or add 90 to CMAKE_CUDA_ARCHITECTURES."
PATH=$build/env/bin:$PATH

tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
portable_install=(cmake --log-level=WARNING -DCMAKE_INSTALL_PREFIX="$tree" -Dfor_other_machines=ON)
"${portable_install[@]}" -P "$build/cmake_install.cmake" >/dev/null
install "$build/tests/bin/ops_test" "$tree/bin"
"${portable_install[@]}" -Dprograms="$build/tests/bin/ops_test" -Denvironment="$build/env" \
  -DCMAKE_OBJDUMP="$(sed -n 's/^CMAKE_OBJDUMP:FILEPATH=//p' "$build/CMakeCache.txt")" \
  -P "$root/cmake/InstallLibraries.cmake" >/dev/null
cp "$root/scripts/experiments/gpu-inference.yaml" "$tree"
install -D -m 644 -t "$tree/stored" "$root"/results/h100/{cudnn,grids,torch,torch-compile}.csv

mkdir -p "$folder"
tar -czf "$folder/dnnsweep.tar.gz" -C "$tree" .
install "$root/scripts/experiments/gpu-trial.sh" "$folder/run.sh"

mebibytes=$(($(cat "$folder"/{dnnsweep.tar.gz,run.sh} | wc -c) / 2 ** 20))
((mebibytes < max_mebibytes)) || die "the bundle has $mebibytes MiB, and must stay under $max_mebibytes."
say "Packed $mebibytes MiB into $folder. On the GPU host: sh $(basename "$folder")/run.sh"

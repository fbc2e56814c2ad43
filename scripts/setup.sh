#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=scripts/environments.sh
source "$(dirname "${BASH_SOURCE[0]}")/environments.sh"

usage() {
  cat <<'EOF'
Installs the dependencies under build/, without root, and builds build/bin/dnnsweep.

Usage: scripts/setup.sh [OPTION]...
  --frameworks       also install PyTorch, transformers and JAX for the CPU
  --cuda [VERSION]   install the CUDA toolkit and cuDNN even if no NVIDIA driver is seen here. To build for
                     other nodes, give the CUDA version that nvidia-smi shows there, such as 12.4; it is kept
  --prefix DIR       then install the program, with its libraries, into DIR/bin
  --package          then make a tarball for other machines, in build/package
  --tests            also build the tests
  --configure-only   build nothing
  -DNAME=VALUE       a CMake setting, which is kept from then on
EOF
}

frameworks=false cuda=false cuda_major='' package=false prefix='' target=programs settings=()

name_cuda() {
  [[ $1 =~ ^(12|13)(\.[0-9]+)*$ ]] || { say "setup.sh: --cuda takes a version of CUDA 12 or 13, such as 12.4, not '$1'" && exit 2; }
  cuda=true cuda_major=${BASH_REMATCH[1]}
  settings=(-DDNNSWEEP_GPUS=all "${settings[@]}")  # a card in this node says nothing about the others
}

while (($#)); do
  case $1 in
    --frameworks) frameworks=true ;;
    --cuda=*) name_cuda "${1#*=}" ;;
    --cuda)
      cuda=true
      if [[ ${2:--} != -* ]]; then name_cuda "$2" && shift; fi
      ;;
    --package) package=true ;;
    --prefix=?*) prefix=$(realpath -m -- "${1#*=}") ;;
    --prefix)
      [[ -n ${2:-} ]] || { say "setup.sh: --prefix needs a folder" && exit 2; }
      prefix=$(realpath -m -- "$2")
      shift
      ;;
    --tests) target=all ;;
    --configure-only) target=build.ninja ;;
    -D?*=*) settings+=("$1") ;;
    -h | --help) usage && exit ;;
    *) say "setup.sh: unknown option '$1'; see --help" && exit 2 ;;
  esac
  shift
done

# Fast C++ CSV Parser is one header, which conda-forge lacks.
fetch_csv_parser() {
  local header=$1/include/libfccp/csv.h work=$1/download found
  local upstream=https://raw.githubusercontent.com/ben-strasser/fast-cpp-csv-parser/5a417973b4cea674a5e4a3b88a23098a2ab75479/csv.h
  mkdir -p "${header%/*}" "$work/lists/partial"
  for found in "${DNNSWEEP_CSV_HEADER:-}" /usr/include/{libfccp,fast-cpp-csv-parser}/csv.h; do
    [[ -f $found ]] && cp "$found" "$header" && break
  done
  if [[ ! -f $header ]] && command -v apt-get >/dev/null; then
    local own_lists=(-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")  # where the system's are missing or old
    (
      cd "$work"
      apt-get download libfccp-dev || { apt-get "${own_lists[@]}" update; apt-get "${own_lists[@]}" download libfccp-dev; }
      dpkg-deb -x libfccp-dev*.deb . && cp usr/include/libfccp/csv.h "$header"
    ) &>/dev/null || true
  fi
  if [[ ! -f $header ]]; then
    { curl -fsSL --max-time 60 -o "$work/csv.h" "$upstream" || wget -q -T 60 -O "$work/csv.h" "$upstream"; } 2>/dev/null ||
      die "cannot download Fast C++ CSV Parser. Save $upstream and name the file in DNNSWEEP_CSV_HEADER."
    cp "$work/csv.h" "$header"
  fi
  mkdir -p "$1/share/licenses/fast-cpp-csv-parser"
  sed -n '/^#/q; s|^// \?||p' "$header" >"$1/share/licenses/fast-cpp-csv-parser/LICENSE"
}

# Reports embed plotly.js. Its package is for Python, so it is fetched alone.
fetch_plotly() {
  create "$1/download/plotly" --no-deps 'plotly>=7.1,<8'
  mkdir -p "$1/share/plotly"
  cp "$(find "$1/download/plotly" -path '*/package_data/plotly.min.js' -print -quit)" "$1/share/plotly/"
  keep_licences "$1/download/plotly" "$1"
}

# inja is only headers, so Arm can use the package for x86-64, which is the one that conda-forge is known to have.
fetch_inja() {
  CONDA_SUBDIR=linux-64 create "$1/download/inja" --no-deps inja
  cp -r "$1"/download/inja/{include,lib} "$1/"
  keep_licences "$1/download/inja" "$1"
}

# A package's licence stays in the installer's cache, which may be cleaned before the program is packaged.
keep_licences() {
  local record unpacked name
  for record in "$1"/conda-meta/*.json; do
    unpacked=$(sed -nE 's/.*"extracted_package_dir": *"([^"]*)".*/\1/p' "$record")
    name=${record##*/}
    [[ -d $unpacked/info/licenses ]] || continue
    mkdir -p "$2/share/licenses/${name%-*-*}"
    cp -r "$unpacked/info/licenses/." "$2/share/licenses/${name%-*-*}"
  done
}

# Without its cache and its log, a build starts from scratch.
reset_builds() { rm -rf "$build"/{.,debug,sanitize,package}/{CMakeCache.txt,CMakeFiles,.ninja_log,.ninja_deps}; }

finish_toolchain() {
  reset_builds
  fetch_csv_parser "$1"
  fetch_plotly "$1"
  if is_arm; then fetch_inja "$1"; fi
  keep_licences "$1" "$1"
  rm -rf "$1/download"
}

has_driver() { [[ -e /proc/driver/nvidia/version || -e /usr/lib/wsl/lib/libcuda.so.1 ]] || nvidia-smi -L &>/dev/null; }
lacks_toolkit() {
  ! grep -qs dnnsweep-backend-cudnn "$build/build.ninja" && grep -qiE '^DNNSWEEP_CUDNN:.*=(ON|TRUE|1)$' "$build/CMakeCache.txt"
}
names_toolkit() {
  [[ -n ${CUDNN_ROOT:-}${CUDAToolkit_ROOT:-} || ${settings[*]} =~ -D(CUDNN_|CUDAToolkit_ROOT|CMAKE_CUDA_COMPILER) ]]
}
# Whether the build has a cuDNN before 9.13, which has no recurrent layers in bf16.
has_old_cudnn() {
  local folder
  folder=$(sed -n 's/^CUDNN_INCLUDE_DIR:[A-Z]*=//p' "$build/CMakeCache.txt")
  grep -qsE '^#define +CUDNN_MINOR +([0-9]|1[0-2])$' "$folder/cudnn_version.h"
}
newer_cudnn_is_available() (
  find_installer
  mapfile -t packages < <(packages_in "$root/environments/cuda.yml" 'cudnn>=9.13')
  create "$build/dry-run" --dry-run "${packages[@]}"
) 2>/dev/null

# A driver runs real code from any toolkit of its major version. The installer asks this machine's driver for that
# version, unless the user has named one, now or earlier.
install_toolkit() {
  local recipe=$build/cuda/recipe.txt
  [[ -n $cuda_major || ! -f $recipe ]] || cuda_major=$(sed -n 's/^cuda-version=//p' "$recipe")
  [[ -z $cuda_major ]] || local -x CONDA_OVERRIDE_CUDA=$cuda_major
  ensure_environment cuda "$root/environments/cuda.yml" reset_builds ${cuda_major:+"cuda-version=$cuda_major"}
}

# Prints nothing unless the command fails.
quietly() {
  local log
  log=$("$@" 2>&1) && return
  say "$log"
  die "${1##*/} ${*:2} failed"
}

configure() { quietly "$cmake" --preset default "${settings[@]}"; }

# Passes on Ninja's diagnostics, and its progress only when there is work.
show_progress() {
  local line wipe=''
  while IFS= read -r line; do
    if [[ $line == *'Re-checking globbed'* || $line == 'ninja: no work'* || $line == '-- '* ]]; then
      continue
    elif [[ ! $line =~ ^@\ (([0-9]+)\ of\ [0-9]+): ]]; then
      say "$wipe$line"
    elif [[ -t 2 ]]; then
      wipe=$'\r\e[K'
      printf '%sBuilding: step %s' "$wipe" "${BASH_REMATCH[1]}" >&2
    elif ((BASH_REMATCH[2] % 20 == 1)); then
      say "Building: step ${BASH_REMATCH[1]}"
    fi
  done
  printf '%s' "$wipe" >&2
}

compile() {
  NINJA_STATUS='@ %f of %t: ' "$cmake" --build "$@" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" 2>&1 | show_progress ||
    die "the build failed"
}

[[ $(uname -sm) =~ ^Linux\ (x86_64|aarch64)$ ]] || die "this script is for Linux on x86-64 or 64-bit Arm."
cd "$root"
mkdir -p "$build" || die "cannot write to $root. Clone into a folder of your own."
exec 9>"$build/setup.lock"
if command -v flock >/dev/null; then flock 9 2>/dev/null || true; fi  # concurrent runs wait for each other
cmake=$build/env/bin/cmake
unset OMP_NUM_THREADS OMP_THREAD_LIMIT  # nproc obeys them

# The pin selects the libxml2, for hwloc, that does not load ICU. A package would otherwise carry its 36 MB.
CONDA_PINNED_PACKAGES='icu<0' MAMBA_PINNED_PACKAGES='icu<0' ensure_environment env "$root/environment.yml" finish_toolchain
if $frameworks || [[ -e $build/frameworks/recipe.txt ]]; then
  ensure_environment frameworks "$root/environments/frameworks.yml"
fi
new_build=false
[[ -f $build/CMakeCache.txt && -f $build/build.ninja ]] || new_build=true
if $new_build || ((${#settings[@]})); then configure; fi
if $cuda || [[ -e $build/cuda/recipe.txt ]]; then
  install_toolkit
elif has_driver && lacks_toolkit; then
  (install_toolkit) || say "Continuing without the GPU backend. To stop trying, run scripts/setup.sh -DDNNSWEEP_CUDNN=OFF"
elif $new_build && has_driver && has_old_cudnn && ! names_toolkit && newer_cudnn_is_available; then
  (install_toolkit) || say "Continuing with this machine's cuDNN."
fi
[[ -f $build/CMakeCache.txt ]] || { configure && new_build=true; }
if $new_build && has_old_cudnn; then
  say "This build's cuDNN is older than 9.13, so recurrent layers in bf16 will be unsupported. See docs/install.md."
fi

compile --preset default --target "$target"
if [[ -n $prefix ]]; then
  quietly "$cmake" --install "$build" --prefix "$prefix"
  say "Installed $prefix/bin/dnnsweep"
fi
if $package; then
  quietly "$cmake" --preset package
  compile --preset package
  quietly "$build/env/bin/cpack" --preset package
  say "Made" "$build"/package/dnnsweep-*.tar.gz
fi

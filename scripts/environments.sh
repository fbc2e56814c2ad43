# shellcheck shell=bash
# Sourced by the other scripts: makes the conda-forge environments under build/, without root.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
build=$root/build

say() { printf '%s\n' "$*" >&2; }
die() {
  say "${0##*/}: $*"
  exit 1
}

find_installer() {
  local candidate
  for candidate in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    installer=$(type -P "$candidate") && return
  done
  die "micromamba, mamba or conda is needed. Miniforge has two of them and needs no root: https://github.com/conda-forge/miniforge"
}

# create DIR ARGUMENT...: a new environment, from conda-forge whatever the user's own channels are.
create() {
  local folder=$1 log
  shift
  rm -rf "$folder"
  if ! log=$("$installer" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" 2>&1); then
    say "$log"
    rm -rf "$folder"
    die "${installer##*/} could not install from conda-forge. Check the network and the free disk space, and run this again."
  fi
}

is_arm() { [[ $(uname -m) == aarch64 ]]; }

# packages_in FILE [PACKAGE]...: the file's packages, then the others. The files are written for x86-64. Arm has its
# own sysroot and no oneDNN backend, and scripts/setup.sh fetches inja for it.
packages_in() {
  local adapt=''
  if is_arm; then adapt='/- (onednn|inja)/d; s/_linux-64/_linux-aarch64/;'; fi
  sed -nE "$adapt"'s/^ +- +([^ #]+).*/\1/p' "$1"
  (($# == 1)) || printf '%s\n' "${@:2}"
}

# Where build/NAME really is. Conda's compilers write their own path into their options unquoted, so for a
# checkout with spaces or the like in its path, build/NAME is a link into the user's cache.
home_of() {
  local plain='^[[:alnum:]/._+-]+$' folder=$build/$1
  if [[ ! $folder =~ $plain ]]; then
    folder=${XDG_CACHE_HOME:-$HOME/.cache}/dnnsweep/$1-$(cksum <<<"$root" | cut -d' ' -f1)
  fi
  [[ $folder =~ $plain ]] || die "conda's compilers cannot be installed in '$folder'. Set XDG_CACHE_HOME to a folder with a plain name."
  printf '%s\n' "$folder"
}

# An environment contains its own path, so it is reinstalled when the checkout moves or its package list changes.
recipe() { printf '%s\n' "$root" && packages_in "$@"; }
is_current() { [[ -f $build/$1/recipe.txt && $(<"$build/$1/recipe.txt") == "$(recipe "${@:2}")" ]]; }

# ensure_environment NAME FILE [FINISH [PACKAGE]...]: makes build/NAME from FILE and the other packages, unless it is
# current. FINISH is then called with its folder; if that is interrupted, the next call starts again.
ensure_environment() {
  local name=$1 file=$2 finish=${3:-true} folder packages
  is_current "$name" "$file" "${@:4}" && return
  find_installer
  folder=$(home_of "$name") || exit
  if [[ -f $build/$name/recipe.txt && $(head -n 1 "$build/$name/recipe.txt") != "$root" ]]; then
    say "This checkout has moved, and build/$name cannot move with it."
  fi
  say "Installing ${file#"$root"/} into build/$name ..."
  mapfile -t packages < <(packages_in "$file" "${@:4}")
  rm -rf "${build:?}/$name"
  mkdir -p "$build" "${folder%/*}"
  create "$folder" "${packages[@]}"
  [[ $folder == "$build/$name" ]] || ln -s "$folder" "$build/$name"
  "$finish" "$folder"
  recipe "$file" "${@:4}" >"$folder/recipe.txt"
}

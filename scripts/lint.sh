#!/usr/bin/env bash
set -euo pipefail
# shellcheck source=scripts/environments.sh
source "$(dirname "${BASH_SOURCE[0]}")/environments.sh"

if [[ ${1:-} == -* ]]; then
  cat <<'EOF'
Runs the include check, clang-format, clang-tidy, ruff, mypy and shellcheck. It installs the tools into build/lint,
and changes no other file.

Usage: scripts/lint.sh [FILE_OR_FOLDER]...
  scripts/lint.sh                               everything
  scripts/lint.sh models suite/cli/run.cpp      only these
EOF
  [[ $1 == -h || $1 == --help ]] && exit 0 || exit 2
fi

paths=()
for path in "$@"; do
  [[ -e $path ]] || die "there is no $path"
  paths+=("$(realpath --relative-to="$root" "$path")")
done
cd "$root"
command -v git >/dev/null || die "git is needed to list the files. Install it with the system's package manager."
ensure_environment lint "$root/environments/lint.yml"
PATH=$build/lint/bin:$PATH

files=$(git ls-files --cached --others --exclude-standard -- "${paths[@]}" | grep -vxFf <(git ls-files --deleted)) ||
  die "git lists no file to check"
failed=()

# check NAME PATTERN COMMAND...: runs the command on the files that match, if any do.
check() {
  local name=$1 matching
  mapfile -t matching < <(grep -E "$2" <<<"$files")
  ((${#matching[@]})) || return 0
  say "$name: ${#matching[@]} files"
  "${@:3}" "${matching[@]}" || failed+=("$name")
}

# mypy follows imports, so it always takes the whole project.
check_types() { mypy --no-error-summary; }
tidy() { scripts/setup.sh --configure-only && python scripts/tidy.py "$@"; }

check includes '^(models|backends|suite)/.*\.(cpp|hpp|cu|cuh)$' python scripts/check_includes.py
check clang-format '\.(cpp|hpp|cu|cuh)$' clang-format --dry-run --Werror
check shellcheck '\.sh(\.in)?$|^\.ci/run$' shellcheck --external-sources
check 'ruff check' '\.py$' ruff check --quiet
check 'ruff format' '\.py$' ruff format --quiet --diff
check mypy '\.py$' check_types
check clang-tidy '\.cpp$' tidy

((${#failed[@]} == 0)) || die "failed: ${failed[*]}"

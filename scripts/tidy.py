"""Runs clang-tidy on the given sources, on all cores. scripts/lint.sh calls it.

Parsing the libraries' headers is most of clang-tidy's time, and it cannot read GCC's precompiled headers. So
each of those is compiled again with clang, from the build's own commands, and kept for the next run.

Walking those headers still takes two seconds a run, so sources with the same options are concatenated and
checked in one run. A batch that fails is halved, and only a run on a single source reports anything.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
TOOLS = BUILD / "lint" / "bin"
PRECOMPILED = "cmake_pch.hxx"
MAX_BATCH_SIZE = 10


def toolchain_options(compiler: str) -> list[str]:
    """Makes clang read the standard library and the packages that the build's compiler reads."""

    def ask(option: str) -> Path:
        return Path(subprocess.check_output([compiler, option], text=True).strip()).resolve()

    gcc = ask("-print-libgcc-file-name").parent
    includes = [gcc / "include/c++", gcc / "include/c++" / gcc.parent.name, BUILD / "env/include"]
    return [
        "--no-default-config",
        f"--sysroot={ask('-print-sysroot')}",
        "-nostdinc++",
        *(f"-isystem{folder}" for folder in includes),
        f"-idirafter{BUILD / 'lint/include'}",  # omp.h
        "-w",  # the build reports the warnings
    ]


def split(command: str) -> tuple[list[str], str | None]:
    """Returns a command's options without its files, and the header that it has precompiled."""
    options: list[str] = []
    header = None
    words = iter(shlex.split(command)[1:])
    for word in words:
        if word not in ("-o", "-c", "-x", "-include"):
            options.append(word)
        elif (value := next(words)).endswith(PRECOMPILED):
            header = value
        elif word == "-include":
            options += [word, value]
    # GCC's own code generation options mean nothing to the checks, and clang refuses some.
    return [o for o in options if not o.startswith(("-f", "--param")) or o.startswith("-fopenmp")], header


def run(command: list[str]) -> bool:
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout, end="", flush=True)
    return done.returncode == 0


def precompiled_path(header: str, command: list[str]) -> Path:
    """Only libraries' headers are precompiled, so the key is their list, the options and the environment."""
    installed = (BUILD / "env/recipe.txt").stat().st_mtime
    key = hashlib.sha256(repr((command, Path(header).read_text(), installed)).encode()).hexdigest()
    return BUILD / "lint" / f"{key[:16]}.pch"


def batches(sources: list[Path]) -> list[list[Path]]:
    """Groups sources whose unnamed namespaces declare different names. Those lines are not indented."""
    alone: list[list[Path]] = []
    shared: list[tuple[list[Path], set[str]]] = []
    for source in sources:
        text = source.read_text(encoding="utf-8")
        # A macro would reach the later sources, and a use in those would hide an unused using-declaration.
        if re.search(r"^(#define |using [\w:]+;)", text, re.MULTILINE):
            alone.append([source])
            continue
        private = "".join(
            re.findall(r"^namespace \{\n(.*?)^\}  // namespace$", text, re.MULTILINE | re.DOTALL)
        )
        names = set(re.findall(r"^[\w[].*? (\w+)(?:[({;]| [={:])", private, re.MULTILINE))
        for batch, declared in shared:
            if len(batch) < MAX_BATCH_SIZE and declared.isdisjoint(names):
                batch.append(source)
                declared |= names
                break
        else:
            shared.append(([source], names))
    return alone + [batch for batch, _ in shared]


def check(sources: list[Path], options: list[str]) -> bool:
    tidy = [str(TOOLS / "clang-tidy"), "--quiet", f"--config-file={BUILD.parent / '.clang-tidy'}"]
    if len(sources) == 1:
        return run([*tidy, str(sources[0]), "--", *options])
    # The sources are not included, because some checks report only in the main file.
    with tempfile.NamedTemporaryFile(suffix=".cpp") as joined:
        joined.write(b"\n".join(source.read_bytes() for source in sources))
        joined.flush()
        command = [*tidy, joined.name, "--", *options]
        if subprocess.run(command, capture_output=True, check=False).returncode == 0:
            return True
    middle = len(sources) // 2
    return check(sources[:middle], options) & check(sources[middle:], options)


def main(names: list[str]) -> bool:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    commands: dict[Path, str] = {Path(entry["file"]).resolve(): entry["command"] for entry in entries}
    toolchain = toolchain_options(shlex.split(entries[0]["command"])[0])

    precompiles: dict[Path, list[str]] = {}
    by_options: dict[tuple[str, ...], list[Path]] = {}
    for source in sorted((Path(name).resolve() for name in names), key=lambda path: -path.stat().st_size):
        if source not in commands:
            print(f"{os.path.relpath(source)} is not built on this machine, so it is not checked")
            continue
        options, header = split(commands[source])
        if header:
            own_options, _ = split(commands[Path(f"{header}.cxx").resolve()])
            how = ["-fpch-instantiate-templates", "-x", "c++-header", header]
            precompile = [str(TOOLS / "clang++"), *toolchain, *own_options, *how]
            output = precompiled_path(header, precompile)
            if not output.exists():
                precompiles[output] = [*precompile, "-o", str(output)]
            options += ["-include-pch", str(output)]
        by_options.setdefault((*toolchain, *options), []).append(source)

    jobs = [(batch, list(key)) for key, sources in by_options.items() for batch in batches(sources)]
    jobs.sort(key=lambda job: -sum(source.stat().st_size for source in job[0]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if not all(pool.map(run, precompiles.values())):
            return False
        return list(pool.map(lambda job: check(*job), jobs)).count(False) == 0


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)

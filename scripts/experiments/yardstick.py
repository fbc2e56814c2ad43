#!/usr/bin/env python3
"""Runs a sweep on several backends in interleaved rounds, and compares the first with the rest."""

import argparse
import csv
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from yardstick_memory import COLUMNS, peaks_of, read_log
from yardstick_table import Row, print_tables

HERE = Path(__file__).resolve().parent
BACKENDS = ["onednn", "torch", "torch-compile", "jax"]
EXAMPLES = """Other options go to `dnnsweep run`, as --threads 1, --set rounds=5 or --resume.

examples:
  yardstick.py                                                    the yardstick preset
  yardstick.py real-world --backend onednn --backend torch        other cases and peers
  yardstick.py --backend torch --backend torch-module --within 5  against hand-written modules
  yardstick.py results/yardstick.csv                              prints the tables of a file"""


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [CONFIG | FILE.csv] [OPTION]...",
        description=__doc__,
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "--backend", action="append", metavar="NAME", help=f"may be repeated (default: {', '.join(BACKENDS)})"
    )
    add("-o", "--output", type=Path, metavar="FILE", help="the results (default: a new file in results/)")
    add("--median", action="store_true", help="compare median samples, and not the fastest")
    add(
        "--within", type=float, metavar="PERCENT", help="fail if a case takes that much longer than on a peer"
    )
    add("--in-turn", type=float, metavar="SECONDS", help="interleave torch-module's steps with torch's")
    add("--dnnsweep", metavar="PATH", help="the program (default: the one in build/bin, or else on PATH)")
    # Only the first word can be the config: a later one may be the value of an option of `dnnsweep run`.
    words = sys.argv[1:]
    config = words.pop(0) if words and not words[0].startswith("-") else "yardstick"
    return parser.parse_known_args(words, argparse.Namespace(config=config))


def find_program(names: list[str], folder: Path) -> Path:
    for name in names:
        if found := shutil.which(name, path=os.pathsep.join([str(folder), *os.get_exec_path()])):
            return Path(found).absolute()
    raise ValueError(f"there is no program {names[-1]} in {folder} or on PATH")


def worker_command(name: str, folder: Path) -> list[Path | str]:
    if name == "torch-module":
        return [*worker_command("torch", folder), "--python", HERE / "yardstick_module_worker.py"]
    return [find_program([name] if "/" in name else [f"dnnsweep-backend-{name}"], folder)]


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        table = csv.DictReader(file, restval="")
        if not {"case", "backend", "status", "step_ms_min"} <= set(table.fieldnames or []):
            raise ValueError(f"{path} is not a results file of dnnsweep")
        return list(table)


def add_peaks(path: Path, log: Path) -> None:
    if not (log.exists() and path.exists()):
        return
    rounds = read_log(log)
    rows = [dict.fromkeys(COLUMNS, "") | row | peaks_of(row, rounds) for row in read_rows(path)]
    if not rows:
        return
    temporary = path.resolve().with_name(f".{path.name}.{os.getpid()}")
    with temporary.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, sorted(rows[0], key=COLUMNS.__contains__))
        table.writeheader()
        table.writerows(rows)
    temporary.replace(path.resolve())


def measure(options: argparse.Namespace, output: Path, run_options: list[str]) -> int:
    """Runs one `dnnsweep run`, which interleaves the backends, and returns its exit status."""
    program = find_program([options.dnnsweep or "dnnsweep"], HERE.parents[1] / "build" / "bin").resolve()
    # torch.compile keeps its kernels on disk by itself, and JAX does when told where.
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(caches / "dnnsweep" / "jax"))
    if options.in_turn is not None:
        os.environ["YARDSTICK_IN_TURN"] = str(options.in_turn)
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "memory.jsonl")
        command = [str(program), "run", options.config, "-o", str(output), *run_options]
        for index, backend in enumerate(options.backend or BACKENDS):
            label, _, name = backend.partition("=")
            worker = worker_command(name or label, program.parent)
            proxy = [sys.executable, HERE / "yardstick_memory.py", log, label, *worker]
            wrapper = Path(scratch, str(index))
            wrapper.write_text(f"#!/bin/sh\nexec {shlex.join(map(str, proxy))}\n")
            wrapper.chmod(0o700)
            command += ["--backend", f"{label}={wrapper}"]
        try:
            return subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
        finally:
            add_peaks(output, log)


def main() -> int:
    options, run_options = parse_arguments()
    backends = [each.partition("=")[0] for each in options.backend or []]
    status = 0
    if options.config.endswith(".csv"):
        if run_options or options.output:
            raise ValueError(f"{options.config} is only printed, so {[*run_options, '-o'][0]} does not apply")
        results = Path(options.config)
    else:
        backends = backends or BACKENDS
        if len(backends) < 2:
            raise ValueError("name two backends or more")
        if options.in_turn is not None and "torch-module" not in backends:
            raise ValueError("--in-turn needs --backend torch-module")
        results = options.output or Path("results", time.strftime("yardstick-%Y%m%d-%H%M%S.csv"))
        if results == Path("-") or (results.exists() and not results.is_file()):
            raise ValueError("-o takes a regular file, as the table is made from it")
        results.parent.mkdir(parents=True, exist_ok=True)
        status = measure(options, results, run_options)
        if status not in (0, 1):
            return 2
    rows = read_rows(results)
    passed = print_tables(rows, backends, options.median, options.within)
    for row in rows:
        if row.get("message", "").startswith(("interleaved", "in turn")):  # release 1.0 wrote the second
            print(f"- {row['case']}: {row['message']}")
    return status if passed else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, csv.Error) as error:
        print(f"yardstick: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)

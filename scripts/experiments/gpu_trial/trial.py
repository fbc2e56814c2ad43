"""Runs the op tests, the golden cases and a short sweep beside eager PyTorch, and ends with one table."""

import argparse
import csv
import importlib.util
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from summary import PASSED, PRECISIONS, Checks, Row, summarise

TREE = Path(__file__).resolve().parent
DNNSWEEP = TREE / "bin" / "dnnsweep"
CHECKS_SHARE = 0.45  # of the time; the sweep has the rest, with the device to itself
FAMILIES = "fc,cnn,rnn,transformer"
REAL_MODELS = "resnet50,densenet121,squeezenet,mobilenet,retinanet,transformer_base"


def use_libraries_of_wheels() -> None:
    """Puts the CUDA libraries that came with PyTorch first. The rest of the path may hold the driver."""
    package = importlib.util.find_spec("nvidia")
    roots = package.submodule_search_locations if package else None
    folders = [str(folder) for root in roots or [] for folder in sorted(Path(root).glob("*/lib"))]
    os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, [*folders, os.environ.get("LD_LIBRARY_PATH")]))


def read_rows(path: Path) -> list[Row]:
    if not path.exists():
        return []
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class Trial:
    def __init__(self, backend: str, folder: Path, seconds: float) -> None:
        self.backend = backend
        self.folder = folder
        self.start = time.monotonic()
        self.seconds = seconds

    def run(self, *command: str | Path, share: float = 1) -> tuple[int | None, str]:
        """Returns the exit status and the output. The status is None once `share` of the time is over."""
        words = [str(word) for word in command]
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            try:
                left = self.start + share * self.seconds - time.monotonic()
                status = subprocess.run(words, stdout=output, stderr=output, timeout=left).returncode
            except subprocess.TimeoutExpired:
                status = None
            output.seek(0)
            text = output.read()
        ending = "timed out" if status is None else f"exit status {status}"
        with (self.folder / "log.txt").open("a", encoding="utf-8") as log:
            log.write(f"$ {shlex.join(words)}\n{text}[{ending} at {self.elapsed():.0f} s]\n\n")
        return status, text

    def elapsed(self) -> float:
        return time.monotonic() - self.start

    def describe(self, backend: str) -> tuple[bool, str]:
        status, text = self.run(DNNSWEEP, "info", "--backend", backend, share=CHECKS_SHARE)
        return status == 0, " ".join(text.split()) or f"{backend} did not answer"

    def test_ops(self, precision: str) -> str:
        with tempfile.NamedTemporaryFile("r") as report:
            options = f"--gtest_filter=*/{self.backend}_{precision}", f"--gtest_output=json:{report.name}"
            status, _ = self.run(TREE / "bin" / "ops_test", *options, share=CHECKS_SHARE)
            text = report.read()
        if not text:
            return "TIMED OUT" if status is None else "CRASHED"
        tests = [test for suite in json.loads(text)["testsuites"] for test in suite["testsuite"]]
        if status != 0:
            return f"{sum(len(test.get('failures', [])) for test in tests)} FAILED"
        return PASSED if tests and all(test["result"] == "COMPLETED" for test in tests) else "skipped"

    def check_golden(self, models: str, precision: str) -> str:
        options = "--backend", self.backend, "--model", models, "--precision", precision
        status, text = self.run(DNNSWEEP, "check", *options, share=CHECKS_SHARE)
        counts = re.search(r"^(\d+) passed, (\d+) failed, (\d+) skipped$", text, re.MULTILINE)
        if not counts:
            return "TIMED OUT" if status is None else "CRASHED" if status < 0 else "not run"
        passed, failed, skipped = map(int, counts.groups())
        if failed or skipped:
            return f"{failed} FAILED" if failed else f"{skipped} skipped"
        return f"{passed} {PASSED}"

    def check(self) -> Checks:
        """Each check has its own processes, as an illegal memory access corrupts a CUDA context."""
        groups: dict[str, Callable[[str], str]] = {
            "op tests": self.test_ops,
            "golden: families": lambda precision: self.check_golden(FAMILIES, precision),
            "golden: real models": lambda precision: self.check_golden(REAL_MODELS, precision),
        }
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            started = {name: pool.map(group, PRECISIONS) for name, group in groups.items()}
            return {name: list(verdicts) for name, verdicts in started.items()}

    def plan(self, config: Path) -> list[Row]:
        with tempfile.TemporaryDirectory() as folder:
            self.run(DNNSWEEP, "plan", config, "-o", Path(folder) / "plan.csv")
            return read_rows(Path(folder) / "plan.csv")

    def sweep(self, config: Path, backends: list[str]) -> list[Row]:
        results = self.folder / "sweep.csv"
        if self.backend in backends:
            self.run(DNNSWEEP, "run", config, "-o", results, *(f"--backend={each}" for each in backends))
        return read_rows(results)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run.sh", description=__doc__)
    add = parser.add_argument
    add("-o", "--output", type=Path, default="gpu-trial", metavar="FOLDER", help="default: %(default)s")
    add("--seconds", type=int, default=450, help="the limit for the whole trial (default: %(default)s)")
    add("--backend", choices=["cudnn", "onednn"], default="cudnn", help="onednn is a dry run with no GPU")
    add("--sweep", type=Path, default=TREE / "sweep.yaml", metavar="CONFIG", help="another sweep")
    arguments = parser.parse_args()
    if arguments.seconds <= 0:
        parser.error("--seconds must be above 0")
    if any((arguments.output / name).exists() for name in ("log.txt", "sweep.csv", "summary.txt")):
        parser.error(f"{arguments.output} holds an earlier trial; name another folder with -o")
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make {arguments.output}: {error.strerror}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    use_libraries_of_wheels()
    os.environ["DNNSWEEP_TEST_BIN"] = str(TREE / "bin")
    trial = Trial(arguments.backend, arguments.output, arguments.seconds)
    cases = trial.plan(arguments.sweep)
    if not cases:
        print(f"{arguments.sweep} cannot be planned; see {trial.folder / 'log.txt'}", file=sys.stderr)
        return 2
    platforms = {backend: trial.describe(backend) for backend in (trial.backend, "torch")}
    print("Op tests and golden cases ...", file=sys.stderr)
    checks = trial.check()
    print(f"The sweep, after {trial.elapsed():.0f} s ...", file=sys.stderr)
    rows = trial.sweep(arguments.sweep, [backend for backend, (runs, _) in platforms.items() if runs])

    table, good = summarise(trial.backend, checks, cases, rows)
    verdict = (
        f"{'PASSED' if good else 'NOT PASSED'} in {trial.elapsed():.0f} s. Details: {trial.folder}/log.txt"
    )
    text = "\n".join([*(description for _, description in platforms.values()), "", table, verdict])
    (trial.folder / "summary.txt").write_text(text + "\n", encoding="utf-8")
    print(text)
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())

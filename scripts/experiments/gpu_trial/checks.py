"""The op tests and the golden cases."""

import json
import re
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from commands import BIN, DNNSWEEP, Commands
from record import PASSED, UNFINISHED, Record

FLOAT_PRECISIONS = "fp32", "tf32", "bf16", "fp16"
PRECISIONS = *FLOAT_PRECISIONS, "int8", "fp8"
FAMILIES = "fc", "cnn", "rnn", "transformer", "llama"
REAL_MODELS = "resnet50", "densenet121", "squeezenet", "mobilenet", "retinanet", "transformer_base"

# The op tests compare with oneDNN, whose idle threads would otherwise spin on the other checks' cores.
_OP_TEST_VARIABLES = {"DNNSWEEP_TEST_BIN": str(BIN), "OMP_WAIT_POLICY": "passive"}


class Check(NamedTuple):
    group: str
    precision: str
    run: Callable[[], str]  # returns the verdict


def _no_result(status: int | None) -> str:
    return "TIMED OUT" if status is None else "CRASHED" if status < 0 else "not run"


def _run_op_test(commands: Commands, name: str) -> str:
    with tempfile.NamedTemporaryFile("r", errors="replace") as report:
        options = f"--gtest_filter={name}", f"--gtest_output=json:{report.name}"
        status, _ = commands.run(name, BIN / "ops_test", *options, variables=_OP_TEST_VARIABLES)
        text = report.read()
    if status not in (0, 1) or not text:
        return _no_result(status)
    tests = [test for suite in json.loads(text)["testsuites"] for test in suite["testsuite"]]
    if status != 0:
        return f"{sum(len(test.get('failures', [])) for test in tests)} FAILED"
    return PASSED if tests and all(test["result"] == "COMPLETED" for test in tests) else "skipped"


def op_tests(commands: Commands, backend: str) -> list[Check]:
    """Every test that the op test program has for the backend."""
    options = "--gtest_list_tests", f"--gtest_filter=*/{backend}_*"
    status, text = commands.run("op tests", BIN / "ops_test", *options)
    checks = []
    for suite, lines in re.findall(r"^(\S+\.)\n((?:  .*\n)+)", text, re.MULTILINE):
        for name in (suite + line.split()[0] for line in lines.splitlines()):
            precision = next((each for each in PRECISIONS if f"_{each}" in name), "other")
            group = name.replace(f"_{precision}", "")
            checks.append(Check(f"ops: {group}", precision, partial(_run_op_test, commands, name)))
    return checks or [Check("ops", "other", partial(_no_result, status))]


def check_golden(commands: Commands, label: str, *options: str) -> str:
    status, text = commands.run(label, DNNSWEEP, "check", *options, "--ranks", "1")
    counts = re.search(r"^(\d+) passed, (\d+) failed, (\d+) skipped$", text, re.MULTILINE)
    if not counts:
        return _no_result(status)
    passed, failed, skipped = map(int, counts.groups())
    if failed or skipped:
        return f"{failed} FAILED" if failed else f"{skipped} skipped"
    return f"{passed} {PASSED}"


def golden_cases(commands: Commands, backend: str) -> list[Check]:
    def check(model: str, precision: str) -> Check:
        options = "--backend", backend, "--model", model, "--precision", precision
        run = partial(check_golden, commands, f"golden {model} {precision}", *options)
        return Check(f"golden: {model}", precision, run)

    return [
        check(model, precision)
        for model in FAMILIES + REAL_MODELS
        for precision in (FLOAT_PRECISIONS if model == "rnn" else PRECISIONS)
    ]


def run_checks(checks: list[Check], record: Record, jobs: int) -> int:
    """Returns how many did not pass. Each has its own processes, as a bad access corrupts a CUDA context."""

    def passes(check: Check) -> bool:
        verdict = check.run()
        record.set_check(check.group, check.precision, verdict)
        return verdict.endswith(PASSED)

    for check in checks:
        record.set_check(check.group, check.precision, UNFINISHED)
    with ThreadPoolExecutor(jobs) as pool:
        return list(pool.map(passes, checks)).count(False)

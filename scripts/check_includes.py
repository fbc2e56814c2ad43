"""Checks that the given C++ files include only what their folder may depend on. scripts/lint.sh calls it.

The paths are relative to the root of the repository, which must be the working directory.
"""

import re
import sys
from pathlib import Path

BACKEND = {"models/graph", "backends/worker"}
SUITE = {"models", *BACKEND}
RESULTS = {*SUITE, "suite/io", "suite/results"}
MEASURE = {*RESULTS, "suite/sweep", "suite/workers"}

# The other folders that each folder may include.
ALLOWED: dict[str, set[str]] = {
    "models/graph": set(),
    "models": {"models/graph"},
    "backends/worker": BACKEND,
    "backends/lowering": BACKEND,
    "backends/mpi": BACKEND,
    "backends/bandwidth": set(),
    "backends/onednn": {*BACKEND, "backends/bandwidth", "backends/lowering"},
    "backends/cudnn": {*BACKEND, "backends/lowering"},
    "suite/io": SUITE,
    "suite/results": RESULTS,
    "suite/sweep": {*SUITE, "suite/io"},
    "suite/workers": MEASURE,
    "suite/rank": MEASURE,
    "suite/measure": MEASURE,
    "suite/verify": {*MEASURE, "suite/measure"},
    "suite/slurm": MEASURE,
    "suite/compare": RESULTS,
    "suite/report": {*RESULTS, "suite/compare"},
    "suite/cli": {
        *MEASURE,
        "suite/measure",
        "suite/verify",
        "suite/slurm",
        "suite/compare",
        "suite/report",
    },
}

# A vendor's headers count as part of its backend.
VENDOR_HEADERS = {
    "backends/mpi": r"mpi\.h",
    "backends/onednn": r"dnnl|oneapi/",
    "backends/cudnn": r"cuda|cudnn|cublas|nccl|nvml|nvrtc",
}


def folder_of(path: str) -> str | None:
    """Gives the folder of ALLOWED that a file or a header belongs to."""
    folders = [folder for folder in ALLOWED if path.startswith(f"{folder}/")]
    folders += [folder for folder, pattern in VENDOR_HEADERS.items() if re.match(pattern, path)]
    return max(folders, key=len, default=None)


def violations(path: str) -> list[str]:
    folder = folder_of(path)
    if folder is None:
        return [f"{path}: its folder is not listed in scripts/check_includes.py"]
    found = []
    for number, line in enumerate(Path(path).read_text(encoding="utf-8").splitlines(), start=1):
        if include := re.match(r'\s*#\s*include\s*["<]([^">]+)', line):
            header = include[1]
            if header.startswith("."):
                found.append(f"{path}:{number}: write {header} relative to the root of the repository")
            elif folder_of(header) not in {None, folder, *ALLOWED[folder]}:
                found.append(f"{path}:{number}: {folder} may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violation for path in sys.argv[1:] for violation in violations(path)) or 0)

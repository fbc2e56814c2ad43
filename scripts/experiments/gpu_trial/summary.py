"""The table that a trial ends with, and its verdict. A target that was not measured is not met."""

from dataclasses import dataclass

Row = dict[str, str]  # of a results file
Checks = dict[str, list[str]]  # for each group of checks, a verdict in each precision

PRECISIONS = "fp32", "tf32", "bf16", "fp16"
PASSED = "passed"
MIN_UTILISATION = 0.75


@dataclass
class Result:
    """A case on our backend and on PyTorch."""

    case: Row
    ours: Row
    peer: Row

    def speedup(self) -> float | None:
        both_ran = self.ours.get("status") == self.peer.get("status") == "ok"
        if not both_ran or self.ours["device"] != self.peer["device"]:
            return None
        return float(self.peer["step_ms"]) / float(self.ours["step_ms"])

    def utilisation(self) -> float | None:
        return float(self.ours["utilisation"]) if self.ours.get("utilisation") else None

    def losses_differ(self) -> bool:
        if not (self.ours.get("loss") and self.peer.get("loss")):
            return False
        ours, peer = float(self.ours["loss"]), float(self.peer["loss"])
        return not abs(ours - peer) <= (1e-4 if self.case["precision"] == "fp32" else 5e-2) * abs(peer)

    def cells(self) -> list[str]:
        speedup, utilisation = self.speedup(), self.utilisation()
        other_device = self.ours and self.peer and self.ours["device"] != self.peer["device"]
        notes = [
            "LOSSES DIFFER" if self.losses_differ() else "",
            "PyTorch ran on another device" if other_device else "",
            self.ours.get("message", ""),
        ]
        return [
            "{model} {mode} {precision}, batch {batch}".format_map(self.case),
            *(_step_time(row) for row in (self.ours, self.peer)),
            "" if speedup is None else f"{speedup:.2f}",
            "" if utilisation is None else f"{utilisation:.1%}",
            "; ".join(filter(None, notes))[:32],
        ]


def _step_time(row: Row) -> str:
    return f"{float(row['step_ms']):.3f}" if row.get("status") == "ok" else row.get("status", "not run")


def _table(rows: list[list[str]], left: set[int]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = (
        (cell.ljust(widths[i]) if i in left else cell.rjust(widths[i]) for i, cell in enumerate(row))
        for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in aligned)


def _utilisation_target(results: list[Result]) -> list[str]:
    dense = [each for each in results if (each.case["model"], each.case["precision"]) == ("fc", "bf16")]
    largest = max(dense, key=lambda each: int(each.case["step_flops"]), default=None)
    reached = largest.utilisation() if largest else None
    target = f"large bf16 fc at {MIN_UTILISATION:.0%} of peak FLOP/s"
    if reached is None:
        return [target, "not measured", ""]
    return [target, "met" if reached >= MIN_UTILISATION else "MISSED", f"{reached:.1%}"]


def _pytorch_target(results: list[Result]) -> list[str]:
    speedups = [speedup for each in results if (speedup := each.speedup()) is not None]
    slower = sum(speedup < 1 for speedup in speedups)
    verdict = "MISSED" if slower else "met" if len(speedups) == len(results) else "not measured"
    detail = f"{slower} slower; {len(speedups)} of {len(results)} compared"
    return ["no case slower than eager PyTorch", verdict, detail]


def summarise(backend: str, checks: Checks, cases: list[Row], rows: list[Row]) -> tuple[str, bool]:
    """Returns the table, and whether every check passed and every target was met."""
    measured = {(row["case"], row["backend"]): row for row in rows}
    results = [
        Result(case, *(measured.get((case["case"], each), {}) for each in (backend, "torch")))
        for case in cases
    ]
    targets = [_utilisation_target(results), _pytorch_target(results)]
    headings = ["sweep", f"{backend} ms", "torch ms", "speedup", "of peak FLOP/s", ""]
    tables = [
        _table([["checks", *PRECISIONS], *([name, *verdicts] for name, verdicts in checks.items())], {0}),
        _table([headings, *(each.cells() for each in results)], {0, 5}),
        _table([["targets on an H100", "", ""], *targets], {0, 1, 2}),
    ]
    good = (
        all(verdict.endswith(PASSED) for verdicts in checks.values() for verdict in verdicts)
        and not any(each.losses_differ() for each in results)
        and all(verdict == "met" for _, verdict, _ in targets)
    )
    return "\n\n".join(tables) + "\n", good

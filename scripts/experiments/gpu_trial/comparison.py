"""A case on our backend and on PyTorch, and the targets that the comparisons are judged by."""

import math
from dataclasses import dataclass
from statistics import geometric_mean
from typing import NamedTuple

from record import Row

PEERS = "torch-compile", "torch"
MIN_MEAN_SPEEDUP = 1.3
MIN_UTILISATION = 0.85
MET, MISSED, NOT_MEASURED = "met", "MISSED", "not measured"


def _results_differ(ours: Row, peer: Row, precision: str) -> bool:
    """By the loss and the checksum, with the limits of a `mismatch` in docs/method.md."""
    loss_limit, checksum_limit = (1e-4, 1e-3) if precision == "fp32" else (5e-2, 0.3)
    if not math.isclose(float(ours["loss"]), float(peer["loss"]), rel_tol=loss_limit):
        return True
    a, b = ([float(number) for number in row["checksum"].split()] for row in (ours, peer))
    return bool(a and b) and math.dist(a, b) > checksum_limit * max(math.hypot(*a), math.hypot(*b))


@dataclass
class Comparison:
    case: Row
    ours: Row  # empty if it was not run
    peers: dict[str, Row]

    def _timed_peers(self) -> list[Row]:
        return [row for row in self.peers.values() if row.get("status") == self.ours.get("status") == "ok"]

    def _on_our_device(self, peer: Row) -> bool:
        return all(peer[column] == self.ours[column] for column in ("device", "threads"))

    def _comparable_peers(self) -> list[Row]:
        return [] if self.results_differ() else list(filter(self._on_our_device, self._timed_peers()))

    def _lacks_cuda_graph(self) -> bool:
        return "no CUDA graph" in self.peers["torch-compile"].get("message", "")

    def results_differ(self) -> bool:
        return any(_results_differ(self.ours, peer, self.case["precision"]) for peer in self._timed_peers())

    def is_complete(self) -> bool:
        """Whether PyTorch's best is known. If not, the speedup is an upper bound."""
        return len(self._comparable_peers()) == len(PEERS) and not self._lacks_cuda_graph()

    def speedup(self) -> float | None:
        times = [float(peer["step_ms"]) for peer in self._comparable_peers()]
        return min(times) / float(self.ours["step_ms"]) if times else None

    def utilisation(self) -> float | None:
        """Of the highest peak FLOP/s that any of the backends measured."""
        if not self.ours.get("peak_gflops_per_s"):
            return None
        peaks = (float(row["peak_gflops_per_s"] or 0) for row in (self.ours, *self._comparable_peers()))
        return float(self.ours["gflops_per_s"]) / max(peaks)

    def notes(self) -> list[str]:
        notes = [
            "RESULTS DIFFER" if self.results_differ() else "",
            "" if all(map(self._on_our_device, self._timed_peers())) else "PyTorch ran on another device",
            "PyTorch has no CUDA graph" if self._lacks_cuda_graph() else "",
            self.ours.get("message", ""),
        ]
        return list(filter(None, notes))


class Target(NamedTuple):
    name: str
    verdict: str
    detail: str
    stages: tuple[str, ...]  # those that measure it


def mean_speedup(comparisons: list[Comparison]) -> tuple[float | None, str]:
    """The geometric mean over the complete comparisons, as a number and in words."""
    speedups = [speedup for each in comparisons if each.is_complete() and (speedup := each.speedup())]
    if not speedups:
        return None, "no case has all three times"
    mean = geometric_mean(speedups)
    return mean, f"{mean:.2f} over {len(speedups)} of {len(comparisons)} cases"


def _speedup_targets(comparisons: list[Comparison]) -> list[Target]:
    stages = "yardstick", *PEERS
    complete = sum(each.is_complete() for each in comparisons)
    all_complete = 0 < complete == len(comparisons)
    slower = sum(speedup < 1 for each in comparisons if (speedup := each.speedup()))
    mean, detail = mean_speedup(comparisons)
    return [
        Target(
            "no case slower than PyTorch's best",
            MISSED if slower else MET if all_complete else NOT_MEASURED,
            f"{slower} slower; {complete} of {len(comparisons)} compared",
            stages,
        ),
        Target(
            f"a speedup of {MIN_MEAN_SPEEDUP} as a geometric mean",
            (MET if mean >= MIN_MEAN_SPEEDUP else MISSED) if mean and all_complete else NOT_MEASURED,
            detail,
            stages,
        ),
    ]


def _utilisation_target(comparisons: list[Comparison]) -> Target:
    dense = [each for each in comparisons if each.case["model"] == "fc"]
    largest = max(dense, key=lambda each: int(each.case["step_flops"]), default=None)
    reached = largest.utilisation() if largest else None
    name = f"the largest fc case at {MIN_UTILISATION:.0%} of peak FLOP/s"
    if reached is None:
        return Target(name, NOT_MEASURED, "", ("yardstick",))
    return Target(name, MET if reached >= MIN_UTILISATION else MISSED, f"{reached:.1%}", ("yardstick",))


def judge(comparisons: list[Comparison]) -> list[Target]:
    return [*_speedup_targets(comparisons), _utilisation_target(comparisons)]

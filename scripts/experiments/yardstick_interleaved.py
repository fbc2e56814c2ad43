"""yardstick.py's --in-turn: interleaves the `torch` worker's model and the module in one process.

Their steps are then milliseconds apart and see the same noise, unlike rounds in two processes.
"""

import statistics
import time

from dnnsweep_workers.graph import Graph
from dnnsweep_workers.placement import Placement
from dnnsweep_workers.protocol import Model
from dnnsweep_workers.torch_backend.model import TorchModel
from yardstick_modules import ModuleBackend, ModuleModel

MIN_PAIRS = 12


def step_seconds(model: Model) -> float:
    start = time.perf_counter()
    model.run(1)
    return time.perf_counter() - start


def paired_ratios(first: Model, second: Model, seconds: float) -> list[float]:
    """The first's time over the second's, for each group of four steps in ABBA order."""
    first.run(2)
    second.run(2)
    ratios: list[float] = []
    end = time.perf_counter() + seconds
    while len(ratios) < MIN_PAIRS or time.perf_counter() < end:
        a, b, b_again, a_again = map(step_seconds, (first, second, second, first))
        ratios.append((a + a_again) / (b + b_again))
    return ratios


class InterleavedBackend(ModuleBackend):
    def __init__(self, placement: Placement, seconds: float) -> None:
        super().__init__(placement, compiled=False)
        self._seconds = seconds

    def load(self, graph: Graph, inspect: bool, host_memory_bytes: int | None) -> Model:
        module = super().load(graph, inspect, host_memory_bytes)
        ratios = paired_ratios(TorchModel(graph, self.device, False, False), module, self._seconds)
        ratio = statistics.median(ratios)
        untrained = ModuleModel(graph, self.device)
        untrained.notes.append(f"interleaved, torch takes {ratio:.3f} times as long ({len(ratios)} pairs)")
        return untrained

"""Times the worker's step of a `module` against a plain loop around the same module, in interleaved pairs.

Usage: dnnsweep-backend-torch --python scripts/experiments/own_loop.py docs/examples/vit.py:make --batch 8
"""

import argparse
import runpy
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F

from dnnsweep_workers.graph import Graph
from dnnsweep_workers.source import Source
from dnnsweep_workers.torch_backend.sources import loading

Run = Callable[[int], None]


def own_loop(options: argparse.Namespace, path: str, function: str, training: bool) -> Run:
    """For a module with one output. It shares no code with the worker."""
    device, narrow = options.device, options.precision == "bf16"
    dtype = torch.bfloat16 if narrow and not training else torch.float32
    module, inputs = runpy.run_path(path)[function](batch=options.batch)
    module.to(device, dtype).train(training)
    inputs = [each.to(device, dtype if each.is_floating_point() else None) for each in inputs]
    with torch.no_grad():
        output = module(*inputs)
    has_logits = output.dim() < 4
    labels = torch.randint(output.shape[-1], output.shape[:-1], device=device).flatten()
    target = torch.rand_like(output) - 0.5
    optimizer = torch.optim.Adam(module.parameters(), 0.001, fused=True)
    model = torch.compile(module) if options.compile else module

    def train(steps: int) -> None:
        for _ in range(steps):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=narrow):
                y = model(*inputs)
                loss = F.cross_entropy(y.flatten(0, -2), labels) if has_logits else F.mse_loss(y, target)
            loss.backward()
            optimizer.step()

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def infer(steps: int) -> None:
        for _ in range(steps):
            model(*inputs)

    return train if training else infer


def seconds(run: Run, steps: int, device: str) -> float:
    start = time.perf_counter()
    run(steps)
    torch.get_device_module(device).synchronize()
    return (time.perf_counter() - start) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", help="FILE.py:FUNCTION")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--pairs", type=int, default=30)
    options = parser.parse_args()
    path, _, function = options.module.rpartition(":")
    file = Path(path).resolve()
    source = Source("module", str(file), file.read_text(), function, batch=options.batch)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    for graph in (Graph([], [], mode, options.precision, optimizer="adam") for mode in ("train", "infer")):
        worker = loading.load(source, graph, torch.device(options.device), options.compile, None)
        sides: list[Run] = [worker.run, own_loop(options, path, function, graph.training)]
        for side in sides:
            seconds(side, 4, options.device)
        steps = max(1, round(0.1 / seconds(worker.run, 2, options.device)))
        times: list[list[float]] = [[], []]
        for pair in range(options.pairs):
            for place in (pair % 2, 1 - pair % 2):
                times[place].append(seconds(sides[place], steps, options.device))
        ratio = statistics.median(ours / own for ours, own in zip(*times, strict=True))
        ours, own = (1000 * min(each) for each in times)
        print(
            f"{graph.mode}: fastest {ours:.3f} ms, own loop {own:.3f} ms; median ratio of pairs {ratio:.3f}"
        )


if __name__ == "__main__":
    main()

"""PyTorch on one of its devices."""

import sys
from collections.abc import Callable

import torch

from .. import host
from ..batch import rank_share
from ..ceilings import Probe, measure_ceilings
from ..errors import UnavailableError
from ..graph import Graph, Precision, Quantised
from ..library import describe_library, release
from ..placement import Placement, unpin, unpinned
from ..protocol import Json, Model, Support, cpu_support
from ..quantise import prepared
from ..source import Source
from .kernels import DTYPES
from .model import TorchModel
from .quantised import eight_bit_matmul

_THREAD_GRAIN = 1 << 16  # elements of a tensor that are surely worth a thread to PyTorch
_OTHER_LIBRARIES = (
    r"libtorch\w*|libc10\w*|libdnnl|libmkl_(core|\w+_thread)|libopenblas.*|libcudnn|libcublas\w*"
)


def _find_device(name: str) -> torch.device:
    if torch.__version__ < "2.6":
        raise UnavailableError(f"PyTorch {torch.__version__} is older than 2.6")
    accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    counts = {"cpu": 1} | ({accelerator.type: torch.accelerator.device_count()} if accelerator else {})
    kind, _, index = (f":{name}" if name.isdecimal() else name).partition(":")
    kind = kind or (accelerator.type if accelerator else "cpu")
    if (index or "0") not in map(str, range(counts.get(kind, 0))):
        known = ", ".join(f"{each}:{place}" for each, count in counts.items() for place in range(count))
        raise UnavailableError(f"PyTorch has no device '{name}'; it has {known}")
    return torch.device("cpu") if kind == "cpu" else torch.device(kind, int(index or 0))


class TorchBackend:
    def __init__(self, placement: Placement, compiled: bool) -> None:
        torch.set_flush_denormal(True)  # for this thread; the pool's threads inherit it as they start
        torch.set_num_threads(placement.threads)
        torch.ones(placement.threads * _THREAD_GRAIN)  # starts and pins them
        self._placement = placement
        self.device = _find_device(placement.device)
        self._cpu = self.device.type == "cpu"
        self._runtime = torch.get_device_module(self.device)
        self._compiled = compiled
        if self._cpu:
            placement.verify_bound()
        else:
            unpin()  # or autograd's thread would share this one's core
            torch.backends.cudnn.benchmark = True
            if self.device.index:
                torch.accelerator.set_device_index(self.device.index)

    def describe(self) -> Json:
        releases = release("PyTorch", torch.__version__, torch.version.git_version)
        description: Json = {"cpu": self._cpu, "device": str(self.device)}
        if self._cpu:
            description |= {"device": host.processor_name(), "isa": torch.backends.cpu.get_cpu_capability()}
        else:
            card = self._runtime.get_device_properties(self.device)
            uuid = str(getattr(card, "uuid", ""))
            description |= {"device": card.name, "memory_bytes": card.total_memory, "device_id": uuid}
            description["device_count"] = torch.accelerator.device_count()
        if not torch.distributed.is_available():
            description["ranks_unavailable"] = (
                "this PyTorch was built without torch.distributed; install another"
            )
        if self.device.type == "cuda" and torch.version.cuda:
            description["isa"] = "sm_{}{}".format(*torch.cuda.get_device_capability())
            description["device_id"] = f"GPU-{description['device_id']}"  # as nvidia-smi prints it
            releases += f", CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
        return description | describe_library(releases, "libtorch_cpu", _OTHER_LIBRARIES)

    def support(self, precision: Precision | Quantised) -> Support:
        cuda = self.device.type == "cuda"
        capability = torch.cuda.get_device_capability() if cuda and torch.version.cuda else None
        before_ampere = capability is not None and capability < (8, 0)
        ampere = capability is not None and not before_ampere
        x86 = self._cpu and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
        has = {
            "fp32": True,
            "tf32": cuda and not before_ampere,
            "bf16": not before_ampere,
            "fp16": True,
            "int8": ampere or (x86 and torch.backends.mkldnn.is_available()),
            "fp8": capability is not None and capability >= (8, 9),
            "w8a16": self._cpu or (ampere and torch.__version__ >= "2.9"),
            "w4a16": self._cpu or ampere,
        }
        if not has[precision]:
            return Support("unsupported", f"PyTorch has no {precision} on this device")
        if precision in ("int8", "fp8") and cuda:
            return Support("native", f"PyTorch has no {precision} convolution on this device")
        return cpu_support(precision) if self._cpu else Support()

    def use_precision(self, precision: Precision | Quantised) -> None:
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"

    def load(self, graph: Graph, inspect: bool, host_memory_bytes: int | None) -> Model:
        graph = prepared(rank_share(graph, graph.rank), self._cpu)
        self.use_precision(graph.precision)
        if self._compiled:
            from torch._inductor import config

            config.freezing = not graph.training  # folds batch norm and prepacks the weights
        if self._cpu:
            host.require_memory(graph.least_bytes, host_memory_bytes)
            host.limit_memory(host_memory_bytes)
        with unpinned():  # compilers inherit this thread's cores
            return TorchModel(graph, self.device, self._compiled, inspect)

    def count_source(self, source: Source, graph: Graph, host_memory_bytes: int | None) -> Json:
        from .sources import loading

        return loading.count(source, graph, host_memory_bytes)

    def load_source(self, source: Source, graph: Graph, host_memory_bytes: int | None) -> Model:
        from .sources import loading

        self.use_precision(graph.precision)
        return loading.load(source, graph, self.device, self._compiled, host_memory_bytes)

    def reset(self) -> None:
        if "torch._dynamo" in sys.modules and self._compiled:
            torch.compiler.reset()  # Inductor's cache on disk stays
        if self.device.type == "cuda":
            torch._C._cuda_clearCublasWorkspaces()  # or they would count in the next model's memory
        if not self._cpu:
            self._runtime.empty_cache()

    def _probe(self, work: int, call: Callable[[], object]) -> Probe:
        def repeat(calls: int) -> None:
            for _ in range(calls):
                call()
            self._runtime.synchronize()

        return work, repeat

    def ceilings(self, precision: Precision | Quantised) -> Json:
        if precision in ("w8a16", "w4a16"):
            precision = host.unquantised_precision() if self._cpu else "bf16"
        self.use_precision(precision)

        def matmul(side: int) -> Probe:
            if precision in ("int8", "fp8"):
                return self._probe(2 * side**3, eight_bit_matmul(precision, side, self.device))
            a, b, c = (torch.rand(3, side, side, device=self.device) - 0.5).to(DTYPES[precision])
            return self._probe(2 * side**3, lambda: torch.mm(a, b, out=c))

        def read(count: int) -> Probe:
            values = torch.ones(count, device=self.device)
            return self._probe(values.nbytes, values.sum)

        def convolution() -> Probe:
            x, weight = (
                (torch.rand(shape) - 0.5).contiguous(memory_format=torch.channels_last)
                for shape in ((2 * torch.get_num_threads(), 128, 30, 30), (128, 128, 3, 3))
            )
            return self._probe(2 * len(x) * 28 * 28 * weight.numel(), lambda: torch.conv2d(x, weight))

        # On a CPU, fp32 convolutions go to oneDNN and matmuls to a BLAS, which may be far slower.
        others = [convolution()] if self._cpu and precision == "fp32" else []
        return measure_ceilings(self._placement if self._cpu else None, matmul, read, others)

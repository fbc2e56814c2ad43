"""JAX on one of its devices."""

import os
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import jaxlib.version
import numpy as np
from jax import Array

from .. import host
from ..ceilings import Probe, measure_ceilings
from ..errors import UnavailableError, UnsupportedError
from ..graph import Graph, Precision, Quantised
from ..library import describe_library, release
from ..ops import Conv
from ..placement import Placement
from ..protocol import Json, Model, Support, cpu_support
from ..quantise import prepared
from .eight_bit import eight_bit_matmul
from .layout import DTYPES, EIGHT_BIT_DTYPES
from .model import JaxModel
from .trace import MATMUL_PRECISIONS

_MAIN_LIBRARY = "libjax_common|xla_extension"  # the second in older releases
_PLUGINS = r"xla_\w+_plugin|libtpu"


def _find_device(name: str) -> jax.Device:
    platform, _, index = (f":{name}" if name.isdecimal() else name).partition(":")
    try:
        devices = jax.local_devices(backend=platform or None)
    except RuntimeError as error:
        raise UnavailableError(f"JAX has no device '{name}': {error}") from error
    if (index or "0") not in map(str, range(len(devices))):
        raise UnavailableError(f"JAX has no device '{name}'; it has {', '.join(map(str, devices))}")
    return devices[int(index or 0)]


def _find_devices(names: str, ranks: int) -> list[jax.Device]:
    """Those that are listed, or else the one that is named and those after it."""
    devices = [_find_device(name) for name in names.split(",")]
    if len(devices) == 1 and ranks > 1:
        local = jax.local_devices(backend=devices[0].platform)
        devices = local[local.index(devices[0]) :]
    if len(devices) < ranks:
        raise UnavailableError(f"{ranks} ranks need a device each, and JAX has {len(devices)}")
    return devices[:ranks]


def _chain(work: int, function: Callable[..., Array], first: Array, *rest: Array) -> Probe:
    """Each call takes the result of the last, so that no two overlap."""
    call = jax.jit(function, donate_argnums=0)

    def repeat(calls: int) -> None:
        nonlocal first
        for _ in range(calls):
            first = call(first, *rest)
        first.block_until_ready()

    return work, repeat


class JaxBackend:
    """XLA itself flushes denormals on every thread that computes."""

    def __init__(self, placement: Placement) -> None:
        # Preallocating would take most of the card from other programs, whatever the case needs.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        if placement.ranks > 1:
            jax.config.update("jax_num_cpu_devices", placement.ranks)
        self._placement = placement
        self._device, *self._others = _find_devices(placement.device, placement.ranks)
        self._cpu = self._device.platform == "cpu"
        parts = str(getattr(self._device, "compute_capability", "")).split(".")
        self._nvidia = parts[0].isdecimal()
        self._capability = tuple(map(int, parts)) if self._nvidia else ()
        self._ampere = self._capability >= (8,)  # or later
        jax.config.update("jax_default_device", self._device)
        if self._cpu:
            placement.verify_confined()

    def describe(self) -> Json:
        jaxlib_release = release("jaxlib", jaxlib.__version__, getattr(jaxlib.version, "_git_hash", None))
        library = describe_library(f"JAX {jax.__version__}, {jaxlib_release}", _MAIN_LIBRARY, _PLUGINS)
        library["shards"] = True
        if jax.__version_info__ < (0, 6, 1):  # the first with jax.shard_map
            library["ranks_unavailable"] = (
                f"several ranks need JAX 0.6.1 or later, and this is {jax.__version__}; upgrade it"
            )
        if self._cpu:
            return {"device": host.processor_name(), **library}
        return {
            "cpu": False,
            "device": self._device.device_kind,
            "device_id": " ".join(f"{each.platform}:{each.id}" for each in (self._device, *self._others)),
            "device_count": len(jax.local_devices(backend=self._device.platform)),
            "isa": str(getattr(self._device, "compute_capability", "")),
            **library,
            "driver": " ".join(self._device.client.platform_version.split()),
            "memory_bytes": (self._device.memory_stats() or {}).get("bytes_limit"),
        }

    def support(self, precision: Precision | Quantised) -> Support:
        """XLA would compute an unsupported precision in another one, without a warning."""
        has = {
            "fp32": True,
            "tf32": self._ampere,
            "bf16": self._ampere or not self._nvidia,
            "fp16": self._device.platform != "tpu",
            "int8": self._ampere or not self._nvidia,
            "fp8": self._capability >= (8, 9),
            "w8a16": False,
            "w4a16": False,
        }
        if not has[precision]:
            return Support("unsupported", f"JAX has no {precision} on this device")
        if precision == "fp8" or (precision == "int8" and self._cpu):
            return Support("native", f"JAX has no {precision} convolution on this device")
        return cpu_support(precision) if self._cpu else Support()

    def load(self, graph: Graph, inspect: bool, host_memory_bytes: int | None) -> Model:
        graph = prepared(graph, self._cpu)
        if graph.quantised:
            limit = self.support(graph.quantised).note
            if limit and any(isinstance(op, Conv) for op in graph.quantised_ops):
                raise UnsupportedError(limit)
        return JaxModel(
            graph, self._device, inspect, host_memory_bytes if self._cpu else None, self._ampere, self._others
        )

    def reset(self) -> None:
        jax.clear_caches()

    def ceilings(self, precision: Precision | Quantised) -> Json:
        def matmul(side: int) -> Probe:
            if precision in EIGHT_BIT_DTYPES:
                integers = np.random.default_rng(0).integers(-63, 64, (2, side, side), np.int8)
                a, b = (jnp.array(each, EIGHT_BIT_DTYPES[precision]) for each in integers)
                call = jax.jit(eight_bit_matmul)
                return 2 * side**3, lambda calls: [call(a, b).block_until_ready().size for _ in range(calls)]
            # A Householder reflection: repeated matmuls with it neither overflow nor underflow.
            normal = np.random.default_rng(0).normal(size=(side, 1)).astype(np.float32)
            mirror = np.eye(side, dtype=np.float32) - 2 * normal * normal.T / np.square(normal).sum()
            first, second = (jnp.array(mirror, DTYPES[precision]) for _ in range(2))
            return _chain(
                2 * side**3, partial(jnp.matmul, precision=MATMUL_PRECISIONS[precision]), first, second
            )

        def read(count: int) -> Probe:
            return _chain(
                4 * count, lambda total, values: total + values.sum(), jnp.zeros(()), jnp.ones(count)
            )

        # A CPU's devices share one pool of threads, all of which the first one uses.
        devices = 1 if self._cpu else 1 + len(self._others)
        rates = measure_ceilings(self._placement if self._cpu else None, matmul, read)
        return {name: devices * rate for name, rate in rates.items()}

"""The worker's side of the protocol, and what a backend implements for it."""

from __future__ import annotations

import gc
import json
import math
import os
import socket
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Protocol

from . import host
from .errors import UnsupportedError, message_of, status_of
from .graph import FEATURES, PRECISIONS, Graph, Precision, Quantised, parse_graph, require_known
from .ops import OPS, TensorId
from .placement import Placement
from .source import SOURCE_FEATURES, BuildsSources, parse_source

VERSION = 1
DESCRIPTOR = 3

Json = dict[str, Any]
Portion = Literal["step", "without_feed", "feed", "without_reductions", "reductions"]


class Reading(NamedTuple):
    """The checksum comes with the gradient norm in training, and with the loss in the other modes."""

    value: float
    checksum: list[float] | None = None


class Support(NamedTuple):
    """Whether a backend runs a precision on its device. The note says why not, or gives its limits."""

    support: Literal["native", "emulated", "unsupported"] = "native"
    note: str = ""


def cpu_support(precision: Precision | Quantised) -> Support:
    """Of a precision that the framework runs on this processor."""
    notes = host.emulation_notes(precision)
    return Support("emulated", notes[0]) if notes else Support()


class Model(Protocol):
    """A loaded graph. Every call returns with the device idle."""

    def summary(self) -> Json: ...
    def join(self) -> str: ...
    def run(self, steps: int, portion: Portion = "step") -> None: ...
    def weights_digests(self) -> list[str]: ...
    def loss(self) -> Reading: ...
    def gradient_norm(self) -> Reading: ...
    def read(self, tensor: TensorId, gradient: bool) -> list[float]: ...
    def profile(self, steps: int) -> list[Json]: ...


class Backend(Protocol):
    def describe(self) -> Json: ...
    def load(self, graph: Graph, inspect: bool, host_memory_bytes: int | None) -> Model: ...
    def ceilings(self, precision: Precision | Quantised) -> Json: ...
    def support(self, precision: Precision | Quantised) -> Support: ...

    def reset(self) -> None:
        """Forgets whatever the last model left in the framework."""


def _number(value: float) -> float | None:
    """JSON has no infinity and no NaN."""
    return value if math.isfinite(value) else None


def _reading(name: str, reading: Reading) -> Json:
    checksum = {"checksum": [_number(each) for each in reading.checksum]} if reading.checksum else {}
    return {name: _number(reading.value), **checksum}


class Server:
    def __init__(
        self,
        start: Callable[[Placement], Backend],
        rank: int = 0,
        barrier: Callable[[], object] = lambda: None,
    ) -> None:
        self._start = start
        self._rank = rank
        self._barrier = barrier
        self._backend: Backend | None = None
        self._model: Model | None = None

    def reply(self, line: bytes) -> Json:
        try:
            return {**self._answer(json.loads(line)), "status": "ok"}
        except Exception as error:
            status = status_of(error)
            if status == "failed":
                traceback.print_exc()
            return {"status": status, "message": message_of(error)}

    def _answer(self, request: Json) -> Json:
        match request["request"]:
            case "describe":
                return {**self._describe(request), "protocol": VERSION}
            case "load":
                return self._load(request)
            case "count":
                self._unload()
                return self._source_builder().count_source(
                    parse_source(request["source"]),
                    parse_graph(request["graph"]),
                    request.get("host_memory_bytes"),
                )
            case "unload":
                self._unload()
                host.wait_until_quiet()
                return {}
            case "join":
                return {"collectives": self.model.join(), "notes": self.model.summary()["notes"]}
            case "run":
                return self._run(request["steps"], request.get("portion") or "step")
            case "weights":
                return {"digests": self.model.weights_digests()}
            case "loss":
                return _reading("loss", self.model.loss())
            case "gradient_norm":
                return _reading("gradient_norm", self.model.gradient_norm())
            case "read":
                values = self.model.read(request["tensor"], gradient=request["part"] == "gradient")
                return {"values": [_number(value) for value in values]}
            case "profile":
                return {"kernels": self.model.profile(request["steps"])}
            case "ceilings":
                require_known("precision", request["precision"], PRECISIONS)
                self._require(request["precision"])
                return self.backend.ceilings(request["precision"])
            case name:
                raise UnsupportedError(f"unknown request '{name}'")

    @property
    def backend(self) -> Backend:
        if self._backend is None:
            raise RuntimeError("no device has been described")
        return self._backend

    @property
    def model(self) -> Model:
        if self._model is None:
            raise RuntimeError("no model is loaded")
        return self._model

    def _describe(self, request: Json) -> Json:
        environment = host.clean_environment()
        placement = Placement(
            request.get("threads") or 1,
            request.get("cores") or [],
            request.get("device") or "",
            request.get("ranks") or 1,
        )
        try:
            placement.confine()
            self._backend = self._start(placement)
        except Exception as error:  # a broken installation can raise anything as it is imported
            return {"unavailable": message_of(error)}
        gc.freeze()  # a framework's imports leave a million objects, which no collection need walk
        description = self._backend.describe()
        return {
            **description,
            "unquantised": host.unquantised_precision() if description.get("cpu", True) else "bf16",
            "environment": environment,
            "reusable": True,
            "features": [
                *FEATURES,
                *OPS,
                *(SOURCE_FEATURES if isinstance(self._backend, BuildsSources) else []),
            ],
            "precisions": {each: self._backend.support(each)._asdict() for each in PRECISIONS},
        }

    def _source_builder(self) -> BuildsSources:
        if not isinstance(self.backend, BuildsSources):
            raise UnsupportedError("this backend runs only graphs")
        return self.backend

    def _require(self, precision: Precision | Quantised) -> None:
        support, note = self.backend.support(precision)
        if support == "unsupported":
            raise UnsupportedError(note)

    def _load(self, request: Json) -> Json:
        self._unload()
        graph = parse_graph(request["graph"])
        self._require(graph.quantised or graph.precision)
        graph = replace(graph, rank=self._rank)
        allowed_bytes = request.get("host_memory_bytes")
        if source := request.get("source"):
            self._model = self._source_builder().load_source(parse_source(source), graph, allowed_bytes)
        else:
            self._model = self.backend.load(graph, bool(request.get("inspect")), allowed_bytes)
        gc.collect()  # now, and not in a timed step
        return self.model.summary()

    def _unload(self) -> None:
        self._model = None
        host.limit_memory(None)
        gc.collect()
        self.backend.reset()
        gc.collect()
        gc.freeze()  # objects that outlive a model come from further imports
        host.return_free_memory()

    def _run(self, steps: int, portion: Portion) -> Json:
        model = self.model
        self._barrier()
        start = time.perf_counter()
        model.run(steps, portion)
        return {"seconds": time.perf_counter() - start}


def serve(start: Callable[[Placement], Backend]) -> int:
    """Answers requests until the suite disconnects. `start` imports the framework and makes the backend."""
    try:
        connection = socket.socket(fileno=DESCRIPTOR)
    except OSError:
        print("This program is a worker that dnnsweep starts. Try: dnnsweep info", file=sys.stderr)
        return 2
    connection.setblocking(True)
    os.set_inheritable(DESCRIPTOR, False)  # a compiler that outlives the worker must not keep it open
    server = Server(start)
    try:
        for line in connection.makefile("rb"):
            connection.sendall(json.dumps(server.reply(line)).encode() + b"\n")
    except ConnectionError:
        pass  # the suite has disconnected
    return 0

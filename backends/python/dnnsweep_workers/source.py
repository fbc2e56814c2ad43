"""A model that a framework builds from a user's file. As models/graph/source.hpp."""

from dataclasses import dataclass, fields
from typing import Any, Protocol, runtime_checkable

from .graph import Graph


@dataclass(frozen=True)
class Source:
    model: str
    path: str
    text: str
    function: str = ""
    args: str = "{}"
    batch: int = 0
    layers: int = 0  # each is 0 where the case does not give it
    length: int = 0
    image: int = 0


def parse_source(json: dict[str, Any]) -> Source:
    return Source(
        **{each.name: json[each.name] for each in fields(Source) if json.get(each.name) is not None}
    )


@runtime_checkable
class BuildsSources(Protocol):
    """A backend with the features `hf` and `module`. The graph holds only the case's settings."""

    def count_source(self, source: Source, graph: Graph, host_memory_bytes: int | None) -> dict[str, Any]: ...
    def load_source(self, source: Source, graph: Graph, host_memory_bytes: int | None) -> Any: ...


SOURCE_FEATURES = ["hf", "module"]

"""Returning a cache of `transformers` to an earlier position, so that every step decodes the same one."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

Container = dict[Any, Any] | list[Any]


def _items(container: Container) -> Iterator[tuple[Any, Any]]:
    return iter(container.items()) if isinstance(container, dict) else enumerate(container)


def _containers(value: object) -> Iterator[Container]:
    """The attributes of a cache and of its layers, and the dicts and lists among them."""
    if any("Cache" in kind.__name__ for kind in type(value).__mro__):
        value = vars(value)
    if isinstance(value, dict | list):
        yield value
        for _, item in _items(value):
            yield from _containers(item)


def cached_tensors(cache: object) -> list[tuple[Any, Tensor]]:
    """Each with its attribute's name or its index."""
    return [item for each in _containers(cache) for item in _items(each) if isinstance(item[1], Tensor)]


class Bookmark:
    """Attention replaces its keys and values with longer ones, so putting the old ones back copies nothing.

    The state of a convolution or a recurrence is changed in place, and is copied back.
    """

    def __init__(self, cache: object) -> None:
        self._contents = [(each, each.copy()) for each in _containers(cache)]
        states = [tensor for name, tensor in cached_tensors(cache) if name not in ("keys", "values")]
        self._states = [(each, each.clone(), each._version) for each in states]

    def rewind(self) -> None:
        for container, content in self._contents:
            container.clear()
            container.update(content) if isinstance(container, dict) else container.extend(content)
        for state, saved, version in self._states:
            if state._version != version:
                state.copy_(saved)

"""What is known of a recorded value. A term holds no tensor, so the autograd graph can hold terms without a cycle."""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable
from typing import Any

import torch
from torch import Tensor

from ._graph import Graph, NodeCounts
from ._steps import Step

FLOATS = (torch.float32, torch.float64)


class Unfusable(Exception):
    """A call must run in PyTorch. The message says why, after the call's name."""


def require(condition: object, reason: str = "is not fused with these arguments") -> None:
    if not condition:
        raise Unfusable(reason)


class Term(Step):
    """A tensor in a layer's code, which both PyTorch and Sinew can compute.

    As a step it is the same as `body`, which Sinew runs. Sinew's form of it has the edges along the first axis.
    """

    def __init__(
        self,
        shape: Iterable[int],
        dtype: torch.dtype,
        body: Step | None = None,
        *,
        axis: int | None = None,
        kind: str = "",
        is_view: bool = False,
    ) -> None:
        super().__init__("same", *(() if body is None else (body,)))
        self.shape = tuple(shape)
        self.dtype = dtype
        self.axis = axis  # The axis along its rows, if operations on them can be recorded.
        self.is_per_node = False  # Whether those rows stand for nodes, and not for edges.
        self.kind = kind  # The operation's name, for patterns and reports.
        self.is_view = is_view
        self.has_views = False
        self.requires_grad = False
        self.version = 0  # That of its tensor when this became known.
        self.inputs: tuple[Term, ...] = ()
        self.replay: Callable[..., Tensor] | None = None  # Computes it in PyTorch, from the tensors of `inputs`.
        self.graph: Graph | None = None
        self.counts: NodeCounts = (None, None)
        self.end: int | None = None  # The row of the edge index that a gather or a reduction goes by.

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_lazy(self) -> bool:
        return self.axis is not None

    @property
    def is_per_edge(self) -> bool:
        return self.is_lazy and not self.is_per_node

    @property
    def is_reduction(self) -> bool:
        """Whether it joins the messages of each node."""
        return self.end is not None and not self.is_per_edge

    @property
    def width(self) -> int:
        """The number of elements in each row."""
        return math.prod(size for axis, size in enumerate(self.shape) if axis != self.axis)

    def join(self, graph: Graph | None, counts: NodeCounts) -> None:
        """Notes that it reads `graph`. One expression has one graph, with one count of nodes at each end."""
        require(graph is None or self.graph in (None, graph), "mixes the edges of two graphs")
        for own, other in zip(self.counts, counts):
            require(own is None or other in (None, own), "mixes tensors with different numbers of nodes")
        self.graph = self.graph or graph
        self.counts = (self.counts[0] or counts[0], self.counts[1] or counts[1])


def walk(root: Term, stops: Container[Term]) -> list[Term]:
    """`root` and all that it is computed from, inputs first, without looking behind `stops`."""
    seen: dict[Term, None] = {}
    _visit(root, stops, seen)
    return list(seen)


def _visit(term: Term, stops: Container[Term], seen: dict[Term, None]) -> None:
    if term not in seen:
        for source in () if term in stops else term.inputs:
            _visit(source, stops, seen)
        seen[term] = None


def substitute(tree: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """A call's arguments, with `change` applied to everything of type `kind`."""
    if isinstance(tree, kind):
        return change(tree)
    if isinstance(tree, dict):
        changed = {key: substitute(value, kind, change) for key, value in tree.items()}
        return tree if all(changed[key] is value for key, value in tree.items()) else changed
    if isinstance(tree, (tuple, list)):
        items = [substitute(item, kind, change) for item in tree]
        if any(new is not old for new, old in zip(items, tree)):
            return items if isinstance(tree, list) else tuple(items)
    return tree


def find(tree: Any, kind: type) -> list[Any]:
    """Everything of type `kind` among a call's arguments."""
    if isinstance(tree, kind):
        return [tree]
    if isinstance(tree, (tuple, list, dict)):
        items = tree.values() if isinstance(tree, dict) else tree
        return [found for item in items for found in find(item, kind)]
    return []


def version_of(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version

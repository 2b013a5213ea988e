"""Sorted graphs, found again by their edges."""

from __future__ import annotations

import weakref

import torch
from torch import Tensor

from .. import _native
from ._steps import load

# The number of nodes that each row of an edge index refers to, where something has shown it.
NodeCounts = tuple[int | None, int | None]


class Graph:
    """A copy of an edge index, with Sinew's sorted forms of it."""

    def __init__(self, edge_index: Tensor) -> None:
        self.edge_index = edge_index.clone(memory_format=torch.contiguous_format)
        self.num_edges = edge_index.size(1)
        ranges = [row.aminmax() for row in self.edge_index]
        self._has_negative_id = any(low < 0 for low, _ in ranges)
        self._min_nodes = [int(high) + 1 for _, high in ranges]
        self._sorted: dict[tuple[int, int], _native.Edges] = {}

    def fits(self, end: int, nodes: int) -> bool:
        """Whether every id in row `end` is that of one of `nodes` nodes."""
        return not self._has_negative_id and self._min_nodes[end] <= nodes

    def edges(self, counts: NodeCounts) -> _native.Edges:
        """The graph between that many nodes."""
        for known, edges in self._sorted.copy().items():
            if all(count in (None, own) for count, own in zip(counts, known)):
                return edges
        # Most graphs have one set of nodes, so this guess lets later calls share the sorting.
        guess = counts[0] or counts[1] or 0
        sources, destinations = (count or max(guess, least) for count, least in zip(counts, self._min_nodes))
        edges = _native.Edges(load(self.edge_index), sources, destinations, torch.get_num_threads())
        return self._sorted.setdefault((sources, destinations), edges)


# Layers keep their recent graphs alive. It has no lock, which `fork` could copy while it is held: at worst, two
# threads sort the same graph.
_graphs: set[weakref.ref[Graph]] = set()


def graph_of(edge_index: Tensor) -> Graph:
    """The graph with these edges.

    It compares every id. A tensor's identity and version would miss writes through NumPy or `.data`, and would not
    recognise the self-loops that many layers add anew in each call.
    """
    for reference in _graphs.copy():
        graph = reference()
        if graph is not None and torch.equal(graph.edge_index, edge_index):
            return graph
    graph = Graph(edge_index)
    _graphs.add(weakref.ref(graph, _graphs.discard))
    return graph

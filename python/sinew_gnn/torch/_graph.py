"""Sorted graphs, found again by their edges."""

from __future__ import annotations

import weakref

import numpy as np
import torch
from torch import Tensor

from .. import _native
from ._steps import load

# The number of nodes that each row of an edge index refers to, where something has shown it.
NodeCounts = tuple[int | None, int | None]
# So many ids are compared at a time, since they are copied for it and should stay in the cache.
IDS_AT_ONCE = 1 << 14


class Graph:
    """A copy of an edge index, with Sinew's sorted forms of it."""

    def __init__(self, edge_index: Tensor) -> None:
        self.num_edges = edge_index.size(1)
        ranges = [row.aminmax() for row in edge_index]
        is_valid = all(low >= 0 for low, _ in ranges)
        self._ends = [_native.Ids(load(row), torch.get_num_threads()) for row in edge_index] if is_valid else []
        self._min_nodes = [int(high) + 1 for _, high in ranges]
        self._sorted: dict[tuple[int, int], _native.Edges] = {}

    def has(self, edge_index: Tensor) -> bool:
        """Whether these are its edges."""
        if not self._ends or edge_index.size(1) != self.num_edges:
            return False
        return all(
            ids.holds(start, np.ascontiguousarray(row[start : start + IDS_AT_ONCE]))
            for ids, row in zip(self._ends, np.from_dlpack(edge_index))
            for start in range(0, self.num_edges, IDS_AT_ONCE)
        )

    def fits(self, end: int, nodes: int) -> bool:
        """Whether every id in row `end` is that of one of `nodes` nodes."""
        return bool(self._ends) and self._min_nodes[end] <= nodes

    def edges(self, counts: NodeCounts) -> _native.Edges:
        """The graph between that many nodes."""
        for known, edges in self._sorted.copy().items():
            if all(count in (None, own) for count, own in zip(counts, known)):
                return edges
        # Most graphs have one set of nodes, so this guess lets later calls share the sorting.
        guess = counts[0] or counts[1] or 0
        sources, destinations = (count or max(guess, least) for count, least in zip(counts, self._min_nodes))
        edges = _native.Edges(self._ends[0], self._ends[1], sources, destinations)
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
        if graph is not None and graph.has(edge_index):
            return graph
    graph = Graph(edge_index)
    _graphs.add(weakref.ref(graph, _graphs.discard))
    return graph

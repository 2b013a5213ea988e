"""From nodes to edges and back: gathers, reductions and the softmax, recognised among PyTorch's calls."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ._graph import Graph, graph_of
from ._rules import edges_first
from ._steps import Step
from ._term import Term, require, version_of

# PyG adds this to a softmax's denominator. That is at least 1, so the sum rounds it away.
SOFTMAX_EPSILON = 1e-16


def is_edge_index(tensor: Tensor, min_edges: int) -> bool:
    shape = () if tensor.is_nested else tensor.shape
    return len(shape) == 2 and shape[0] == 2 and shape[1] >= min_edges


@dataclass
class EdgeIndex:
    """An edge index that a layer has taken rows of."""

    tensor: Tensor
    version: int = 0
    graph: Graph | None = None

    def end_of(self, index: Tensor, axis: int) -> int | None:
        """The row whose memory `index` shows along `axis`, and repeats along its other axes."""
        edges = self.tensor
        if index.size(axis) != edges.size(1) or index.stride(axis) != edges.stride(1):
            return None
        if any(index.stride(other) and index.size(other) > 1 for other in range(index.dim()) if other != axis):
            return None
        offset = index.data_ptr() - edges.data_ptr()
        return {edges.stride(0) * edges.element_size(): 1, 0: 0}.get(offset)

    def current_graph(self) -> Graph:
        if self.graph is None or self.version != version_of(self.tensor):
            self.graph = graph_of(self.tensor)
            self.version = version_of(self.tensor)
        return self.graph


def _by_nodes(term: Term, graph: Graph, end: int, nodes: int) -> Term:
    require(graph.fits(end, nodes), "has an id that is out of range")
    term.join(graph, (nodes, None) if end == 0 else (None, nodes))
    term.end = end
    return term


def gather(nodes: Term, axis: int, index: Term, graph: Graph, end: int) -> Term:
    """For each edge, the row of `nodes` at its `end`."""
    count = nodes.shape[axis]
    # Sinew copies every node's row, which pays only if the edges read enough of them.
    require(count <= graph.num_edges, "has more nodes than edges, and would not gain")
    rows = nodes.permute(edges_first(axis, nodes.rank)) if axis else nodes
    shape = (*nodes.shape[:axis], graph.num_edges, *nodes.shape[axis + 1 :])
    term = Term(shape, nodes.dtype, Step("at_end", rows, numbers=[end]), axis=axis, kind="gather")
    term.inputs = (nodes, index)
    term.replay = lambda nodes, index: nodes.index_select(axis, index)
    return _by_nodes(term, graph, end, count)


def lookup(table: Term, ids: Term) -> Term:
    """For each edge, a row of a small table, such as the weights of its relation."""
    term = Term((*ids.shape, *table.shape[1:]), table.dtype, Step("lookup", table, ids), axis=0, kind="lookup")
    term.inputs = (table, ids)
    term.replay = lambda table, ids: table.index_select(0, ids)
    return term


def zeros(shape: tuple[int, ...], dtype: torch.dtype) -> Term:
    """The target of a reduction, which need never exist."""
    term = Term(shape, dtype, kind="zeros")
    term.replay = lambda: torch.zeros(shape, dtype=dtype, device="cpu")
    return term


def _scatter(kind: str, messages: Tensor, axis: int, index: Tensor, shape: tuple[int, ...]) -> Tensor:
    index = index.view([-1 if other == axis else 1 for other in range(len(shape))]).expand_as(messages)
    if kind == "sum":
        return messages.new_zeros(shape).scatter_add_(axis, index, messages)
    return messages.new_zeros(shape).scatter_reduce_(axis, index, messages, kind, include_self=False)


def reduce(kind: str, messages: Term, shape: tuple[int, ...], index: Term, graph: Graph, end: int) -> Term:
    """The `sum`, `amax` or `amin` of each node's messages."""
    axis = messages.axis
    assert axis is not None
    require(shape == (*messages.shape[:axis], shape[axis], *messages.shape[axis + 1 :]))
    require(shape[axis] <= graph.num_edges, "has more nodes than edges, and would not gain")
    body = Step({"sum": "edge_sum", "amax": "edge_max", "amin": "edge_min"}[kind], messages, numbers=[end])
    if axis:
        require(kind == "sum", "is fused only along the first axis")
        body = body.permute([*range(1, axis + 1), 0, *range(axis + 1, len(shape))])
    # What a layer does to its sums joins the expression, which spares PyTorch an array for each operation. An extreme
    # ends it, since its gradient is not Sinew's own.
    term = Term(shape, messages.dtype, body, axis=0 if (kind, axis) == ("sum", 0) else None, kind=kind)
    term.is_per_node = True
    term.inputs = (messages, index)
    term.replay = lambda messages, index: _scatter(kind, messages, axis, index, shape)
    term.join(messages.graph, messages.counts)
    return _by_nodes(term, graph, end, shape[axis])


def mean(sums: Term, counts: Term) -> Term:
    """A sum's division by its counts, which PyG has stretched to the sum's shape."""
    term = Term(sums.shape, sums.dtype, sums / counts, axis=sums.axis, kind="mean")
    term.is_per_node = True
    term.inputs = (sums, counts)
    term.replay = torch.div
    term.join(sums.graph, sums.counts)
    return term


def denominator(sums: Term, epsilon: float) -> Term:
    """What may turn out to be the denominator of a softmax."""
    term = Term(sums.shape, sums.dtype, kind="denominator")
    term.inputs = (sums,)
    term.replay = lambda sums: sums + epsilon
    return term


def softmax(weights: Term, totals: Term) -> tuple[Term, list[Term]] | None:
    """`weights / totals` as one operation, with the terms that it replaces, if it is the softmax over nodes' edges.

    That is `e / (sum(e) + epsilon)[index]`, where `e = exp(s - max(s.detach())[index])`.
    """

    def inputs_of(term: Term, *kinds: str) -> list[Term]:
        """`term` and its first input and so on, if they have these kinds."""
        chain = [term]
        for kind in kinds:
            if chain[-1].kind != kind:
                return []
            chain.append(chain[-1].inputs[0])
        return chain

    below = inputs_of(totals, "gather", "denominator", "sum", "exp", "sub")
    if not below or below[3] is not weights or len(below[4].inputs) != 2:
        return None
    scores, shift = below[4].inputs
    above = inputs_of(shift, "gather", "amax", "detach")
    if not above or above[3] is not scores or not scores.shape == shift.shape == totals.shape:
        return None
    if len({(term.graph, term.end) for term in (totals, below[2], shift, above[1])}) != 1:
        return None
    axis = scores.axis
    assert axis is not None and totals.end is not None
    shape = below[2].shape

    def replay(scores: Tensor, index: Tensor) -> Tensor:
        maxima = _scatter("amax", scores.detach(), axis, index, shape)
        weights = (scores - maxima.index_select(axis, index)).exp()
        return weights / (_scatter("sum", weights, axis, index, shape) + SOFTMAX_EPSILON).index_select(axis, index)

    term = Term(
        scores.shape, scores.dtype, Step("edge_softmax", scores, numbers=[totals.end]), axis=axis, kind="softmax"
    )
    term.inputs = (scores, totals.inputs[1])
    term.replay = replay
    return term, below[:-1] + above[:-1]

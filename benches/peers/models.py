"""The layers of ../src/zoo in eager PyTorch, formula for formula."""

from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import BatchNorm1d, Embedding, Linear, Module, ModuleList, Parameter, ReLU, Sequential, SiLU

WIDTH, EDGE_WIDTH, EDGE_TYPES, HEADS, NN_CONV_WIDTH = 64, 16, 4, 8, 16
HEAD_WIDTH, SLOPE = WIDTH // HEADS, 0.2


def align_rows(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.dim() - 1))


class EdgeList:
    """The operations between nodes and edges, with sums by `index_add_`."""

    def __init__(self, nodes: int, src: Tensor, dst: Tensor) -> None:
        self.nodes, self.src_ids, self.dst_ids = nodes, src, dst
        self.in_degrees = dst.bincount(minlength=nodes).float()

    def src(self, nodes: Tensor) -> Tensor:
        return nodes.index_select(0, self.src_ids)

    def dst(self, nodes: Tensor) -> Tensor:
        return nodes.index_select(0, self.dst_ids)

    def zeros(self, messages: Tensor) -> Tensor:
        return messages.new_zeros(self.nodes, *messages.shape[1:])

    def targets(self, messages: Tensor) -> Tensor:
        return align_rows(self.dst_ids, messages).expand_as(messages)

    def sum(self, messages: Tensor) -> Tensor:
        return self.zeros(messages).index_add_(0, self.dst_ids, messages)

    def mean(self, messages: Tensor) -> Tensor:
        return self.sum(messages) / align_rows(self.in_degrees.clamp(min=1), messages)

    def max(self, messages: Tensor) -> Tensor:
        return self.zeros(messages).scatter_reduce_(0, self.targets(messages), messages, "amax", include_self=False)

    def min(self, messages: Tensor) -> Tensor:
        return self.zeros(messages).scatter_reduce_(0, self.targets(messages), messages, "amin", include_self=False)

    def softmax(self, scores: Tensor) -> Tensor:
        powers = (scores - self.dst(self.max(scores.detach()))).exp()
        return powers / self.dst(self.sum(powers))


class ScatterEdgeList(EdgeList):
    """The same with sums by `scatter_add_`, as PyG makes them."""

    def sum(self, messages: Tensor) -> Tensor:
        return self.zeros(messages).scatter_add_(0, self.targets(messages), messages)


@dataclass
class Structure:
    edges: EdgeList
    types: Tensor
    relations: list[EdgeList]
    directions: Tensor


@dataclass
class State:
    nodes: Tensor
    edges: Tensor
    vectors: Tensor


def mlp(inputs: int, hidden: int, outputs: int, activation: type[Module] = ReLU) -> Sequential:
    return Sequential(Linear(inputs, hidden), activation(), Linear(hidden, outputs))


def linears(count: int) -> list[Linear]:
    return [Linear(WIDTH, WIDTH) for _ in range(count)]


def head_vectors() -> Parameter:
    return Parameter(torch.nn.init.xavier_uniform_(torch.empty(HEADS, HEAD_WIDTH)))


def heads(x: Tensor) -> Tensor:
    return x.view(-1, HEADS, HEAD_WIDTH)


def attend(g: EdgeList, scores: Tensor, values: Tensor) -> Tensor:
    return g.sum((g.softmax(scores).unsqueeze(2) * values).flatten(1))


class Gat(Module):
    def __init__(self) -> None:
        super().__init__()
        self.value, self.at_src, self.at_dst = Linear(WIDTH, WIDTH), head_vectors(), head_vectors()

    def forward(self, graph: Structure, state: State) -> State:
        g, z = graph.edges, heads(self.value(state.nodes))
        scores = g.src((z * self.at_src).sum(2)) + g.dst((z * self.at_dst).sum(2))
        return replace(state, nodes=attend(g, F.leaky_relu(scores, SLOPE), g.src(z)).relu())


class GatV2(Module):
    def __init__(self) -> None:
        super().__init__()
        self.value, self.query = linears(2)
        self.attention = head_vectors()

    def forward(self, graph: Structure, state: State) -> State:
        g, h = graph.edges, state.nodes
        values = heads(g.src(self.value(h)))
        scores = (F.leaky_relu(values + heads(g.dst(self.query(h))), SLOPE) * self.attention).sum(2)
        return replace(state, nodes=attend(g, scores, values).relu())


class Transformer(Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.skip = linears(4)

    def forward(self, graph: Structure, state: State) -> State:
        g, h = graph.edges, state.nodes
        scores = heads(g.dst(self.query(h)) * g.src(self.key(h))).sum(2) / HEAD_WIDTH**0.5
        return replace(state, nodes=(attend(g, scores, heads(g.src(self.value(h)))) + self.skip(h)).relu())


class Gated(Module):
    def __init__(self) -> None:
        super().__init__()
        self.key, self.query, self.value, self.skip = linears(4)

    def forward(self, graph: Structure, state: State) -> State:
        g, h = graph.edges, state.nodes
        gate = (g.src(self.query(h)) + g.dst(self.key(h))).sigmoid()
        return replace(state, nodes=(g.sum(gate * g.src(self.value(h))) + self.skip(h)).relu())


class GatedGcn(Module):
    def __init__(self) -> None:
        super().__init__()
        self.own, self.value, self.edge, self.at_dst, self.at_src = linears(5)
        self.node_norm, self.edge_norm = BatchNorm1d(WIDTH), BatchNorm1d(WIDTH)

    def update(self, g: EdgeList, h: Tensor, e: Tensor) -> tuple[Tensor, Tensor]:
        new = g.dst(self.at_dst(h)) + g.src(self.at_src(h)) + self.edge(e)
        gate = new.sigmoid()
        update = self.own(h) + g.sum(gate * g.src(self.value(h))) / (g.sum(gate) + 1e-6)
        return h + self.node_norm(update).relu(), e + self.edge_norm(new).relu()

    def forward(self, graph: Structure, state: State) -> State:
        return State(*self.update(graph.edges, state.nodes, state.edges), state.vectors)


class Pna(Module):
    def __init__(self) -> None:
        super().__init__()
        self.message, self.update = Linear(2 * WIDTH, WIDTH), Linear((1 + 4 * 3) * WIDTH, WIDTH)

    def forward(self, graph: Structure, state: State) -> State:
        g, h = graph.edges, state.nodes
        messages = self.message(torch.cat([g.dst(h), g.src(h)], 1))
        mean = g.mean(messages)
        deviation = ((g.mean(messages * messages) - mean * mean).relu() + 1e-5).sqrt()
        aggregates = torch.cat([mean, g.min(messages), g.max(messages), deviation], 1)
        log_degrees = g.in_degrees.log1p().unsqueeze(1)
        scale = log_degrees / log_degrees.mean()
        scaled = torch.cat([h, aggregates, aggregates * scale, aggregates / scale], 1)
        return replace(state, nodes=self.update(scaled).relu())


class EdgeConv(Module):
    def __init__(self) -> None:
        super().__init__()
        self.message = mlp(2 * WIDTH, WIDTH, WIDTH)

    def forward(self, graph: Structure, state: State) -> State:
        g, h = graph.edges, state.nodes
        centres = g.dst(h)
        return replace(state, nodes=g.max(self.message(torch.cat([centres, g.src(h) - centres], 1))).relu())


class NnConv(Module):
    def __init__(self) -> None:
        super().__init__()
        self.matrix, self.own = mlp(EDGE_WIDTH, 32, NN_CONV_WIDTH**2), Linear(NN_CONV_WIDTH, NN_CONV_WIDTH)

    def forward(self, graph: Structure, state: State) -> State:
        g, h = graph.edges, state.nodes
        matrices = self.matrix(state.edges).view(-1, NN_CONV_WIDTH, NN_CONV_WIDTH)
        messages = torch.bmm(g.src(h).unsqueeze(1), matrices).squeeze(1)
        return replace(state, nodes=(g.mean(messages) + self.own(h)).relu())


class Mpnn(Module):
    def __init__(self) -> None:
        super().__init__()
        self.message, self.update = mlp(2 * WIDTH + EDGE_WIDTH, WIDTH, WIDTH), Linear(2 * WIDTH, WIDTH)

    def forward(self, graph: Structure, state: State) -> State:
        g, h = graph.edges, state.nodes
        total = g.sum(self.message(torch.cat([g.dst(h), g.src(h), state.edges], 1)))
        return replace(state, nodes=self.update(torch.cat([h, total], 1)).relu())


class Painn(Module):
    def __init__(self) -> None:
        super().__init__()
        self.filter, self.message = Linear(EDGE_WIDTH, 3 * WIDTH), mlp(WIDTH, WIDTH, 3 * WIDTH, SiLU)
        self.mix, self.update = Linear(WIDTH, 2 * WIDTH, bias=False), mlp(2 * WIDTH, WIDTH, 3 * WIDTH, SiLU)

    def forward(self, graph: Structure, state: State) -> State:
        g, h, vectors = graph.edges, state.nodes, state.vectors
        scalars, of_vectors, of_directions = (g.src(self.message(h)) * self.filter(state.edges)).chunk(3, 1)
        messages = g.src(vectors) * of_vectors.unsqueeze(1) + graph.directions * of_directions.unsqueeze(1)
        h, vectors = h + g.mean(scalars), vectors + g.mean(messages)

        u, v = self.mix(vectors).chunk(2, 2)
        lengths = ((v * v).sum(1) + 1e-8).sqrt()
        scalars, of_products, of_vectors = self.update(torch.cat([h, lengths], 1)).chunk(3, 1)
        return State(h + scalars + of_products * (u * v).sum(1), state.edges, vectors + u * of_vectors.unsqueeze(1))


class Rgcn(Module):
    def __init__(self) -> None:
        super().__init__()
        self.own = Linear(WIDTH, WIDTH)
        self.relations = ModuleList(Linear(WIDTH, WIDTH, bias=False) for _ in range(EDGE_TYPES))

    def forward(self, graph: Structure, state: State) -> State:
        total = self.own(state.nodes)
        for g, linear in zip(graph.relations, self.relations):
            total = total + linear(g.mean(g.src(state.nodes)))
        return replace(state, nodes=total.relu())


class Gine(Module):
    def __init__(self) -> None:
        super().__init__()
        self.types, self.update = Embedding(EDGE_TYPES, WIDTH), mlp(WIDTH, WIDTH, WIDTH)

    def forward(self, graph: Structure, state: State) -> State:
        g, h = graph.edges, state.nodes
        messages = (g.src(h) + self.types(graph.types)).relu()
        return replace(state, nodes=self.update(h + g.sum(messages)).relu())

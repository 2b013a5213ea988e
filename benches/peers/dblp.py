"""The step of `train/typed`, around the two typed layers that DGL or PyG provides."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from workloads import DATA, Work, descend

Relation = tuple[str, str, str]
Rows = dict[str, torch.Tensor]

WIDTH = 64
CLASSES = 4
COUNTS = {"paper": 14_328, "author": 4_057, "conference": 20, "term": 7_723}
TO_AUTHORS = ("paper", "by", "author")


def path(name: str) -> str:
    return f"{DATA}/hetero/dblp/{name}"


def edges() -> dict[Relation, tuple[torch.Tensor, torch.Tensor]]:
    """The sources and destinations of the relations that the loss depends on: those into authors and into papers."""
    found = {}
    for other, name in (("author", "by"), ("conference", "at"), ("term", "uses")):
        papers, others = torch.as_tensor(np.loadtxt(path(f"p{other[0]}.txt"), dtype=np.int64).T.copy())
        found[other, f"rev_{name}", "paper"] = others, papers
        if other == "author":
            found[TO_AUTHORS] = papers, others
    return found


class Words(torch.nn.Module):
    """A linear layer on sparse rows of length 1, as a bag of embeddings or as a product with a CSR matrix."""

    def __init__(self, name: str, as_bag: bool) -> None:
        super().__init__()
        archive = np.load(path(name))
        self.starts, self.columns = (torch.as_tensor(archive[key]).long() for key in ("indptr", "indices"))
        counts = torch.as_tensor(archive["data"]).float()
        rows = torch.repeat_interleave(self.starts.diff())
        num_rows, num_columns = (int(size) for size in archive["shape"])
        self.values = counts / torch.zeros(num_rows).index_add(0, rows, counts.square()).sqrt()[rows]
        self.matrix = torch.sparse_csr_tensor(self.starts, self.columns, self.values, (num_rows, num_columns))
        self.weight = torch.nn.Parameter(torch.randn(num_columns, WIDTH) / num_columns**0.5)
        self.bias = torch.nn.Parameter(torch.zeros(WIDTH))
        self.as_bag = as_bag

    def forward(self) -> torch.Tensor:
        if self.as_bag:
            bags = partial(F.embedding_bag, mode="sum", per_sample_weights=self.values, include_last_offset=True)
            return bags(self.columns, self.weight, self.starts) + self.bias
        return self.matrix @ self.weight + self.bias


def step(layers: list[Any], run: Callable[[int, Rows], Rows], as_bag: bool) -> Work:
    """One Adam step. `run` applies the layer at a depth."""
    encoders = torch.nn.ModuleDict({name: Words(f"{name[0]}_feat.npz", as_bag) for name in ("paper", "author")})
    tables = torch.nn.ParameterDict({name: torch.randn(COUNTS[name], WIDTH) / 8 for name in ("conference", "term")})
    train = torch.as_tensor(np.load(path("train_60.npy")))
    labels = torch.as_tensor(np.load(path("labels.npy")))[train]
    optimizer = torch.optim.Adam(torch.nn.ModuleList([encoders, tables, *layers]).parameters(), 0.01)

    def loss() -> torch.Tensor:
        h = run(0, {name: encoder() for name, encoder in encoders.items()} | dict(tables))
        h = run(1, {name: F.dropout(rows.relu()) for name, rows in h.items()})
        return F.cross_entropy(h["author"][train], labels)

    return partial(descend, optimizer, loss)

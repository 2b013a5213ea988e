"""The graphs and the timer that every peer's script uses."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from typing import TypeAlias

# In quotes, since Paddle runs on Python 3.7.
Work: TypeAlias = "Callable[[], Any]"
Edges = Any  # (node count, sources, destinations)

DATA = os.environ.get("SINEW_DATA")
GRAPHS = {  # name: (nodes, undirected pairs)
    "citation": (169_343, 1_166_243),  # the size of ogbn-arxiv
    "social": (50_000, 5_000_000),  # mean degree 200
}
OTHER_GRAPHS = {"large": (20_000, 90_000), "small": (200, 1_000)}


@lru_cache(None)
def power_law(name: str) -> Edges:
    """Chung-Lu graph, exponent 2.5, both directions plus self-loops, ids and edges shuffled."""
    n, pairs = {**GRAPHS, **OTHER_GRAPHS}[name]
    rng = np.random.default_rng(0)
    weight = (np.arange(n) + 10.0) ** (-2 / 3)
    ids = rng.permutation(n)
    u, v = (ids[rng.choice(n, pairs, p=weight / weight.sum())] for _ in range(2))
    loops = np.arange(n)
    src, dst = np.concatenate([u, v, loops]), np.concatenate([v, u, loops])
    order = rng.permutation(len(src))
    return n, src[order], dst[order]


def molecule(atoms: int = 25) -> Edges:
    """A ring with two chords, both directions."""
    u = np.concatenate([np.arange(atoms), [0, 7]])
    v = np.concatenate([(np.arange(atoms) + 1) % atoms, [5, 12]])
    return atoms, np.concatenate([u, v]), np.concatenate([v, u])


def molecule_batch(count: int) -> Edges:
    """A batch of copies of `molecule`."""
    atoms, u, v = molecule()
    firsts = atoms * np.arange(count)[:, None]
    return atoms * count, (firsts + u).ravel(), (firsts + v).ravel()


def measure(workload: str, peer: str, prepare: Callable[[], Work]) -> None:
    """Prints workload, peer and the median milliseconds of `prepare()()`, if the first argument matches."""
    if not re.search("".join(sys.argv[1:2]), workload):
        return
    print(workload, peer, f"{median_milliseconds(prepare()):.4f}", sep="\t", flush=True)


def median_milliseconds(run: Work) -> float:
    """Of at least three calls and a second, after two that warm up."""
    run()
    run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return float(np.median(times)) * 1e3


def descend(optimizer: Any, loss: Work) -> None:
    """One step of a PyTorch optimiser."""
    optimizer.zero_grad()
    loss().backward()
    optimizer.step()

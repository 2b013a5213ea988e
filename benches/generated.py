"""Large graphs for measuring `sinew train`."""

from pathlib import Path

import numpy as np

CLASSES = 8


def write_graph(path: Path, nodes: int, edges: int, features: int, parts: dict[str, int], both_ways: bool) -> None:
    """Sources are uniform and targets follow a power law. Two edges in three stay within a class.

    `parts` has the number of nodes in each part of the split. With `both_ways`, each edge is listed again, reversed.
    """
    rng = np.random.default_rng(0)
    y = np.arange(nodes) % CLASSES
    sources = rng.integers(nodes, size=edges)
    targets = rng.permutation(nodes)[(nodes * rng.random(edges) ** 2).astype(np.int64)]
    targets = np.where(rng.random(edges) < 2 / 3, targets - y[targets] + y[sources], targets)
    edge_index = np.block([[sources, targets], [targets, sources]] if both_ways else [[sources], [targets]])
    x = rng.standard_normal((nodes, features), dtype=np.float32)
    x[np.arange(nodes), y] += 1
    order = rng.permutation(nodes)
    masks: dict[str, np.ndarray] = {}
    for name, count in parts.items():
        rows, order = np.split(order, [count])
        masks[f"{name}_mask"] = np.isin(np.arange(nodes), rows)
    np.savez(path, allow_pickle=False, edge_index=edge_index, x=x, y=y, **masks)

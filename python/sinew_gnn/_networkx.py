"""Graphs of NetworkX as tables."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _frames
from ._frames import Frame


class Tables(NamedTuple):
    edges: Frame
    nodes: Frame
    # Only for a list of graphs.
    graphs: Frame | None
    is_directed: bool


def is_graphs(data: object) -> bool:
    """Whether it is a graph, or a list of them."""
    graphs = data if isinstance(data, list | tuple) and data else [data]
    return all(_frames.is_instance(graph, "networkx", "Graph") for graph in graphs)


def plain_id(node: Any) -> str | int | float:
    """What a table calls a node, which may be any object."""
    if isinstance(node, np.generic):
        node = node.item()
    if isinstance(node, tuple):
        return str(tuple(map(plain_id, node)))
    return node if type(node) in (str, int, float) else str(node)


def tables(data: Any) -> Tables:
    is_list = isinstance(data, list | tuple)
    graphs = data if is_list else [data]
    if len({graph.is_directed() for graph in graphs}) > 1:
        raise ValueError("some of the graphs are directed and some are not")

    own_ids = []
    nodes: dict[str, list[Any]] = {"id": [], "graph": []}
    edges: dict[str, list[Any]] = {"source": [], "target": []}
    node_attributes = []
    edge_attributes = []
    for position, graph in enumerate(graphs):
        ids = {node: f"{position}:{plain_id(node)}" if is_list else plain_id(node) for node in graph}
        own_ids += list(ids)
        nodes["id"] += ids.values()
        nodes["graph"] += [position] * len(ids)
        node_attributes += graph.nodes.values()
        for source, target, attributes in graph.edges(data=True):
            edges["source"].append(ids[source])
            edges["target"].append(ids[target])
            edge_attributes.append(attributes)

    graph_table = None
    if is_list:
        positions = {"id": list(range(len(graphs)))}
        graph_table = _frames.of_columns("graphs", _with_attributes(positions, [it.graph for it in graphs]), {})
    else:
        del nodes["graph"]
    return Tables(
        _frames.of_columns("data", _with_attributes(edges, edge_attributes), {}),
        _frames.of_columns("nodes", _with_attributes(nodes, node_attributes), {"id": own_ids}),
        graph_table,
        graphs[0].is_directed(),
    )


def _with_attributes(columns: Mapping[str, list[Any]], rows: Sequence[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    """`columns`, and one more for each attribute. As in GraphML, an attribute called `id` becomes `data.id`."""
    table = dict(columns)
    for key in dict.fromkeys(key for row in rows for key in row):
        table[f"data.{key}" if str(key).lower() in columns else str(key)] = [row.get(key) for row in rows]
    return table

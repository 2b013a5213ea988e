"""PyG's `Data` as the arrays of an `.npz` file, and its `HeteroData` as tables."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _frames
from ._frames import Frame, is_instance

_MODULE = "torch_geometric.data"
_MASKS = {"train_mask": "train", "val_mask": "valid", "valid_mask": "valid", "test_mask": "test"}

Relation = tuple[str, str, str]


def is_graphs(data: object) -> bool:
    """Whether it is a `Data`, a batch, a data set, or a list of PyG's graphs."""
    if isinstance(data, list | tuple):
        return bool(data) and all(is_instance(graph, _MODULE, "Data", "HeteroData") for graph in data)
    return is_instance(data, _MODULE, "Data", "Dataset")


def arrays(data: Any) -> dict[str, NDArray[Any]]:
    if not is_instance(data, _MODULE, "Data"):
        graphs = list(data)
        if not all(is_instance(graph, _MODULE, "Data") for graph in graphs):
            raise TypeError("only `Data` can be read as several graphs; pass one graph of this list or data set")
        data = graphs[0] if len(graphs) == 1 else sys.modules[_MODULE].Batch.from_data_list(graphs)
    found = {key: array for key, array in _tensors(data).items() if key != "ptr"}
    if "edge_index" not in found:
        raise ValueError("the `Data` has no edge_index")
    return {**found, "num_nodes": np.array([data.num_nodes])}


def _tensors(store: Any) -> dict[str, NDArray[Any]]:
    """In the order of their names, since PyG's own order changes from one process to the next."""
    found = {}
    for key in sorted(store.keys()):
        value = store[key]
        if is_instance(value, "torch", "Tensor"):
            value = value.detach().cpu().to_dense()
            found[key] = (value.float() if value.dtype == sys.modules["torch"].bfloat16 else value).numpy()
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            found[key] = value
    return found


class NodeTypes:
    """A `HeteroData` as one graph. Node 7 of the type `paper` has the id `paper:7`, and its `x` is in `paper.x`."""

    def __init__(self, data: Any, keeps_mirrors: bool) -> None:
        self._counts = {name: data[name].num_nodes for name in data.node_types}
        if None in self._counts.values():
            raise ValueError("a node type of the `HeteroData` has neither x nor num_nodes")
        self._ids = {
            name: np.array([f"{name}:{it}" for it in range(count)], object) for name, count in self._counts.items()
        }
        self._nodes = {name: _tensors(data[name]) for name in data.node_types}
        self._edges = {relation: _tensors(data[relation]) for relation in data.edge_types}
        for relation, tensors in self._edges.items():
            if "edge_index" not in tensors:
                raise ValueError(f"the relation {relation} has no edge_index")
        if not keeps_mirrors:
            self._edges = _without_mirrors(self._edges)
        ends = {(source, target) for source, _, target in self._edges}
        # The types of the two ends, if all edges agree on them and there are no other nodes.
        self._ends = next((it for it in ends if len(ends) == 1 and set(it) == set(self._counts)), None)

    def tables(self, predicts_links: bool) -> tuple[Frame, Frame, dict[str, Any]]:
        """The edges, the nodes, and the keywords that say how to read them."""
        if predicts_links and not self._ends:
            raise ValueError('task="link" needs all edges of a `HeteroData` to run between the same two types')
        options: dict[str, Any] = {"node_types": list(dict.fromkeys(self._ends or ["node"]))}
        if len(self._edges) > 1:
            options["relation"] = "relation"
        return self._edge_table(), self._node_table(predicts_links), options

    def _edge_table(self) -> Frame:
        columns: dict[str, Any] = {"source": [], "target": [], "relation": []}
        counts = {}
        for relation, tensors in self._edges.items():
            sources, targets = tensors["edge_index"]
            columns["source"] += self._ids_of(relation[0], sources)
            columns["target"] += self._ids_of(relation[2], targets)
            columns["relation"] += ["-".join(relation)] * len(sources)
            counts[relation] = len(sources)
        # A key that several relations have is one column, so that `weight=` and `time=` can name it.
        roles = {}
        for key in sorted({key for tensors in self._edges.values() for key in tensors} - {*columns, "edge_index"}):
            column = _stack([tensors.get(key) for tensors in self._edges.values()], list(counts.values()), key)
            if column is not None:
                columns[key] = column
                roles.update({key: "numeric"} if key == "edge_attr" else {})
        return _with_roles(_frames.of_columns("data", columns, {}), roles)

    def _node_table(self, predicts_links: bool) -> Frame:
        counts = list(self._counts.values())
        columns: dict[str, Any] = {
            "id": [it for ids in self._ids.values() for it in ids],
            "type": [name for name, count in self._counts.items() for _ in range(count)],
        }
        roles = {"type": "categorical"} if len(counts) > 1 else {}
        for name, tensors in self._nodes.items():
            for key, array in tensors.items():
                column = _stack([array if other == name else None for other in self._nodes], counts, key)
                if column is not None and key not in _MASKS:
                    columns[f"{name}.{key}"] = column
                    roles.update({f"{name}.x": "numeric"} if key == "x" else {})
        labelled = [name for name in self._nodes if f"{name}.y" in columns]
        if len(labelled) == 1 and not predicts_links:
            roles[f"{labelled[0]}.y"] = "label"
        parts = [part for name, count in self._counts.items() for part in _parts(self._nodes[name], count)]
        if any(parts) and not predicts_links:
            columns["split"] = parts
            roles["split"] = "split"
        own_ids = np.concatenate([np.arange(count) for count in counts])
        return _with_roles(_frames.of_columns("nodes", columns, {"id": own_ids}), roles)

    def _ids_of(self, node_type: str, nodes: Any) -> list[str]:
        nodes = np.asarray(nodes)
        count = self._counts.get(node_type, 0)
        if nodes.size == 0:
            return []
        if nodes.dtype.kind not in "iu" or nodes.min() < 0 or nodes.max() >= count:
            raise ValueError(f"the nodes of the type {node_type!r} are the whole numbers from 0 to below {count}")
        return list(self._ids[node_type][nodes])

    def ids_to_predict(self, label: str, only: Sequence[int] | None) -> list[str] | None:
        """The nodes of the type that has the label: all, or those listed."""
        name = label.rpartition(".")[0]
        if name not in self._counts:
            if only is not None:
                raise ValueError(f"only= lists nodes of the type that has the label, and {label!r} is of none")
            return None
        return list(self._ids[name]) if only is None else self._ids_of(name, only)

    def ids_of_ends(self, pairs: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
        if not self._ends:
            raise ValueError("pairs= needs all edges of a `HeteroData` to run between the same two types")
        return {end: self._ids_of(name, nodes) for name, (end, nodes) in zip(self._ends, pairs.items())}

    def with_types(self, results: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
        """Results with a column of types after each column of ids whose nodes may be of several."""
        columns = []
        for column in results:
            if column["name"] == "type":
                continue
            columns.append(column)
            if column["name"] in ("id", "source", "target"):
                types = [text.rpartition(":")[0] for texts, _ in column["groups"] for text in texts]
                if len(set(types)) > 1:
                    name = "type" if column["name"] == "id" else f"{column['name']}_type"
                    columns.append({**column, "name": name, "groups": [(types, [])]})
        return columns


def _with_roles(frame: Frame, roles: dict[str, str]) -> Frame:
    return Frame(frame.table.with_roles(roles), frame.library, frame.columns)


def _without_mirrors(edges: Mapping[Relation, dict[str, NDArray[Any]]]) -> dict[Relation, dict[str, NDArray[Any]]]:
    """Leaves out each relation that only reverses another. It would show a model the links that are held out."""
    kept: dict[Relation, dict[str, NDArray[Any]]] = {}
    for relation in sorted(edges, key=lambda it: it[1].startswith("rev_")):
        reverse = edges[relation]["edge_index"][::-1]
        others = [tensors for other, tensors in kept.items() if other[::2] == relation[::-2]]
        if not any(np.array_equal(_sorted(reverse), _sorted(other["edge_index"])) for other in others):
            kept[relation] = edges[relation]
    return kept


def _sorted(edge_index: NDArray[Any]) -> NDArray[Any]:
    return edge_index[:, np.lexsort(edge_index)]


def _stack(arrays: Sequence[NDArray[Any] | None], counts: Sequence[int], key: str) -> Any | None:
    """One column from the arrays of several types, if each has a row for each of its nodes or edges.

    Where a type has no array, features are zeros, which add nothing to a sum, and other cells are blank.
    """
    if any(array is not None and array.shape[:1] != (count,) for array, count in zip(arrays, counts)):
        return None
    widths = [0 if array is None else int(np.prod(array.shape[1:])) for array in arrays]
    if max(widths) == 0:
        return None
    if max(widths) == 1 and key not in ("x", "edge_attr"):
        cells = ([None] * count if array is None else array.ravel().tolist() for array, count in zip(arrays, counts))
        return [cell for part in cells for cell in part]
    column = np.zeros((sum(counts), max(widths)), np.float32)
    for array, count, width, end in zip(arrays, counts, widths, np.cumsum(counts)):
        if array is not None:
            column[end - count : end, :width] = array.reshape(count, width)
    return column


def _parts(tensors: Mapping[str, NDArray[Any]], count: int) -> list[str | None]:
    """The part of the split that each node of one type is in. Of several splits, it takes the first."""
    parts = np.full(count, None)
    for key, part in _MASKS.items():
        if key in tensors and count > 0:
            mask = tensors[key].reshape(count, -1)[:, 0].astype(bool)
            if any(other not in (None, part) for other in parts[mask]):
                raise ValueError(f"{key} shares nodes with another mask")
            parts[mask] = part
    return list(parts)

"""Whatever a call is given as data, in the forms that the compiled half takes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _frames, _native, _networkx, _pyg, _results
from ._frames import Frame, is_instance

StrPath = str | os.PathLike[str]


class Input:
    """The data of one call, with its keywords. It remembers the frames, so that results can take their ids."""

    def __init__(
        self,
        data: Any,
        options: dict[str, Any],
        model: Mapping[str, Any] | None = None,
        examples: Any = None,
        label: str | None = None,
    ) -> None:
        """`model` has the fields of the model that will read the data, unless one is to be trained."""
        self._frames: dict[str, Frame] = {}
        self._types: _pyg.NodeTypes | None = None
        self.options = {key: self._value(key, value) for key, value in options.items()}
        if examples is not None:
            self.options["examples"] = self._examples(examples)
        library = self._frames["<nodes>"].library if "<nodes>" in self._frames else None

        if isinstance(data, str | os.PathLike):
            self.source = _native.Source.of_path(data, self.options)
        elif _frames.is_frame(data):
            self.source = _native.Source.of_table(self._keep("data", _frames.read("data", data)), self.options)
            library = self._frames["<data>"].library
        elif isinstance(data, Mapping):
            tables = {str(name): self._table(f"data[{name!r}]", table) for name, table in data.items()}
            # In the order of a folder's files, so that the order of the dict does not change the model.
            ordered = sorted(tables.items(), key=lambda item: f"{item[0]}.")
            self.source = _native.Source.of_database(ordered, self.options)
            library = next((frame.library for frame in self._frames.values()), None)
        elif _networkx.is_graphs(data):
            self.source = self._of_networkx(data, keeps_direction=model is None or model["directed"])
        elif is_instance(data, "torch_geometric.data", "HeteroData"):
            self.source = self._of_typed_graph(data, model or {**options, "label": label})
        elif _pyg.is_graphs(data):
            self.source = _native.Source.of_arrays(_pyg.arrays(data), self.options)
        elif isinstance(data, list | tuple | np.ndarray):
            self.source = _native.Source.of_table(self._keep("data", self._pairs("data", data)), self.options)
        else:
            raise TypeError(
                f"the data is a {type(data).__name__}; pass a path, a frame of edges, a dict of frames, "
                "a list of pairs, or a graph of NetworkX or PyG"
            )
        self._library = library

    def _keep(self, name: str, frame: Frame) -> _native.Table:
        self._frames[f"<{name}>"] = frame
        return frame.table

    def _table(self, name: str, table: Any) -> StrPath | _native.Table:
        if isinstance(table, str | os.PathLike):
            return table
        if not _frames.is_frame(table):
            raise TypeError(f"{name} is a {type(table).__name__}; pass a frame or a path")
        return self._keep(name, _frames.read(name, table))

    def _examples(self, examples: Any) -> Any:
        """One table, or a list of those for training, validation and test."""
        if not isinstance(examples, Mapping):
            return self._table("examples", examples)
        names = ["train", "val" if "val" in examples else "valid", "test"]
        if set(examples) != set(names):
            raise ValueError(f"a dict of examples= has the tables train, val and test, not {list(examples)}")
        return [self._table(f"examples[{name!r}]", examples[name]) for name in names]

    def _value(self, key: str, value: Any) -> Any:
        """A keyword's value, with a table for a frame and a list for any other collection."""
        if _frames.is_frame(value):
            return self._keep(key, _frames.read(key, value))
        if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
            return _objects(value)
        return value

    def _with_tables(self, kind: str, edges: Frame, nodes: Frame, **own: Any) -> _native.Table:
        """For a graph that brings its own nodes. Sets the keywords that say so, and returns the table of edges."""
        for key in ("nodes", "id", "ends"):
            if key in self.options:
                raise ValueError(f"{key}= does not apply to {kind}, which has its own nodes")
        self.options = {**own, **self.options, "nodes": self._keep("nodes", nodes)}
        self.options.update(id="id", ends=["source", "target"])
        return edges.table

    def _of_networkx(self, data: Any, keeps_direction: bool) -> _native.Source:
        found = _networkx.tables(data)
        # An undirected model may read a directed graph, as it would a file. The other way, half the edges would be lost.
        own = {"directed": found.is_directed and keeps_direction}
        edges = self._with_tables("a NetworkX graph", found.edges, found.nodes, **own)
        if found.graphs:
            return _native.Source.of_graphs(edges, found.graphs.table, self.options)
        return _native.Source.of_table(edges, self.options)

    def _of_typed_graph(self, data: Any, settings: Mapping[str, Any]) -> _native.Source:
        predicts_links = str(settings.get("task")).lower() == "link"
        # The columns of nodes are named after their types, and a label that is not named is one of them.
        labels_nodes = not predicts_links and "." in (settings["label"] or ".")
        self._types = _pyg.NodeTypes(data, keeps_mirrors=labels_nodes and bool(settings.get("directed")))
        edges, nodes, own = self._types.tables(predicts_links)
        return _native.Source.of_table(self._with_tables("HeteroData", edges, nodes, **own), self.options)

    def listed_ids(self, only: Any, label: str | None) -> StrPath | _native.Table | None:
        """The keyword `only`."""
        if self._types and label:
            only = self._types.ids_to_predict(label, None if only is None else _objects(only))
        if only is None or isinstance(only, str | os.PathLike):
            return only
        if _frames.is_frame(only):
            return _frames.read("only", only).table
        if not isinstance(only, Iterable):
            raise TypeError(f"only= takes a list of ids, a frame or a path, not a {type(only).__name__}")
        return _frames.of_columns("only", {"id": list(map(_networkx.plain_id, _objects(only)))}).table

    def listed_pairs(self, pairs: Any) -> StrPath | _native.Table | None:
        """The keyword `pairs`."""
        if pairs is None or isinstance(pairs, str | os.PathLike):
            return pairs
        if _frames.is_frame(pairs):
            if self._types:
                raise TypeError("for `HeteroData`, pairs= takes a list or an array of pairs, not a frame")
            return _frames.read("pairs", pairs).table
        return self._pairs("pairs", pairs).table

    def _pairs(self, name: str, pairs: Any) -> Frame:
        rows = _objects(pairs) if isinstance(pairs, Iterable) else []
        if not rows or any(not isinstance(row, list | tuple) or len(row) != 2 for row in rows):
            raise ValueError(f"{name}= must have at least one row, and two ids in each")
        own = {"source": [row[0] for row in rows], "target": [row[1] for row in rows]}
        if self._types:
            own = self._types.ids_of_ends(own)
        return _frames.of_columns(name, {end: list(map(_networkx.plain_id, ids)) for end, ids in own.items()}, own)

    def frame(self, results: Sequence[Mapping[str, Any]]) -> Any:
        """The columns that the compiled half gave, as a frame of the kind that came in."""
        library = self._library or _frames.default_library()
        if self._types:
            results = self._types.with_types(results)
        return library.frame(_results.columns(results, library, self._frames))


def _objects(values: Any) -> list[Any]:
    """The items of a list, an array, a tensor or a column, as Python's own objects."""
    for method in ("tolist", "to_pylist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    return [value.item() if isinstance(value, np.generic) else value for value in values]

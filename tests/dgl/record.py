"""Writes the files in this folder with DGL 2.1 and OGB 1.3.6, and records what their own loaders read from them.

Run it in this folder. `expected.json` has, for each file, the graphs as loaded: node counts, edges in the order of
their ids, and each tensor as rows of numbers.
"""

import gzip
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import dgl
import numpy as np
import torch
from dgl.data import graph_serialize
from ogb.io import DatasetSaver
from ogb.io import read_graph_raw as ogb_raw

HEADER_BYTES = 4096
BUYS = ("user", "buys", "item")
FOLLOWS = ("user", "follows", "user")


def rows(tensor: Any) -> Any:
    return torch.as_tensor(tensor).double().reshape(len(tensor), -1).tolist()


def columns(tensors: Any) -> dict[str, Any]:
    return {name: rows(tensor) for name, tensor in sorted(tensors.items()) if len(tensor)}


def describe(graph: Any) -> dict[str, Any]:
    """Version 1 has no names for types, and DGL calls its nodes `_U` on loading, where it has `_N` elsewhere."""
    nodes = {
        name.replace("_U", "_N"): {"count": graph.num_nodes(name), "columns": columns(graph.nodes[name].data)}
        for name in graph.ntypes
    }
    edges = {
        ":".join(relation).replace("_U", "_N"): {
            "ends": [ends.tolist() for ends in graph.edges(order="eid", etype=relation)],
            "columns": columns(graph.edges[relation].data),
        }
        for relation in graph.canonical_etypes
    }
    return {"nodes": nodes, "edges": edges}


def quarters(*shape: int) -> Any:
    return torch.randint(-8, 9, shape) / 4


def plain(num_nodes: int, num_edges: int) -> Any:
    graph = dgl.graph(tuple(torch.randint(num_nodes, (2, num_edges))), num_nodes=num_nodes)
    graph.ndata["feat"] = quarters(num_nodes, 2)
    graph.edata["weight"] = quarters(num_edges)
    return graph


def communities() -> Any:
    graph = plain(60, 150)
    part = torch.arange(60) % 5
    graph.ndata["label"] = (graph.ndata["feat"][:, 0] > 0).long()
    graph.ndata.update(train_mask=part < 3, val_mask=part == 3, test_mask=part == 4)
    return graph


def shop(num_users: int, id_type: Any) -> Any:
    """Its edges are unsorted and some repeat, one relation is empty, and one type has no edges."""
    edges = {
        BUYS: ([2, 0, 2, 1, 0], [1, 3, 1, 0, 0]),
        FOLLOWS: ([1, 0, 2], [0, 2, 2]),
        ("item", "follows", "user"): ([], []),
    }
    graph = dgl.heterograph(edges, {"user": num_users, "item": 5, "shelf": 2}, idtype=id_type)
    users = graph.nodes["user"].data
    users["feat"] = quarters(num_users, 2, 2)
    users["label"] = torch.arange(num_users) % 2
    users["train_mask"] = torch.arange(num_users) < 2
    users["test_mask"] = torch.arange(num_users) == 2
    for dtype in ["int8", "int16", "int32", "float16", "bfloat16", "float64"]:
        graph.nodes["item"].data[dtype] = (4 * quarters(5)).to(getattr(torch, dtype))
    graph.edges[BUYS].data["time"] = 2**60 + torch.arange(5)
    graph.edges[BUYS].data["rating"] = quarters(5)
    return graph


def save_version_1(path: str, graphs: list[Any], labels: dict[str, Any]) -> None:
    """DGL still has its first writer, which takes the graph structure of that time."""
    to_dgl = dgl.backend.zerocopy_to_dgl_ndarray
    saved = []
    for graph in graphs:
        index = dgl.graph_index.from_coo(graph.num_nodes(), *graph.edges(), readonly=True)
        tensors = [{name: to_dgl(tensor) for name, tensor in data.items()} for data in (graph.ndata, graph.edata)]
        saved.append(graph_serialize._CAPI_MakeGraphData(index, *tensors))
    graph_serialize._CAPI_SaveDGLGraphs_V0(path, saved, {name: to_dgl(value) for name, value in labels.items()})


def write_binary() -> None:
    dgl.save_graphs("plain.bin", [communities()])
    typed = shop(4, torch.int64)
    for formats in [["coo"], ["csr"], ["csc"], ["coo", "csr", "csc"]]:
        dgl.save_graphs(f"shop-{'-'.join(formats)}.bin", [typed], formats=formats)
    other = plain(3, 4)
    mixed = [shop(3, torch.int32), other, shop(5, torch.int64)]
    del mixed[0].nodes["user"].data["feat"]
    mixed[0].edges[BUYS].data["rating"] = quarters(5).double()
    dgl.save_graphs("mixed.bin", mixed, {"glabel": torch.tensor([1, 0, 1]), "sizes": torch.arange(7)})
    many = [plain(4, 7), plain(2, 1), plain(5, 9)]
    save_version_1("version-1.bin", many, {"label": torch.tensor([[0.5], [1.0], [2.0]])})
    split = {f"{part}_idx": torch.tensor([row]) for row, part in enumerate(["test", "train", "valid"])}
    dgl.save_graphs("many.bin", many, {"labels": torch.tensor([1, 0, 1]), **split})
    dgl.save_graphs("node-labels.bin", [plain(4, 7)], {"labels": torch.tensor([[3], [1], [2], [1]])})
    wider = plain(2, 1)
    wider.ndata["feat"] = quarters(2, 3)
    dgl.save_graphs("widths.dgl", [plain(1, 1), wider])
    # DGL fills the rest of its header with whatever was in memory.
    for path in [*Path().glob("*.bin"), *Path().glob("*.dgl")]:
        content = path.read_bytes()
        path.write_bytes(content[:32].ljust(HEADER_BYTES, b"\0") + content[HEADER_BYTES:])


def write_files(folder: str, files: dict[str, str]) -> None:
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode(), mtime=0) if name.endswith(".gz") else text.encode())


def record_csv_folder() -> Any:
    """DGL has no writer for these. It sorts the nodes by id, so they are listed in that order within each graph."""
    meta = """dataset_name: shop
node_data:
- {file_name: users.csv, ntype: user}
- {file_name: items.csv, ntype: item, node_id_field: sku}
edge_data:
- {file_name: buys.csv, etype: [user, buys, item]}
- {file_name: buys.csv, etype: [item, sold_to, user], src_id_field: dst_id, dst_id_field: src_id}
graph_data: {file_name: graphs.csv}
"""
    files = {
        "meta.yaml": meta,
        "graphs.csv": "graph_id,label\n7,1\n3,0\n",
        "users.csv": 'graph_id,node_id,feat\n3,0,"1,2"\n7,0,"3,4"\n3,5,"5,6"\n7,1,"7,8"\n7,2,"9,0"\n',
        "items.csv": "graph_id,sku,price\n3,0,1.5\n3,1,2\n7,1,0.25\n7,9,4\n",
        "buys.csv": "graph_id,src_id,dst_id,rating\n3,5,0,1\n7,2,9,2\n3,0,1,3\n7,0,1,4\n7,1,9,5\n",
    }
    write_files("shop", files)
    with tempfile.TemporaryDirectory() as scratch:
        loaded = dgl.data.CSVDataset(shutil.copytree("shop", Path(scratch, "shop")).as_posix())
        return [describe(graph) for graph in loaded.graphs]


def describe_ogb(graph: Any, labels: Any) -> Any:
    def pick(sources: dict[str, Any], owner: Any) -> Any:
        return columns({name: source[owner] for name, source in sources.items() if owner in source})

    of_nodes = {"feat": graph["node_feat_dict"], "node_year": graph["node_year"], "label": labels}
    of_edges = {"feat": graph["edge_feat_dict"] or {}, "edge_reltype": graph["edge_reltype"]}
    nodes = {
        name: {"count": int(count), "columns": pick(of_nodes, name)} for name, count in graph["num_nodes_dict"].items()
    }
    edges = {
        ":".join(relation): {"ends": ends.tolist(), "columns": pick(of_edges, relation)}
        for relation, ends in graph["edge_index_dict"].items()
    }
    return [{"nodes": nodes, "edges": edges}]


def record_ogb() -> dict[str, Any]:
    """The CSV layout is that of ogbn-mag, for which OGB has no writer. Its saver writes the same graph as archives."""
    writes = "raw/relations/author___writes___paper"
    cites = "raw/relations/paper___cites___paper"
    files = {
        "raw/num-node-dict": "author,paper\n2,4\n",
        "raw/triplet-type-list": "paper,cites,paper\nauthor,writes,paper\n",
        "raw/nodetype-has-label": "author,paper\nFalse,True\n",
        "raw/node-feat/paper/node-feat": "0.5,1\n2,3\n4,5\n6,7\n",
        "raw/node-feat/paper/node_year": "2015\n2019\n2018\n2016\n",
        "raw/node-label/paper/node-label": "1\n0\n2\n1\n",
        f"{writes}/edge": "1,3\n0,0\n1,2\n",
        f"{writes}/num-edge-list": "3\n",
        f"{writes}/edge_reltype": "0\n0\n0\n",
        f"{cites}/edge": "1,0\n2,3\n",
        f"{cites}/num-edge-list": "2\n",
        f"{cites}/edge_reltype": "1\n1\n",
        "split/time/nodetype-has-split": "author,paper\nFalse,True\n",
        "split/time/paper/train": "0\n3\n",
        "split/time/paper/valid": "2\n",
        "split/time/paper/test": "1\n",
    }
    write_files("ogb-csv", {f"{name}.csv.gz": text for name, text in files.items()})
    [graph] = ogb_raw.read_csv_heterograph_raw("ogb-csv/raw", False, ["node_year"], ["edge_reltype"])
    labels = ogb_raw.read_node_label_hetero("ogb-csv/raw")
    parts = ogb_raw.read_nodesplitidx_split_hetero("ogb-csv/split/time")
    assert [part["paper"].tolist() for part in parts] == [[0, 3], [2], [1]]

    with tempfile.TemporaryDirectory() as scratch:
        saver = DatasetSaver("ogbn-papers", True, 1, root=f"{scratch}/saved")
        # OGB's CSV loader takes the wrong rows of a typed graph's edge features, so only the archives have some.
        edge_features = {("paper", "cites", "paper"): np.array([[0.25], [0.5]])}
        saver.save_graph_list([{**graph, "edge_feat_dict": edge_features}])
        saver.save_target_labels(labels)
        shutil.copytree(saver.raw_dir, "ogb-npz/raw", dirs_exist_ok=True)
    [saved] = ogb_raw.read_binary_heterograph_raw("ogb-npz/raw")
    return {
        "ogb-csv": describe_ogb(graph, labels),
        "ogb-npz": describe_ogb(saved, dict(np.load("ogb-npz/raw/node-label.npz"))),
    }


def main() -> None:
    torch.manual_seed(0)
    write_binary()
    expected = {"shop": record_csv_folder(), **record_ogb()}
    for path in Path().glob("*.bin"):
        expected[path.name] = [describe(graph) for graph in dgl.load_graphs(str(path))[0]]
    Path("expected.json").write_text(json.dumps(expected, sort_keys=True, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()

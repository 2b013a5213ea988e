"""Graphs of NetworkX and PyG."""

import networkx as nx
import numpy as np
import pytest

import sinew_gnn as sinew


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture(scope="module")
def pyg(torch):
    return pytest.importorskip("torch_geometric.data")


def test_a_networkx_graph_gives_the_model_of_its_graphml_file(tmp_path, quick):
    graph = nx.karate_club_graph()
    nx.set_node_attributes(graph, {node: node / 8 for node in range(30)}, "age")
    graph.add_node(34, club="Officer")
    nx.write_graphml(graph, tmp_path / "club.graphml")
    keywords = {"label": "club", "numeric": "age", "weight": "weight", **quick}
    expected = sinew.train(tmp_path / "club.graphml", **keywords).predict(tmp_path / "club.graphml", quiet=True)
    assert sinew.train(graph, **keywords).predict(graph, quiet=True).equals(expected)


def test_nodes_come_back_as_the_objects_that_they_are(quick):
    grid = nx.grid_2d_graph(6, 6)
    for node in grid:
        grid.nodes[node].update(left=node[0] < 3, id="an attribute")
    model = sinew.train(grid, label="left", **quick)
    assert list(model.predict(grid).id) == list(grid)
    assert list(model.predict(grid, only=[(5, 1), (0, 0)]).id) == [(5, 1), (0, 0)]
    links = sinew.train(grid, task="link", **quick).predict(grid, pairs=[((0, 0), (1, 1))])
    assert (links.source[0], links.target[0]) == ((0, 0), (1, 1))


def test_direction_and_parallel_edges_follow_the_graph(quick):
    edges = [(1, 2), (2, 1), (1, 2), (2, 3)]
    sizes = [
        (it.directed, it.edges) for it in map(sinew.info, [nx.MultiDiGraph(edges), nx.DiGraph(edges), nx.Graph(edges)])
    ]
    assert sizes == [(True, 4), (True, 3), (False, 2)]
    club = nx.karate_club_graph()
    directed = sinew.train(club.to_directed(), label="club", **quick)
    with pytest.raises(ValueError, match="directed"):
        directed.predict(club)


def test_a_list_of_networkx_graphs_is_classified(quick):
    graphs = [(nx.star_graph if it % 2 else nx.cycle_graph)(4 + it // 2) for it in range(40)]
    for position, graph in enumerate(graphs):
        graph.graph["shape"] = "star" if position % 2 else "ring"
    scores = sinew.train(graphs, label="shape", **{**quick, "epochs": 60}).predict(graphs)
    assert list(scores.id) == list(range(40))
    assert (scores.prediction == [graph.graph["shape"] for graph in graphs]).mean() > 0.9


def test_pyg_data_gives_the_model_of_its_npz_file(pyg, torch, tmp_path, quick, saved):
    rng = np.random.default_rng(0)
    nodes = np.arange(60)
    arrays = {
        "edge_index": rng.integers(0, 59, (2, 200)),
        "edge_attr": rng.random((200, 2), "float32"),
        "x": rng.random((60, 5), "float32"),
        "y": nodes % 3,
        "train_mask": nodes < 30,
        "val_mask": (nodes >= 30) & (nodes < 40),
        "test_mask": nodes >= 45,
    }
    np.savez(tmp_path / "data.npz", **arrays)
    data = pyg.Data(**{key: torch.from_numpy(array) for key, array in arrays.items()})
    data.x = data.x.T.contiguous().T.requires_grad_()
    model = sinew.train(data, **quick)
    assert saved(model) == saved(sinew.train(tmp_path / "data.npz", **quick))
    assert model.report.splits["test"]["count"] == 15
    assert list(model.predict(data, only=torch.tensor([59, 3])).id) == [59, 3]


def test_a_list_of_pyg_data_is_classified(pyg, torch, quick):
    path = torch.tensor([[0, 1], [1, 2]])
    graphs = [pyg.Data(x=torch.full((3, 2), it % 2.0), edge_index=path, y=torch.tensor([it % 2])) for it in range(40)]
    model = sinew.train(graphs, **{**quick, "epochs": 60})
    assert list(model.predict(graphs).prediction) == [0, 1] * 20
    assert list(model.predict(graphs[1:2]).prediction) == [1]


@pytest.fixture
def papers(pyg, torch):
    """A paper's field shows only in the features of its author."""
    data = pyg.HeteroData()
    paper = torch.arange(120)
    data["author"].x = (torch.arange(20) % 2).float()[:, None].repeat(1, 3)
    data["paper"].x = torch.rand(120, 2, generator=torch.Generator().manual_seed(0))
    data["paper"].y = paper % 2
    data["paper"].train_mask = paper < 70
    data["paper"].val_mask = (paper >= 70) & (paper < 90)
    data["paper"].test_mask = paper >= 90
    data["author", "writes", "paper"].edge_index = torch.stack([paper % 20, paper])
    data["paper", "rev_writes", "author"].edge_index = torch.stack([paper, paper % 20])
    return data


@pytest.mark.parametrize("with_venues", [False, True])
def test_hetero_data_predicts_the_type_that_has_labels(papers, torch, quick, with_venues):
    if with_venues:
        papers["venue"].num_nodes = 3
        papers["paper", "in", "venue"].edge_index = torch.stack([torch.arange(120), torch.arange(120) % 3])
    model = sinew.train(papers, **{**quick, "epochs": 80})
    assert model.report.splits["test"]["count"] == 30
    assert model.report.metrics["accuracy"] > 0.9
    scores = model.predict(papers)
    assert (list(scores), list(scores.id)) == (["id", "prediction", "p_0", "p_1"], list(range(120)))
    assert list(model.predict(papers, only=[7]).id) == [7]
    assert model.embed(papers).groupby("type").id.max().to_dict() == {
        it: papers[it].num_nodes - 1 for it in papers.node_types
    }


def test_directed_hetero_data_keeps_its_reverse_relations_unless_edges_are_predicted(papers, torch, quick):
    papers["writes"].first = torch.arange(120) % 2
    assert sinew.info(papers, directed=True).edges == 240
    assert sinew.info(papers, directed=True, label="first").edges == 120
    model = sinew.train(papers, label="paper.y", directed=True, **quick)
    before = model.embed(papers).query("type == 'author'").filter(regex="^e")
    papers["paper"].x = papers["paper"].x.flip(0)
    assert not np.allclose(model.embed(papers).query("type == 'author'").filter(regex="^e"), before)


def test_a_list_of_hetero_data_is_refused(papers):
    with pytest.raises(TypeError, match="pass one graph"):
        sinew.info([papers, papers])


def test_hetero_data_recommends_without_seeing_the_reverse_edges(papers, quick):
    assert sinew.info(papers).edges == 120
    model = sinew.train(papers, task="link", **quick)
    top = model.predict(papers, top=3)
    assert (list(top), sorted(set(top.source)), len(top)) == (["source", "target", "score"], list(range(20)), 60)
    assert (top.target % 20 != top.source).all()
    assert np.allclose(model.predict(papers, pairs=top[["source", "target"]].to_numpy()).score, top.score)

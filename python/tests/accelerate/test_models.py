"""What `accelerate` does to a model, the graphs that it keeps, and when it stands aside."""

import copy
import gc
import inspect
import io
import multiprocessing
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from comparing import NODES, WIDTH, assert_same, fast, features, random_edges

# isort: split
import torch_geometric
import torch_geometric.nn as gnn
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.utils import to_torch_csr_tensor

from sinew_gnn import _native
from sinew_gnn.torch import _graph, _threads, accelerate, report, restore


def network():
    torch.manual_seed(0)
    return gnn.GAT(WIDTH, WIDTH, 2, heads=2).double()


def reasons(layer, *inputs, **options):
    (told,) = assert_same(layer, *inputs, **options)
    assert not told.fused
    return " ".join(told.reasons)


def test_the_model_keeps_its_parameters_and_looks():
    model = network()
    parameters = list(model.parameters())
    before = (repr(model), list(model.state_dict()), inspect.signature(model.convs[0].forward))
    attributes = set(vars(model.convs[0]))
    assert accelerate(accelerate(model), min_edges=8) is model
    model(features(), random_edges())
    assert all(new is old for new, old in zip(model.parameters(), parameters, strict=True))
    assert (repr(model), list(model.state_dict()), inspect.signature(model.convs[0].forward)) == before
    assert set(vars(model.convs[0])) == attributes
    assert type(model.convs[0]).__mro__[1] is gnn.GATConv
    assert type(restore(model).convs[0]) is gnn.GATConv
    assert b"sinew" not in pickle.dumps(model)


def saved_and_loaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, saved_and_loaded])
def test_a_copy_is_accelerated_and_has_its_own_parameters(duplicate):
    model = fast(network())
    expected = model(features(), random_edges())
    other = duplicate(model)
    model.reset_parameters()
    assert torch.equal(other(features(), random_edges()), expected)
    assert all(layer.fused for layer in report(other).values())


def test_a_pickle_loads_in_a_new_process(tmp_path):
    model = fast(network())
    torch.save((model, features(), random_edges(), model(features(), random_edges())), tmp_path / "saved")
    script = f"""
import sys; sys.path[:0] = {sys.path!r}
import compat, torch
model, x, edges, expected = torch.load(sys.argv[1], weights_only=False)
from sinew_gnn.torch import report
assert torch.allclose(model(x, edges), expected) and report(model)["convs.0"].fused
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "saved"], check=True)


def test_lazy_sizes_and_to_hetero_work():
    relations = [("a", "x", "b"), ("b", "y", "a")]
    model = gnn.to_hetero(fast(gnn.GraphSAGE((-1, -1), 8, 2)), (["a", "b"], relations))
    inputs = (
        {"a": features(dtype=torch.float32), "b": features(25, 3, dtype=torch.float32)},
        dict(zip(relations, [random_edges(NODES, 25), random_edges(25, NODES)])),
    )
    model(*inputs)  # PyG sets the sizes in a hook.
    out = model(*inputs)
    assert [bool(layer.fused) for layer in report(model).values()] == [True] * 4
    torch.testing.assert_close(out, restore(model)(*inputs))


def test_the_report_tells_what_happened():
    model = torch.nn.ModuleDict({"small": gnn.SimpleConv(), "fused": gnn.SimpleConv("mean"), "idle": gnn.SimpleConv()})
    assert report(model)["idle"].reasons == ["it is not accelerated"]
    accelerate(model, min_edges=100)
    model["small"](features(), random_edges(count=99))
    model["fused"](features(), random_edges(count=100))
    assert str(report(model)).splitlines() == [
        "small: SimpleConv",
        "  in PyTorch: it was given no edge index of 100 edges or more",
        "fused: SimpleConv",
        "  fused: gather, sum, mean",
        "idle: SimpleConv",
        "  in PyTorch: it has not been called",
    ]


@pytest.mark.parametrize(
    ("nodes", "edges", "width", "is_fused"),
    [(1000, 30_000, 64, False), (1000, 40_000, 64, True), (1000, 40_000, 4, False), (19_000, 40_000, 64, False)],
)
def test_by_default_only_what_gains_is_fused(nodes, edges, width, is_fused):
    layer = accelerate(gnn.SimpleConv())
    layer(torch.ones(nodes, width), random_edges(nodes, nodes, edges))
    assert bool(report(layer)[""].fused) == is_fused


def test_wrong_arguments_are_named():
    with pytest.raises(TypeError, match="torch.nn.Module"):
        accelerate(gnn.GCNConv)
    with pytest.raises(ValueError, match="min_edges"):
        accelerate(network(), min_edges=0)


def test_a_graph_is_sorted_once_for_all_layers_and_calls(monkeypatch):
    made = []
    edges = _native.Edges
    monkeypatch.setattr(_native, "Edges", lambda *arguments: made.append(1) or edges(*arguments))
    model = fast(network())
    for _ in range(3):
        model(features(), random_edges(seed=91)).sum().backward()
    assert len(made) == 1


def test_graphs_are_not_kept_for_ever():
    gc.collect()
    before = len(_graph._graphs)
    layer = fast(gnn.SimpleConv())
    for seed in range(100, 120):
        layer(features(), random_edges(seed=seed))
    assert len(_graph._graphs) == before + 3
    del layer
    gc.collect()
    assert len(_graph._graphs) == before


@pytest.mark.parametrize("view", [lambda edges: edges, lambda edges: edges.data, torch.Tensor.numpy])
def test_a_change_of_the_graph_in_place_is_noticed(view):
    def run(layer, x, edges):
        before = layer(x, edges).detach()
        view(edges)[0, 345] = NODES - 1
        after = layer(x, edges)
        assert not torch.equal(before, after)
        return after

    assert_same(gnn.SimpleConv(), features(), random_edges(), run=run)


def test_a_change_of_the_graph_within_a_call_is_noticed():
    class Rewiring(gnn.MessagePassing):
        def forward(self, x, edge_index):
            first = self.propagate(edge_index, x=x.detach())
            edge_index.data[1, :100] = 0
            return first + self.propagate(edge_index, x=x)

    assert_same(Rewiring(), features(), random_edges())


def test_strided_inputs_are_read_as_they_look():
    def run(layer, x, edges):
        return layer(x.T[:, ::2], edges.T)

    (told,) = assert_same(gnn.SimpleConv(), features(WIDTH, NODES), random_edges().T.contiguous(), run=run)
    assert told.fused


@pytest.mark.parametrize(("row", "id"), [(0, NODES), (0, -1), (1, NODES), (1, -1)])
def test_an_id_out_of_range_raises_pygs_error(row, id):
    edges = random_edges()
    edges[row, 5] = id
    errors = []
    for layer in (gnn.SimpleConv(), fast(gnn.SimpleConv())):
        with pytest.raises((IndexError, ValueError, RuntimeError)) as raised:
            layer(features(), edges)
        errors.append(repr(raised.value))
    assert errors[0] == errors[1]


def test_a_graph_without_edges_runs_in_pytorch():
    assert "no edge index" in reasons(gnn.SAGEConv(WIDTH, 4).double(), features(), random_edges(count=0))


def test_other_types_run_in_pytorch():
    assert "bfloat16" in reasons(gnn.SimpleConv(), features(dtype=torch.bfloat16), random_edges(), tolerance=0)
    assert "no floats" in reasons(gnn.SimpleConv(), features().long(), random_edges())

    class Gather(gnn.MessagePassing):
        def forward(self, x, edge_index):
            return x[edge_index[0]]

    assert "int64" in reasons(Gather(), features(), random_edges().int())


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize(
    "convert", [torch_geometric.EdgeIndex, lambda edges: to_torch_csr_tensor(edges, size=NODES).double()]
)
def test_other_forms_of_a_graph_run_in_pytorch(convert):
    assert reasons(gnn.SimpleConv(), features(), run=lambda layer, x: layer(x, convert(random_edges())))


def test_other_devices_run_in_pytorch():
    layer = fast(gnn.SimpleConv())
    assert layer(features().to("meta"), random_edges().to("meta")).is_meta
    assert report(layer)[""].reasons == ["the graph is on the device meta"]


def test_autocast_runs_in_pytorch():
    def run(layer, *inputs):
        with torch.autocast("cpu"):
            return layer(*inputs)

    assert "autocast" in reasons(gnn.GATConv(WIDTH, 4), features(dtype=torch.float32), random_edges(), run=run)


def test_torch_func_runs_in_pytorch():
    def run(layer, x, edges):
        return torch.func.grad(lambda x: layer(x, edges).square().sum())(x)

    assert "torch.func" in reasons(gnn.SimpleConv(), features(), random_edges(), run=run)


def test_torch_compile_takes_the_whole_layer():
    def run(layer, *inputs):
        return torch.compile(layer, backend="eager", fullgraph=True)(*inputs)

    (told,) = assert_same(gnn.SAGEConv(WIDTH, 4).double(), features(), random_edges(), run=run)
    assert not told.fused


def test_torchscript_takes_the_whole_layer():
    def run(layer, *inputs):
        return torch.jit.script(layer)(*inputs)

    assert_same(gnn.GCNConv(WIDTH, 4).double(), features(), random_edges(), run=run)


@pytest.mark.parametrize("method", ["propagate", "message", "aggregate", "edge_update"])
def test_a_layer_with_hooks_runs_in_pytorch(method):
    layer = gnn.GATConv(WIDTH, 4).double()
    getattr(layer, f"register_{method}_forward_hook")(lambda layer, inputs, output: output * 2)
    assert "hooks" in reasons(layer, features(), random_edges())


def test_hooks_inside_a_layer_stop_fusion_and_those_around_it_do_not():
    layer = gnn.EdgeConv(torch.nn.Linear(2 * WIDTH, 4)).double()
    layer.register_forward_hook(lambda layer, inputs, output: output * 2)
    assert assert_same(layer, features(), random_edges())[0].fused
    layer.nn.register_full_backward_hook(lambda layer, inputs, outputs: (inputs[0] * 2,))
    assert "hooks" in reasons(layer, features(), random_edges())


def test_an_explanation_runs_in_pytorch_and_fusion_resumes_after_it():
    def run(layer, x, edges, mask):
        set_masks(layer, mask, edges)
        explained = layer(x, edges)
        assert not report(layer)[""].fused
        clear_masks(layer)
        return explained, layer(x, edges)

    (told,) = assert_same(gnn.SAGEConv(WIDTH, 4).double(), features(), random_edges(), features(700), run=run)
    assert told.fused


def large_step(model, seed):
    """Large enough for Sinew to use its threads."""
    x = features(2000, WIDTH)
    out = model(x, random_edges(2000, 2000, 40_000, seed))
    assert all(layer.fused for layer in report(model).values())
    return out.detach(), torch.autograd.grad(out.square().sum(), x)[0]


@pytest.fixture
def two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


def test_several_threads_share_a_model(two_threads):
    model = fast(network())
    expected = [large_step(copy.deepcopy(model), seed % 3) for seed in range(8)]

    def work(seed):
        x = features(2000, WIDTH)
        out = model(x, random_edges(2000, 2000, 40_000, seed % 3))
        return out.detach(), torch.autograd.grad(out.square().sum(), x)[0]

    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(list(pool.map(work, range(8))), expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system has no fork")
def test_workers_of_a_data_loader_run_a_model_after_fork(two_threads):
    model = fast(network())
    expected = [large_step(model, seed) for seed in range(3)]
    loader = torch.utils.data.DataLoader(
        range(3),
        batch_size=None,
        collate_fn=lambda seed: large_step(model, seed),
        num_workers=2,
        multiprocessing_context="fork",
        timeout=120,
    )
    torch.testing.assert_close([tuple(result) for result in loader], expected)


def test_pytorchs_threads_sleep_while_sinew_has_the_cores_and_keep_their_setting():
    openmp = _threads._spinning_openmp()
    if openmp is None or torch.get_num_threads() == 1:
        pytest.skip("PyTorch has no threads that spin for long")
    before = openmp.kmp_get_blocktime()
    torch.ones(1 << 20).sum()
    assert _threads.take_threads() == torch.get_num_threads()
    start = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - start < 0.05
    assert openmp.kmp_get_blocktime() == before

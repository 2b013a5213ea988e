"""A layer cannot tell that its messages are computed late."""

import copy
import gc
import pickle
import weakref

import pytest
import torch
from comparing import EDGES, NODES, WIDTH, Custom, assert_same, fast, features, random_edges, report

# isort: split
import torch_geometric.nn as gnn
from torch.utils.checkpoint import checkpoint
from torch_geometric.utils import scatter, softmax


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context, x, how):
        if how == "in place":
            context.mark_dirty(x.mul_(3))
        context.save_for_backward(x)
        return {"new": lambda: x * 2, "view": lambda: x.view_as(x), "self": x.contiguous}.get(how, lambda: x)()

    @staticmethod
    def backward(context, gradient):
        return -gradient * context.saved_tensors[0], None


def write_to_a_message(layer, a, b, index):
    earlier = b + a
    b[:, 0] = 5
    return earlier * b


def write_through_a_view(layer, a, b, index):
    message = a + b
    view = message.view(-1, 4, 4)
    view.mul_(2)
    return message + a


def write_under_a_view(layer, a, b, index):
    message = a + b
    view = message[:, :4]
    message += 1
    return view


def write_to_an_operand(layer, a, b, index):
    shift = torch.ones(WIDTH, dtype=a.dtype)
    message = a + shift
    shift.data.mul_(5)
    other = b + shift
    torch.add(shift, 1, out=shift)
    third = b - shift
    shift.numpy()[0] = 9
    return message * other * third


def write_to_the_result_of_a_reduction(layer, a, b, index):
    sums = scatter(a * b, index, 0, NODES)
    sums[0] = 1
    return sums[index] * b


def without_gradients(layer, a, b, index):
    early = a * b
    with torch.no_grad():
        gate = early.sigmoid()
    return gate * early


def with_gradients_off_and_on(layer, a, b, index):
    a = a.cumsum(1)
    b = b.cumsum(1)
    with torch.no_grad():
        gate = layer.lin(a).sigmoid()
    return gate * layer.lin(b)


def with_a_hook(layer, a, b, index):
    message = a * b
    message.register_hook(lambda gradient: gradient * 2)
    return message + b


def with_an_inner_gradient(layer, a, b, index):
    offset = a - b
    energy = scatter(offset.square().sin(), index, 0, NODES).sum()
    return torch.autograd.grad(energy, offset, create_graph=True)[0] * b


def after_a_function_in_place(layer, a, b, index):
    message = a + b
    Reverse.apply(message, "in place")
    return message * a


def in_cpp(layer, a, b, index):
    message = a * b
    with torch._C.DisableTorchFunction():
        result = message.cumsum(1)
    return result + message


def almost_a_softmax(layer, a, b, index):
    scores = a * b
    weights = (scores - scatter(scores, index, 0, NODES, "max")[index]).exp()
    return weights / (scatter(weights, index, 0, NODES) + 0.5)[index]


MESSAGES = [
    write_to_a_message,
    write_through_a_view,
    write_under_a_view,
    write_to_an_operand,
    write_to_the_result_of_a_reduction,
    without_gradients,
    with_gradients_off_and_on,
    with_a_hook,
    with_an_inner_gradient,
    after_a_function_in_place,
    in_cpp,
    almost_a_softmax,
]


@pytest.mark.parametrize("message", MESSAGES, ids=lambda message: message.__name__)
def test_a_message_is_the_same(message):
    assert_same(Custom(message), features(), random_edges())


@pytest.mark.parametrize("how", ["new", "view", "self", "argument"])
def test_an_autograd_function_keeps_its_gradient(how):
    assert_same(Custom(lambda layer, a, b, index: Reverse.apply(b, how) * a + b), features(), random_edges())


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpoints_work_around_a_layer_and_inside_it(reentrant):
    def message(layer, a, b, index):
        return checkpoint(lambda x: layer.lin(x).tanh(), (a * b).sin(), use_reentrant=reentrant) * b

    def run(layer, *inputs):
        return checkpoint(layer, *inputs, use_reentrant=reentrant)

    assert_same(Custom(message), features(), random_edges())
    (layer,) = assert_same(gnn.GATConv(WIDTH, 4, 2, dropout=0.3).double(), features(), random_edges(), run=run)
    assert layer.fused


@pytest.mark.parametrize("kind", [gnn.GATConv, gnn.GATv2Conv, gnn.TransformerConv])
def test_returned_attention_is_an_ordinary_tensor_on_the_gradients_way(kind):
    def run(layer, x, edges):
        out, (edges, weights) = layer(x, edges, return_attention_weights=True)
        return out, edges, weights, torch.autograd.grad(out.square().sum(), weights, retain_graph=True)

    (layer,) = assert_same(kind(WIDTH, 8, 2).double(), features(), random_edges(), run=run)
    assert layer.fused


def test_a_kept_value_is_an_ordinary_tensor_on_the_gradients_way():
    def message(layer, a, b, index):
        layer.kept = [softmax((a * b).sum(1), index, num_nodes=NODES).unsqueeze(1), (a - b).exp()]
        return layer.kept[0] * layer.kept[1]

    def run(layer, x, edges):
        out = layer(x, edges).relu()
        copies = pickle.loads(pickle.dumps([value.detach() for value in layer.kept]))
        return out, layer.kept, copies, torch.autograd.grad(out.sum(), layer.kept, retain_graph=True)

    assert_same(Custom(message), features(), random_edges(), run=run)


def test_inputs_and_outputs_may_change_in_place_before_backward():
    def run(layer, x, edges):
        h = x * 2
        h += layer(h, edges).mul_(3).relu_()
        return h

    for aggr in ("sum", "mean"):
        assert_same(gnn.SimpleConv(aggr), features(), random_edges(), run=run)


@pytest.mark.parametrize("is_tracked", [False, True])
def test_the_winner_of_a_maximum_is_found_by_comparing(is_tracked):
    def message(layer, a, b, index):
        scores = layer.lin(a + b).tanh()
        wins = scores == scatter(scores, index, 0, NODES, "max")[index]
        return wins.double() * b

    assert_same(Custom(message).requires_grad_(is_tracked), features().requires_grad_(is_tracked), random_edges())


def test_what_follows_a_sum_joins_its_expression():
    (layer,) = assert_same(gnn.SAGEConv(WIDTH, 4).double(), features(), random_edges())
    assert layer.fused == [("gather", "sum", "mean", "linear", "linear", "add")]


def test_a_sum_that_is_used_twice_is_computed_once():
    class Twice(gnn.MessagePassing):
        def forward(self, x, edge_index):
            first, second = self.propagate(edge_index, x=x).relu().chunk(2, dim=1)
            return first + 1, second * 2

    (layer,) = assert_same(Twice(), features(), random_edges())
    assert layer.fused == [("gather", "sum", "relu")]


def test_as_many_nodes_as_edges_are_not_confused():
    class Mixing(gnn.MessagePassing):
        def forward(self, x, edge_index):
            mixed = self.propagate(edge_index, x=x) * x[edge_index[1]]
            return scatter(self.propagate(edge_index, x=mixed) + 2 * x, edge_index[0], 0, NODES)

    assert_same(Mixing(), features(), random_edges(count=NODES))


def test_a_users_own_reduction_is_fused():
    class Own(gnn.MessagePassing):
        def forward(self, x, edge_index):
            source, destination = edge_index
            return x.clone().index_add_(0, source, (x[source] - x[destination]).abs())

    (layer,) = assert_same(Own(), features(), random_edges())
    assert layer.fused == [("gather", "gather", "sub", "abs", "sum")]


def test_edges_that_are_no_argument_are_fused_from_propagate_on():
    class Fixed(gnn.MessagePassing):
        def forward(self, x):
            return self.propagate(random_edges(), x=x)

    (layer,) = assert_same(Fixed(), features())
    assert layer.fused == [("gather", "sum")]


def test_edge_updater_alone_returns_an_ordinary_tensor():
    def run(layer, x, edges):
        return layer.edge_updater(edges, x=(x, x), edge_attr=None)

    (layer,) = assert_same(gnn.GATv2Conv(WIDTH, 8, 2).double(), features(NODES, 2, 8), random_edges(), run=run)
    assert layer.fused


@pytest.mark.parametrize("kind", [gnn.GATConv, gnn.GCNConv, gnn.TransformerConv, gnn.ResGatedGraphConv])
def test_second_derivatives_are_the_same(kind):
    def run(layer, x, edges):
        return torch.autograd.grad(layer(x, edges).sin().sum(), x, create_graph=True)

    assert_same(kind(WIDTH, WIDTH).double(), features(), random_edges(), run=run)


def test_a_second_derivative_refuses_an_input_that_was_changed():
    x = features()
    h = x * 2
    out = fast(Custom(lambda layer, a, b, index: a * b))(h, random_edges())
    h += 1
    with pytest.raises(RuntimeError, match="inplace"):
        torch.autograd.grad(out.sum(), x, create_graph=True)


def test_a_batch_of_gradients_is_the_same():
    def run(layer, x, edges):
        out = layer(x, edges)
        return torch.autograd.grad(out, x, features(3, *out.shape).detach(), is_grads_batched=True)

    assert_same(gnn.GATConv(WIDTH, 4).double(), features(), random_edges(), run=run)


def test_backward_runs_twice_only_if_the_graph_is_retained():
    x = features()
    loss = fast(gnn.SimpleConv("max"))(x, random_edges()).sum()
    (first,) = torch.autograd.grad(loss, x, retain_graph=True)
    assert torch.equal(torch.autograd.grad(loss, x)[0], first)
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_layer_is_fused_without_gradients(mode):
    def run(layer, x, edges):
        with mode():
            return layer.eval()(x.clone(), edges.clone())

    for layer in (gnn.GATConv(WIDTH, 4), gnn.GCNConv(WIDTH, 4), gnn.EdgeConv(gnn.MLP([2 * WIDTH, 8, 8]))):
        (told,) = assert_same(layer.double(), features(), random_edges(), run=run)
        assert told.fused and not told.reasons


def test_a_step_leaves_nothing_for_the_garbage_collector():
    layer = fast(gnn.TransformerConv(WIDTH, 4, 2, edge_dim=3).double())
    layer(features(), random_edges(), features(EDGES, 3))
    gc.collect()
    gc.disable()
    try:
        for runs_backward in (False, True):
            attributes = features(EDGES, 3)
            out = layer(features(), random_edges(), attributes)
            if runs_backward:
                out.sum().backward()
            references = [weakref.ref(attributes), weakref.ref(out)]
            del attributes, out
            assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_an_interrupt_leaves_pytorch_as_it_was():
    def message(layer, a, b, index):
        layer.kept = a * b
        raise KeyboardInterrupt

    layer = fast(Custom(message))
    x = features()
    edges = random_edges()
    with pytest.raises(KeyboardInterrupt):
        layer(x, edges)
    assert not torch.overrides._get_current_function_mode_stack()
    assert torch.equal(layer.kept, x[edges[0]] * x[edges[1]])
    other = copy.deepcopy(fast(gnn.SimpleConv()))
    other(x, edges)
    assert report(other)[""].fused

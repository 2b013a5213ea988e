"""Each rule gives PyTorch's values and gradients, and whatever has no rule runs in PyTorch."""

from random import Random

import pytest
import torch
import torch.nn.functional as F
from comparing import EDGES, NODES, WIDTH, Custom, assert_same, fast, features, random_edges

MATRIX = features(WIDTH, 5, seed=2).detach()
PER_EDGE = features(EDGES, WIDTH, seed=3).detach()
KINDS = torch.arange(EDGES) % 3


def heads(x):
    return x.view(-1, 4, 4)


# Each takes the rows of an edge's two ends. Many are whole numbers, so that there are ties and zeros.
FUSED = {
    **{
        function.__name__: lambda a, b, function=function: function(a - b)
        for function in (
            *(torch.neg, torch.abs, torch.exp, torch.expm1, torch.sin, torch.cos, torch.tanh, torch.sigmoid),
            *(torch.erf, torch.square, torch.clone, F.relu, F.silu, F.mish, F.logsigmoid, F.selu, F.elu, F.gelu),
            *(F.leaky_relu, F.softplus, F.normalize),
        )
    },
    **{
        function.__name__: lambda a, b, function=function: function((a * b).abs() + 0.5)
        for function in (torch.sqrt, torch.rsqrt, torch.log, torch.log1p, torch.reciprocal)
    },
    "operators": lambda a, b: (1 - a) * 2 + 3 / (b**2 + 1) - (-a) / 4 + torch.add(a, b, alpha=3),
    "powers": lambda a, b: (a - b) ** 3 + (a * a + 1).pow(0.5) + (b * b + 1) ** -1.5 + a**0 + b**1,
    "comparisons": lambda a, b: (a > b) * a + b * (a <= 0) + ((a == b) | ~(a != 0) & (b >= 1)) * a + (a < b) * b,
    "where": lambda a, b: torch.where(a > b, a, 0.5) + torch.where(PER_EDGE > 0, a, b) + a.masked_fill(b > 0, 2),
    "maximum": lambda a, b: torch.maximum(a, b) + 2 * torch.min(a, b),
    "clamp": lambda a, b: a.clamp(-1, 1) + b.clamp(min=0) * 2 + a.clamp(max=0) * 3 + a.clamp_min(1) + b.clamp_max(0),
    "softplus with a threshold": lambda a, b: F.softplus(a + b, threshold=1),
    "prelu": lambda a, b: F.prelu(a + b, MATRIX[:, 0]),
    "detach": lambda a, b: a.detach() * b,
    "conversions that change nothing": lambda a, b: a.double().to("cpu").type_as(PER_EDGE) * b.contiguous(),
    "sums": lambda a, b: heads(a * b).sum(1) + heads(a).mean((1, 2), keepdim=True)[:, 0] + heads(b).sum(dim=-1),
    "norms": lambda a, b: (a - b).norm(dim=1, keepdim=True) + torch.linalg.norm(a, dim=-1)[:, None],
    "max along a row": lambda a, b: (a + b).max(1, keepdim=True).values + 2 * heads(a).min(dim=2)[0],
    "softmax along a row": lambda a, b: (a * b).softmax(-1) + F.log_softmax(heads(a + b), dim=1).flatten(1),
    "layer norm": lambda a, b: F.layer_norm(a * b + PER_EDGE, [WIDTH], MATRIX[:, 0], MATRIX[:, 1]),
    "products": lambda a, b: (a * b) @ MATRIX + torch.mm(a, MATRIX) + (b @ MATRIX[:, 0]).unsqueeze(1),
    "a product for each head": lambda a, b: heads(a + b) @ MATRIX[:4],
    "a product for each edge": lambda a, b: torch.bmm(heads(a), heads(b).transpose(1, 2)) + heads(PER_EDGE) @ heads(a),
    "several products for each edge": lambda a, b: a.view(-1, 2, 2, 4) @ b.view(-1, 2, 4, 2),
    "a lookup": lambda a, b: MATRIX.T[KINDS] * a + b,
    "slices": lambda a, b: a[:, 2:6] * b[..., -4:] + heads(a)[:, -1] + heads(b)[:, None, :, 0].squeeze(1),
    "splits": lambda a, b: a.chunk(3, 1)[2] * b.split([12, 4], dim=-1)[1] + torch.split(a, 4, 1)[1],
    "joins": lambda a, b: torch.stack([torch.cat([a, PER_EDGE], 1), torch.cat((b, a), dim=-1)], -1),
    "repeats": lambda a, b: a[:, :4].repeat(1, 4) * b[:, :1].expand(-1, WIDTH) + heads(a).permute(0, 2, 1).flatten(1),
    "dropout": lambda a, b: F.dropout(a * b, 0.4) + F.dropout(a, 0.4, training=False),
    "in place": lambda a, b: F.relu((a * b).add_(a).mul_(2), inplace=True),
}

NOT_FUSED = {
    "atan2": lambda a, b: torch.atan2(a, b * b + 1) * b,
    "cumsum": lambda a, b: (a * b).cumsum(0),
    "mean": lambda a, b: a - (a * b).mean(0) + b.mean(),
    "softmax": lambda a, b: (a * b).softmax(0),
    "view": lambda a, b: (a.view(-1) * b.view(-1)).view_as(a),
    "__getitem__": lambda a, b: a[:, ::2] * b[:, [0, 1, 2, 3, 3, 2, 1, 0]] + a[0, :8],
    "matmul": lambda a, b: a @ (b.T @ a),
    "float": lambda a, b: (a.float() * b.float()).double(),
    "gather": lambda a, b: a.gather(1, b.max(1, keepdim=True).indices),
    "mul": lambda a, b: a * KINDS[:, None] + (a[:, 0] * b[:, :1])[:, :1],
    "sub": lambda a, b: torch.sub(a, b, alpha=2),
    "gelu": lambda a, b: F.gelu(a * b, approximate="tanh"),
    "tolist": lambda a, b: a * b.tolist()[0][0],
}


def with_ties():
    x = features().detach()
    x[: NODES // 2] = x[: NODES // 2].round()
    return x.requires_grad_()


def layer_of(function, aggr="sum"):
    return Custom(lambda layer, a, b, index: function(a, b), aggr)


@pytest.mark.parametrize("name", FUSED)
def test_an_operation_is_fused_with_the_same_results(name):
    (layer,) = assert_same(layer_of(FUSED[name]), with_ties(), random_edges())
    assert len(layer.fused) == 1 and not layer.reasons, layer


@pytest.mark.parametrize("name", NOT_FUSED)
def test_any_other_runs_in_pytorch_and_is_named(name):
    (layer,) = assert_same(layer_of(NOT_FUSED[name]), with_ties(), random_edges())
    assert any(f"`{name}`" in reason for reason in layer.reasons), layer


@pytest.mark.parametrize("seed", range(40))
def test_a_random_composition_is_the_same(seed):
    random = Random(seed)
    functions = random.choices([*FUSED.values(), *NOT_FUSED.values()], k=4)
    picks = [(random.randrange(step + 2), random.randrange(step + 2)) for step in range(4)]

    def message(a, b):
        values = [a, b]
        for function, (first, second) in zip(functions, picks):
            row = function(values[first], values[second]).reshape(EDGES, -1)
            values.append((row.repeat(1, WIDTH)[:, :WIDTH] * 0.1 + PER_EDGE).sin())
        return values[-1] + values[-2]

    aggr = random.choice(["sum", "mean", "max", "softmax"])
    tolerance = 1e-5 if NOT_FUSED["float"] in functions else 1e-9
    assert_same(layer_of(message, aggr), features(), random_edges(), tolerance=tolerance)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a + b[:, :3],
        lambda a, b: a.view(-1, 3, 5),
        lambda a, b: a @ MATRIX.T,
        lambda a, b: a @ MATRIX.float(),
        lambda a, b: torch.cat([a, heads(b)], 1),
        lambda a, b: a.sum(2),
        lambda a, b: a[:, WIDTH],
        lambda a, b: a[:, :1].add_(b),
        lambda a, b: (a > 0) - (b > 0),
    ],
)
def test_a_wrong_call_raises_pytorchs_error(function):
    errors = []
    for layer in (layer_of(function), fast(layer_of(function))):
        with pytest.raises((RuntimeError, IndexError)) as raised:
            layer(features(), random_edges())
        errors.append(repr(raised.value))
    assert errors[0] == errors[1]


def test_a_long_expression_is_cut():
    def message(a, b):
        for _ in range(300):
            a = (a + b).tanh()
        return a

    assert_same(layer_of(message), features(), random_edges())


def test_an_unread_nan_does_not_reach_the_weights():
    x = features().detach()
    x[-1] = torch.nan
    assert_same(Custom(lambda layer, a, b, index: layer.lin(b) * a), x.requires_grad_(), random_edges())


@pytest.mark.parametrize("aggr", ["sum", "max", "softmax"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_value_that_is_not_finite_spreads_as_in_pytorch(aggr, value):
    x = features().detach()
    x[3, 2] = value
    assert_same(Custom(lambda layer, a, b, index: layer.lin(b), aggr), x.requires_grad_(), random_edges())

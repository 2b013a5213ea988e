"""PyTorch's row-wise functions in Sinew's steps.

A rule takes its function's arguments, with terms for tensors and under PyTorch's names. It raises `Unfusable` unless it
is sure to give PyTorch's values and gradients, so a wrong call is left for PyTorch to refuse.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ._plan import gradient_at
from ._steps import Step
from ._term import FLOATS, Term, Unfusable, require

Rule = Callable[..., Any]
AnyRule = TypeVar("AnyRule", bound=Rule)

RULES: dict[Any, tuple[Rule, inspect.Signature]] = {}
ACROSS_EDGES = "works across edges"


def functions(*names: Any) -> list[Any]:
    """Each name stands for its function in `torch` and `torch.nn.functional`, and for its method."""
    named = [getattr(place, name, None) for name in names if isinstance(name, str) for place in (torch, Tensor, F)]
    return [function for function in (*named, *names) if callable(function)]


def rule(*names: Any) -> Callable[[AnyRule], AnyRule]:
    def register(translate: AnyRule) -> AnyRule:
        RULES.update(dict.fromkeys(functions(*names), (translate, inspect.signature(translate))))
        return translate

    return register


def is_number(value: object) -> bool:
    return isinstance(value, (int, float))


def axis_of(dim: object, rank: int) -> int:
    if type(dim) is not int or not -rank <= dim < rank:
        raise Unfusable("is not fused with these arguments")
    return dim % rank


def inner_axis(dim: object, rank: int) -> int:
    axis = axis_of(dim, rank)
    require(axis > 0, ACROSS_EDGES)
    return axis


def check_rows(term: object) -> None:
    """Requires floats whose first axis runs along the edges."""
    require(isinstance(term, Term) and term.axis == 0 and term.dtype in FLOATS)


def edges_first(axis: int, rank: int) -> list[int]:
    return [axis, *(other for other in range(rank) if other != axis)]


def broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    rank = max(map(len, shapes))
    columns = [set(sizes) - {1} for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes))]
    require(all(len(sizes) <= 1 and 0 not in sizes for sizes in columns))
    return tuple(max(sizes, default=1) for sizes in columns)


def elementwise(body: Callable[..., Step], *operands: Any, masks: int = 0, dtype: torch.dtype | None = None) -> Term:
    """`body` on operands that broadcast, of which the first `masks` are `bool` and the rest floats or numbers."""
    terms = [operand for operand in operands if not is_number(operand)]
    require(all(isinstance(term, Term) for term in terms))
    require(all(isinstance(mask, Term) and mask.dtype == torch.bool for mask in operands[:masks]))
    types = {operand.dtype for operand in operands[masks:] if not is_number(operand)}
    require(len(types) == 1 and types <= {*FLOATS} or not types and dtype, "is not fused for these types")
    shape = broadcast(*(term.shape for term in terms))
    rank = len(shape)
    edges = {(term.axis + rank - term.rank, term.shape[term.axis]) for term in terms if term.axis is not None}
    axis, count = edges.pop()
    require(not edges and shape[axis] == count, ACROSS_EDGES)

    def aligned(operand: Any) -> Any:
        if axis == 0 or is_number(operand):
            return operand
        sizes = (1,) * (rank - operand.rank) + operand.shape
        order = edges_first(axis, rank)
        if operand.is_lazy:
            return operand.reshape(sizes[other] for other in order)
        return operand.reshape(sizes).permute(order)

    return Term(shape, dtype or types.pop(), body(*map(aligned, operands)), axis=axis)


def step(name: str) -> Callable[..., Step]:
    return functools.partial(Step, name)


def _unary(body: Callable[[Step], Step]) -> Rule:
    return lambda input, inplace=False: elementwise(body, input)


def _comparison(name: str) -> Rule:
    return lambda input, other: elementwise(step(name), input, other, dtype=torch.bool)


def _softplus(x: Step) -> Step:
    return Step("softplus", x)


def _elu(x: Step, alpha: float) -> Step:
    return Step("gt", x, 0).select(x, Step("expm1", Step("minimum", x, 0)) * alpha)


UNARY: dict[str, Callable[[Step], Step]] = {
    **{
        name: step(name)
        for name in [
            "neg",
            "abs",
            "sqrt",
            "exp",
            "expm1",
            "log",
            "log1p",
            "sin",
            "cos",
            "tanh",
            "sigmoid",
            "erf",
            "relu",
        ]
    },
    "square": lambda x: x * x,
    "reciprocal": lambda x: Step("div", 1, x),
    "rsqrt": lambda x: Step("div", 1, Step("sqrt", x)),
    "silu": lambda x: x * Step("sigmoid", x),
    "mish": lambda x: x * Step("tanh", _softplus(x)),
    "logsigmoid": lambda x: Step("neg", _softplus(Step("neg", x))),
    "selu": lambda x: _elu(x, 1.6732632423543772) * 1.0507009873554805,
    "clone": step("same"),
}
for _name, _body in UNARY.items():
    rule(_name)(_unary(_body))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    rule(_name, f"__{_name}__")(_comparison(_name))


@rule("detach")
def detach(input: Term) -> Term:
    term = elementwise(step("detach"), input)
    term.is_view = True
    return term


@rule("logical_not", "__invert__")
def logical_not(input: Term) -> Term:
    return elementwise(step("not"), input, masks=1, dtype=torch.bool)


@rule("logical_and", "__and__")
def logical_and(input: Term, other: Term) -> Term:
    return elementwise(step("and"), input, other, masks=2, dtype=torch.bool)


@rule("logical_or", "__or__")
def logical_or(input: Term, other: Term) -> Term:
    return elementwise(step("or"), input, other, masks=2, dtype=torch.bool)


@rule("add")
def add(input: Term, other: Any, *, alpha: float = 1) -> Term:
    require(is_number(alpha))
    return elementwise(lambda a, b: Step("add", a, b if alpha == 1 else b * alpha), input, other)


@rule("sub", "subtract")
def sub(input: Term, other: Any) -> Term:
    require(not isinstance(other, bool))
    return elementwise(step("sub"), input, other)


@rule("__rsub__")
def reversed_sub(input: Term, other: Any) -> Term:
    return sub(other, input)


@rule("mul", "multiply")
def mul(input: Term, other: Any) -> Term:
    for mask, x in ((input, other), (other, input)):
        if isinstance(mask, Term) and mask.dtype == torch.bool:
            return elementwise(lambda mask, x: mask.select(1, 0) * x, mask, x, masks=1)
    return elementwise(step("mul"), input, other)


@rule("div", "divide", "true_divide")
def div(input: Term, other: Any) -> Term:
    return elementwise(step("div"), input, other)


@rule("__rdiv__", "__rtruediv__")
def reversed_div(input: Term, other: Any) -> Term:
    return div(other, input)


@rule("pow", "__pow__")
def power(input: Term, exponent: float) -> Term:
    require(is_number(exponent))
    return elementwise(
        {2: UNARY["square"], 0.5: UNARY["sqrt"]}.get(exponent, lambda x: Step("pow", x, exponent)), input
    )


def _extreme(name: str) -> Rule:
    def translate(input: Term, other: Term) -> Term:
        require(isinstance(input, Term) and isinstance(other, Term))
        # PyTorch shares the gradient of a tie.
        return elementwise(lambda a, b: Step("eq", a, b).select(a * 0.5 + b * 0.5, Step(name, a, b)), input, other)

    return translate


rule("maximum")(_extreme("maximum"))
rule("minimum")(_extreme("minimum"))


@functools.cache
def _passes_gradient_at_bound(function: Any, *bounds: float | None) -> bool:
    return gradient_at(lambda x: function(x, *bounds), [0.0]) == [1.0]


def _clamp(function: Any, input: Term, low: float | None, high: float | None) -> Term:
    require(all(bound is None or is_number(bound) and not math.isnan(bound) for bound in (low, high)))
    require((low, high) != (None, None) and (low is None or high is None or low < high))

    def body(x: Step) -> Step:
        # Whether a value on the bound gets a gradient differs between PyTorch's functions and between its versions.
        if low is not None:
            bounds = [0.0] if function is torch.clamp_min else [0.0, None if high is None else 1.0]
            x = Step("lt" if _passes_gradient_at_bound(function, *bounds) else "le", x, low).select(low, x)
        if high is not None:
            bounds = [0.0] if function is torch.clamp_max else [None if low is None else -1.0, 0.0]
            x = Step("gt" if _passes_gradient_at_bound(function, *bounds) else "ge", x, high).select(high, x)
        return x

    return elementwise(body, input)


rule("clamp", "clip")(lambda input, min=None, max=None: _clamp(torch.clamp, input, min, max))
rule("clamp_min")(lambda input, min: _clamp(torch.clamp_min, input, min, None))
rule("clamp_max")(lambda input, max: _clamp(torch.clamp_max, input, None, max))


@rule("leaky_relu")
def leaky_relu(input: Term, negative_slope: float = 0.01, inplace: bool = False) -> Term:
    require(is_number(negative_slope))
    return elementwise(lambda x: x * Step("gt", x, 0).select(1, negative_slope), input)


@rule("prelu")
def prelu(input: Term, weight: Term) -> Term:
    check_rows(input)
    require(input.rank == 2 and weight.shape in ((1,), input.shape[1:]))
    return elementwise(lambda x, slopes: Step("gt", x, 0).select(x, x * slopes), input, weight)


@rule("elu")
def elu(input: Term, alpha: float = 1.0, inplace: bool = False) -> Term:
    require(is_number(alpha))
    return elementwise(lambda x: _elu(x, alpha), input)


@rule("gelu")
def gelu(input: Term, approximate: str = "none") -> Term:
    require(approximate == "none")
    return elementwise(lambda x: x * 0.5 * (Step("erf", x * math.sqrt(0.5)) + 1), input)


@rule("softplus")
def softplus(input: Term, beta: float = 1, threshold: float = 20) -> Term:
    require(is_number(beta) and is_number(threshold) and beta == 1)
    if input.dtype == torch.float32 and threshold >= 20:
        # From there on, the function rounds to its argument anyway.
        return elementwise(_softplus, input)
    return elementwise(lambda x: Step("gt", x, threshold).select(x, _softplus(x)), input)


@rule(torch.where)
def where(condition: Term, input: Any, other: Any) -> Term:
    return elementwise(step("select"), condition, input, other, masks=1)


@rule("masked_fill")
def masked_fill(input: Term, mask: Term, value: float) -> Term:
    require(is_number(value))
    term = where(mask, value, input)
    require(term.shape == input.shape)
    return term


def _inner_axes(input: Term, dim: Any) -> list[int]:
    check_rows(input)
    require(dim not in (None, (), []), ACROSS_EDGES)
    axes = [inner_axis(axis, input.rank) for axis in (dim if isinstance(dim, (tuple, list)) else [dim])]
    require(len(set(axes)) == len(axes))
    return sorted(axes)


def _reduced(input: Term, axes: list[int], keepdim: bool, body: Step) -> Term:
    shape = [1 if axis in axes else size for axis, size in enumerate(input.shape) if keepdim or axis not in axes]
    return Term(shape, input.dtype, body.reshape(shape), axis=0)


@rule("sum")
def total(input: Term, dim: Any = None, keepdim: bool = False) -> Term:
    axes = _inner_axes(input, dim)
    return _reduced(input, axes, keepdim, input.sum(*axes))


@rule("mean")
def mean(input: Term, dim: Any = None, keepdim: bool = False) -> Term:
    axes = _inner_axes(input, dim)
    return _reduced(input, axes, keepdim, input.sum(*axes) / math.prod(input.shape[axis] for axis in axes))


def _length(x: Step, axes: list[int]) -> Step:
    """The Euclidean norm, whose gradient at 0 is 0."""
    squares = (x * x).sum(*axes)
    is_zero = Step("eq", squares, 0)
    return is_zero.select(0, Step("sqrt", is_zero.select(1, squares)))


@rule("norm")
def norm(
    input: Term, p: Any = "fro", dim: Any = None, keepdim: bool = False, out: None = None, dtype: None = None
) -> Term:
    axes = _inner_axes(input, dim)
    require(p in ("fro", 2) and len(axes) == 1 and out is None and dtype is None)
    return _reduced(input, axes, keepdim, _length(input, axes))


@rule(torch.linalg.norm, torch.linalg.vector_norm)
def vector_norm(x: Term, ord: Any = 2, dim: Any = None, keepdim: bool = False) -> Term:
    require(ord in (None, 2))
    return norm(x, 2, dim, keepdim)


@rule(F.normalize)
def normalize(input: Term, p: float = 2.0, dim: Any = 1, eps: float = 1e-12, out: None = None) -> Term:
    return div(input, _clamp(torch.clamp_min, norm(input, p, dim, True, out), eps, None))


def _with_position(name: str) -> Rule:
    def translate(input: Term, dim: Any = None, keepdim: bool = False) -> Any:
        if isinstance(dim, Term):
            return _extreme(f"{name}imum")(input, dim)
        require(dim is None or type(dim) is int)
        axes = _inner_axes(input, dim)
        values = _reduced(input, axes, keepdim, Step(name, input, numbers=axes))
        return getattr(torch.return_types, name)((values, Term(values.shape, torch.int64, axis=0)))

    return translate


rule("max")(_with_position("max"))
rule("min")(_with_position("min"))


def _softmax(name: str) -> Rule:
    def translate(input: Term, dim: int, *, _stacklevel: int = 3, dtype: None = None) -> Term:
        check_rows(input)
        require(dtype is None)
        return Term(input.shape, input.dtype, Step(name, input, numbers=[inner_axis(dim, input.rank)]), axis=0)

    return translate


rule("softmax")(_softmax("softmax"))
rule("log_softmax")(_softmax("log_softmax"))


def _affine(term: Term, weight: Term | None, bias: Term | None, shape: Sequence[int]) -> Term:
    require(all(part is None or part.shape == tuple(shape) for part in (weight, bias)))
    term = term if weight is None else elementwise(step("mul"), term, weight)
    return term if bias is None else add(term, bias)


@rule(F.layer_norm)
def layer_norm(
    input: Term, normalized_shape: Any, weight: Term | None = None, bias: Term | None = None, eps: float = 1e-5
) -> Term:
    require(isinstance(normalized_shape, (tuple, list)) and tuple(normalized_shape) == input.shape[-1:])
    centred = sub(input, mean(input, -1, True))
    variance = mean(mul(centred, centred), -1, True)
    return _affine(div(centred, elementwise(step("sqrt"), add(variance, eps))), weight, bias, normalized_shape)


@rule(F.batch_norm)
def batch_norm(
    input: Term,
    running_mean: Term,
    running_var: Term,
    weight: Term | None = None,
    bias: Term | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Term:
    require(not training, "needs statistics over all edges in training")
    check_rows(input)
    # Training writes these without counting a new version, and backward could then not tell.
    require(input.rank == 2 and not torch.is_grad_enabled(), "is fused only without gradients")
    require(all(isinstance(part, Term) and part.shape == input.shape[1:] for part in (running_mean, running_var)))
    scaled = elementwise(lambda x, m, v: (x - m) / Step("sqrt", v + eps), input, running_mean, running_var)
    return _affine(scaled, weight, bias, input.shape[1:])


@rule(F.linear)
def linear(input: Term, weight: Term, bias: Term | None = None) -> Term:
    check_rows(input)
    require(not weight.is_lazy and input.rank >= 2, ACROSS_EDGES)
    require(weight.rank == 2 and weight.dtype == input.dtype and weight.shape[1] == input.shape[-1] and weight.width)
    product = Term((*input.shape[:-1], weight.shape[0]), input.dtype, Step("matmul_transposed", input, weight), axis=0)
    return _affine(product, None, bias, weight.shape[:1])


@rule("matmul", "__matmul__")
def matmul(input: Term, other: Term) -> Term:
    require(isinstance(other, Term) and input.dtype == other.dtype and input.dtype in FLOATS and other.width)
    require(input.rank >= 2 and other.rank >= 1 and input.shape[-1] == other.shape[-min(2, other.rank)])
    if other.rank <= 2:
        require(input.axis == 0 and not other.is_lazy, ACROSS_EDGES)
        if other.rank == 1:
            return total(mul(input, other), -1)
        return Term((*input.shape[:-1], other.shape[1]), input.dtype, Step("matmul", input, other), axis=0)
    require(input.shape[:-2] == other.shape[:-2] and {input.axis, other.axis} <= {0, None})
    shape = (*input.shape[:-1], other.shape[-1])
    if input.rank == 3:
        return Term(shape, input.dtype, Step("matmul", input, other), axis=0)
    # Sinew fuses one product for each edge. Several small ones, such as one for each head, are a sum of products.
    products = input.reshape((*input.shape, 1)) * other.reshape((*other.shape[:-2], 1, *other.shape[-2:]))
    return Term(shape, input.dtype, products.sum(input.rank - 1).reshape(shape), axis=0)


@rule("mm")
def mm(input: Term, mat2: Term) -> Term:
    require(input.rank == mat2.rank == 2)
    return matmul(input, mat2)


@rule("bmm")
def bmm(input: Term, mat2: Term) -> Term:
    require(input.rank == mat2.rank == 3)
    return matmul(input, mat2)

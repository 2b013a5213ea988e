"""Rules for the functions that rearrange each edge's row."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from ._rules import ACROSS_EDGES, axis_of, check_rows, inner_axis, rule
from ._steps import Step
from ._term import Term, require


def _view(input: Term, shape: Sequence[int], body: Step) -> Term:
    require(input.axis == 0 and 0 not in shape)
    require(shape and shape[0] == input.shape[0], ACROSS_EDGES)
    return Term(shape, input.dtype, body, axis=0, is_view=True)


def _sizes(arguments: Sequence[Any]) -> list[int]:
    """Sizes that are given either one by one or as a list."""
    sizes = arguments[0] if len(arguments) == 1 and isinstance(arguments[0], (tuple, list)) else arguments
    require(all(type(size) is int for size in sizes))
    return list(sizes)


@rule("view", "reshape")
def reshape(input: Term, *sizes: Any) -> Term:
    shape = _sizes(sizes)
    count = math.prod(input.shape)
    if shape.count(-1) == 1 and 0 not in shape:
        shape[shape.index(-1)] = count // -math.prod(shape)
    require(math.prod(shape) == count and all(size > 0 for size in shape))
    return _view(input, shape, input if tuple(shape) == input.shape else input.reshape(shape))


@rule("contiguous")
def contiguous(input: Term) -> Term:
    return reshape(input, input.shape)


@rule("unsqueeze")
def unsqueeze(input: Term, dim: int) -> Term:
    axis = axis_of(dim, input.rank + 1)
    return reshape(input, (*input.shape[:axis], 1, *input.shape[axis:]))


@rule("squeeze")
def squeeze(input: Term, dim: int | None = None) -> Term:
    axes = range(input.rank) if dim is None else [axis_of(dim, input.rank)]
    return reshape(input, [size for axis, size in enumerate(input.shape) if size != 1 or axis not in axes])


@rule("flatten")
def flatten(input: Term, start_dim: int = 0, end_dim: int = -1) -> Term:
    first = axis_of(start_dim, input.rank)
    last = axis_of(end_dim, input.rank)
    require(first <= last)
    return reshape(input, (*input.shape[:first], -1, *input.shape[last + 1 :]))


@rule("permute")
def permute(input: Term, *dims: Any) -> Term:
    order = [axis_of(dim, input.rank) for dim in _sizes(dims)]
    require(sorted(order) == list(range(input.rank)))
    require(order[0] == 0, ACROSS_EDGES)
    shape = [input.shape[axis] for axis in order]
    moved = [axis for axis in order if input.shape[axis] > 1]
    return _view(input, shape, input.reshape(shape) if moved == sorted(moved) else input.permute(order))


@rule("transpose")
def transpose(input: Term, dim0: int, dim1: int) -> Term:
    order = list(range(input.rank))
    first = axis_of(dim0, input.rank)
    second = axis_of(dim1, input.rank)
    order[first], order[second] = second, first
    return permute(input, order)


@rule("expand")
def expand(input: Term, *sizes: Any) -> Term:
    wanted = _sizes(sizes)
    require(len(wanted) == input.rank)
    shape = [own if size == -1 else size for own, size in zip(input.shape, wanted)]
    require(all(size > 0 and own in (1, size) for own, size in zip(input.shape, shape)))
    return _view(input, shape, Step("broadcast", input, numbers=shape))


@rule("repeat")
def repeat(input: Term, *sizes: Any) -> Term:
    check_rows(input)
    counts = _sizes(sizes)
    require(len(counts) == input.rank and min(counts) > 0)
    require(counts[0] == 1, ACROSS_EDGES)
    body: Step = input
    for axis, count in enumerate(counts):
        body = _concat([body] * count, axis)
    return Term([own * count for own, count in zip(input.shape, counts)], input.dtype, body, axis=0)


def _slice(input: Term, axis: int, start: int, end: int) -> Term:
    require(axis > 0 or (start, end) == (0, input.shape[0]), ACROSS_EDGES)
    shape = (*input.shape[:axis], max(end - start, 0), *input.shape[axis + 1 :])
    return _view(input, shape, input if shape == input.shape else input.slice(axis, start, end))


@rule("__getitem__")
def subscript(input: Term, key: Any) -> Term:
    items = list(key) if isinstance(key, tuple) else [key]
    require(all(item is None or item is ... or type(item) in (int, slice) for item in items), "is not fused by a list")
    unnamed = input.rank - sum(item is not None and item is not ... for item in items)
    require(unnamed >= 0 and items.count(...) <= 1)
    at = items.index(...) if ... in items else len(items)
    items[at : at + 1] = [slice(None)] * unnamed
    term = input
    shape = []
    axes = itertools.count()
    for item in items:
        if item is None:
            shape.append(1)
            continue
        axis = next(axes)
        if isinstance(item, slice):
            require(all(part is None or type(part) is int for part in (item.start, item.stop)))
            require(item.step is None or type(item.step) is int and item.step == 1, "is not fused with a step")
            term = _slice(term, axis, *item.indices(input.shape[axis])[:2])
            shape.append(term.shape[axis])
        else:
            start = axis_of(item, input.shape[axis])
            term = _slice(term, axis, start, start + 1)
    return reshape(term, shape)


@rule("split")
def split(input: Term, sections: Any, dim: int = 0) -> tuple[Term, ...]:
    axis = inner_axis(dim, input.rank)
    size = input.shape[axis]
    lengths = _sizes([sections])
    require(lengths and min(lengths) > 0)
    if type(sections) is int:
        lengths = [min(sections, size - start) for start in range(0, size, sections)]
    require(sum(lengths) == size)
    ends = itertools.accumulate(lengths)
    return tuple(_slice(input, axis, end - length, end) for length, end in zip(lengths, ends))


@rule("chunk")
def chunk(input: Term, chunks: int, dim: int = 0) -> tuple[Term, ...]:
    require(type(chunks) is int and chunks > 0)
    return split(input, math.ceil(input.shape[axis_of(dim, input.rank)] / chunks), dim)


def _concat(parts: Sequence[Step], axis: int) -> Step:
    return parts[0] if len(parts) == 1 else Step("concat", *parts, numbers=[axis])


def _check_parts(tensors: Sequence[Term]) -> None:
    require(all(isinstance(part, Term) and part.width for part in tensors))
    lazy = [part for part in tensors if part.is_lazy]
    for part in lazy:
        check_rows(part)
    require(all(part.dtype == lazy[0].dtype for part in tensors), "is not fused for these types")


@rule("cat", "concat")
def cat(tensors: Sequence[Term], dim: int = 0) -> Term:
    _check_parts(tensors)
    first = tensors[0]
    axis = inner_axis(dim, first.rank)
    require(len({(part.rank, part.shape[:axis], part.shape[axis + 1 :]) for part in tensors}) == 1)
    shape = (*first.shape[:axis], sum(part.shape[axis] for part in tensors), *first.shape[axis + 1 :])
    return Term(shape, first.dtype, _concat(tensors, axis), axis=0)


@rule("stack")
def stack(tensors: Sequence[Term], dim: int = 0) -> Term:
    _check_parts(tensors)
    first = tensors[0]
    axis = inner_axis(dim, first.rank + 1)
    require(all(part.shape == first.shape for part in tensors))
    before = first.shape[:axis]
    after = first.shape[axis:]
    body = _concat([part.reshape((*before, 1, *after)) for part in tensors], axis)
    return Term((*before, len(tensors), *after), first.dtype, body, axis=0)

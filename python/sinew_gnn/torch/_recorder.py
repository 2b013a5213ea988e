"""Watches PyTorch's calls while a layer runs, records those on edges that Sinew can fuse, and lets the rest through."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from . import _messages, _shapes  # noqa: F401  (importing `_shapes` registers its rules)
from ._graph import Graph
from ._lazy import METADATA, Lazy, Values, stand_in
from ._messages import EdgeIndex, is_edge_index
from ._report import LayerReport
from ._rules import RULES, axis_of, functions, is_number
from ._term import FLOATS, Term, Unfusable, find, require, substitute

ORDINARY = (Tensor, torch.nn.Parameter)
# The functions that take only the shape and type of an argument, with its position.
LIKE = {
    **dict.fromkeys(functions("new_zeros", "new_ones", "new_full", "new_empty", "new_tensor"), 0),
    **dict.fromkeys(functions("zeros_like", "ones_like", "full_like", "empty_like", "rand_like", "randn_like"), 0),
    **dict.fromkeys(functions("expand_as", "view_as", "type_as"), 1),
}
# These return their argument if it is as wanted already.
CONVERSIONS = {Tensor.to, Tensor.float, Tensor.double, Tensor.cpu, Tensor.type_as}
# The operations in place that have a rule, with the same out of place.
OUT_OF_PLACE = {
    getattr(Tensor, f"{name}_"): getattr(Tensor, name)
    for name in ["add", "sub", "mul", "div", "neg", "abs", "exp", "relu", "sigmoid", "tanh", "clamp", "masked_fill"]
}
# The names of PyTorch's calls in place: `add_`, and operators such as `__iadd__`.
IN_PLACE = re.compile(r".*[^_]_|__(set|setitem|i(add|sub|mul|div|truediv|floordiv|mod|pow|and|or|xor|[lr]shift))__")
GATHERS = set(functions("index_select", "__getitem__"))
# These may start an expression from ordinary tensors: edge features, or the nodes' own rows beside their sums.
STARTS = set(functions(F.linear, "sub", "mul"))

Handler = Callable[..., Any]
HANDLERS: dict[Any, tuple[Handler, inspect.Signature]] = {}


def handles(*names: Any) -> Callable[[Handler], Handler]:
    """Registers a method that returns a call's result, or `None` if the call is not what it looks for."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions(*names), (handler, inspect.signature(handler))))
        return handler

    return register


class Slot:
    """The place of a tensor among a recorded call's arguments."""

    def __init__(self, position: int) -> None:
        self.position = position


class End(NamedTuple):
    graph: Graph
    row: int


class Recorder(TorchFunctionMode):
    def __init__(self, report: LayerReport, min_edges: int, edge_indices: list[Tensor]) -> None:
        super().__init__()
        self.values = Values(report)
        self.graphs: set[Graph] = set()
        self._min_edges = min_edges
        self._edge_indices: dict[int, EdgeIndex] = {}
        for edge_index in edge_indices:
            self._watch(edge_index)

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function in METADATA:
            return function(*args, **kwargs)
        name = getattr(function, "__name__", "a function")
        if name in ("__getitem__", "unbind") and args:
            self._watch(args[0])
        if Lazy not in types and not self._may_start(function, args):
            return self._call(function, name, args, kwargs)
        first = args[0] if args else None
        args, kwargs = substitute((args, kwargs), Lazy, self._unless_pending)
        has_lazy = bool(find((args, kwargs), Lazy))
        if function in LIKE and function is not Tensor.new_zeros and has_lazy:
            args = self._with_stand_in(args, LIKE[function])
            has_lazy = bool(find((args, kwargs), Lazy))
        reason = "is not fused"
        if has_lazy or self._may_start(function, args):
            try:
                result = self._record(function, args, kwargs, has_lazy)
                if result is not None:
                    return result
            except Unfusable as refusal:
                reason = str(refusal)
        args, kwargs = substitute((args, kwargs), Lazy, lambda lazy: self.values.unwrap(lazy, f"`{name}` {reason}"))
        result = self._call(function, name, args, kwargs)
        # An operation in place returns the very tensor that it was given.
        return first if isinstance(first, Lazy) and result is args[0] and IN_PLACE.fullmatch(name) else result

    def _may_start(self, function: Any, args: Any) -> bool:
        """Whether a call on ordinary tensors could be recorded. Most cannot, and should cost little."""
        if function in GATHERS:
            return not args or isinstance(args[0], Tensor) and args[0].is_floating_point()
        return function in STARTS

    def _call(self, function: Any, name: str, args: Any, kwargs: dict[str, Any]) -> Any:
        if targets := _written(name, args, kwargs):
            self._before_writing(targets)
        return function(*args, **kwargs)

    def _unless_pending(self, lazy: Lazy) -> Tensor:
        return lazy if not isinstance(lazy, Lazy) or self.values.is_pending(lazy) else lazy.owner.unwrap(lazy)

    def _with_stand_in(self, args: Any, position: int) -> Any:
        return [stand_in(arg.term) if at == position and isinstance(arg, Lazy) else arg for at, arg in enumerate(args)]

    def _before_writing(self, targets: list[Tensor]) -> None:
        self.values.before_writing(targets)
        if any(target.dtype == torch.int64 for target in targets):
            for edge_index in self._edge_indices.values():
                edge_index.graph = None

    def _record(self, function: Any, args: Any, kwargs: dict[str, Any], has_lazy: bool) -> Any:
        require(self.values.follow_settings(), "runs under `no_grad`, `autocast` or the like")
        for tensor in find((args, kwargs), Tensor):
            if not isinstance(tensor, Lazy):
                is_plain = type(tensor) in ORDINARY and tensor.layout == torch.strided and not tensor.is_nested
                require(is_plain and tensor.is_cpu, "takes a tensor that is not an ordinary one on the CPU")
        if function in HANDLERS:
            handler, signature = HANDLERS[function]
            if _binds(signature, (self, *args), kwargs) and (result := handler(self, *args, **kwargs)) is not None:
                return result
        if function in CONVERSIONS and isinstance(args[0], Lazy):
            probe = stand_in(args[0].term)[(slice(1),) * args[0].dim()]
            if not find((args[1:], kwargs), Lazy) and function(probe, *args[1:], **kwargs) is probe:
                return args[0]
        if function in STARTS and not has_lazy:
            return self._start(function, args, kwargs)
        if function in OUT_OF_PLACE or kwargs.get("inplace"):
            target = args[0] if args else None
            is_own = isinstance(target, Lazy) and target.term.is_lazy and self.values.may_overwrite(target)
            require(is_own, "changes in place what another tensor may show")
            kwargs = {key: value for key, value in kwargs.items() if key != "inplace"}
            term = self._translate(OUT_OF_PLACE.get(function, function), args, kwargs)
            require(isinstance(target, Lazy) and (term.shape, term.dtype) == (target.term.shape, target.term.dtype))
            return self.values.overwrite(args[0], term)
        if not has_lazy:
            return None
        result = self._translate(function, args, kwargs)
        if isinstance(result, Term):
            return self.values.wrap(result)
        return type(result)([self.values.wrap(term) for term in result])

    def _translate(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """The term, or the terms, of a row-wise call."""
        require(function in RULES, "is not fused")
        translate, signature = RULES[function]
        require(_binds(signature, args, kwargs))
        args, kwargs = substitute((args, kwargs), Tensor, self._operand)
        bound = signature.bind(*args, **kwargs)
        inputs = tuple(find(bound.arguments, Term))
        require(any(term.is_lazy for term in inputs))
        result = translate(*args, **kwargs)
        slots = {term: Slot(position) for position, term in enumerate(inputs)}
        call = substitute((_frozen(args), _frozen(kwargs)), Term, slots.__getitem__)
        is_single = isinstance(result, Term)
        for position, term in enumerate([result] if is_single else result):
            term.kind = function.__name__.strip("_")
            term.inputs = inputs
            term.replay = _replay(function, call, None if is_single else position)
            _join_inputs(term)
        return result

    def _operand(self, tensor: Tensor) -> Term:
        if isinstance(tensor, Lazy) and not tensor.term.is_lazy:
            tensor = self.values.unwrap(tensor)
        return self.values.term_of(tensor)

    def _watch(self, tensor: object) -> None:
        if type(tensor) is not Tensor or not is_edge_index(tensor, self._min_edges):
            return
        if tensor.dtype == torch.int64 and tensor.is_cpu and tensor.layout == torch.strided:
            self._edge_indices.setdefault(id(tensor), EdgeIndex(tensor))

    def _is_edge_count(self, count: int) -> bool:
        return any(edge_index.tensor.size(1) == count for edge_index in self._edge_indices.values())

    def _end_of(self, index: object, axis: int = 0) -> End | None:
        """The row of an edge index that `index` is."""
        if type(index) is not Tensor or index.dtype != torch.int64 or index.dim() <= axis:
            return None
        for edge_index in self._edge_indices.values():
            row = edge_index.end_of(index, axis)
            if row is not None:
                graph = edge_index.current_graph()
                self.graphs.add(graph)
                return End(graph, row)
        return None

    def _start(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """Records a call on ordinary tensors, if its result is likely to join an expression and is dear to write."""
        tensors = [arg for arg in args[:2] if isinstance(arg, Tensor)]
        rows = max(tensors[:1] if function is F.linear else tensors, key=lambda x: x.shape[:1], default=None)
        if rows is None or rows.dim() < 2 or rows.dtype not in FLOATS or not rows.numel():
            return None
        is_per_node = self.values.has_pending_nodes(len(rows))
        widens = function is F.linear or any(x.shape[:1] == (1,) and x.numel() > rows[0].numel() for x in tensors)
        if not is_per_node and not (widens and self._is_edge_count(len(rows))):
            return None
        source = self.values.term_of(rows)
        term = Term(source.shape, source.dtype, source, axis=0, is_view=True)
        term.is_per_node = is_per_node
        term.inputs = (source,)
        term.replay = lambda rows: rows
        lazy = self.values.wrap(term)
        return self.values.wrap(self._translate(function, [lazy if arg is rows else arg for arg in args], kwargs))

    @handles("index_select")
    def _index_select(self, input: Tensor, dim: int, index: Tensor) -> Tensor | None:
        if type(index) is not Tensor or index.dim() != 1 or not self._is_edge_count(index.size(0)):
            return None
        if isinstance(input, Lazy):
            require(not input.term.is_per_edge, "works across edges")
            # These two may be parts of a softmax.
            if input.term.kind not in ("amax", "denominator"):
                input = self.values.unwrap(input)
        if not input.is_floating_point():
            return None
        try:
            return self._gather(input, axis_of(dim, input.dim()), index)
        except Unfusable as refusal:
            self.values.report.note(f"a gather {refusal}")
            raise

    def _gather(self, nodes: Tensor, axis: int, index: Tensor) -> Tensor | None:
        require(nodes.dtype in FLOATS and nodes.numel(), f"of {nodes.dtype} {list(nodes.shape)} is not fused")
        end = self._end_of(index)
        table = self.values.term_of(nodes)
        if end is not None:
            return self.values.wrap(_messages.gather(table, axis, self.values.term_of(index), *end))
        # Sinew looks rows up lazily if each is read twice on average.
        is_table = axis == 0 and nodes.dim() > 1 and not isinstance(nodes, Lazy) and 2 * len(nodes) <= len(index)
        if is_table and index.dtype == torch.int64:
            low, high = index.aminmax()
            if 0 <= low and high < len(nodes):
                return self.values.wrap(_messages.lookup(table, self.values.term_of(index)))
        return None

    @handles("__getitem__")
    def _subscript(self, input: Tensor, key: Any) -> Tensor | None:
        return self._index_select(input, 0, key) if type(key) is Tensor and key.dtype == torch.int64 else None

    @handles(Tensor.new_zeros)
    def _new_zeros(self, input: Tensor, *sizes: Any, **options: Any) -> Tensor | None:
        if not isinstance(input, Lazy):
            return None
        shape = sizes[0] if len(sizes) == 1 and isinstance(sizes[0], (tuple, list)) else sizes
        if options or not shape or not all(type(size) is int and size > 0 for size in shape):
            return stand_in(input.term).new_zeros(*sizes, **options)
        return self.values.wrap(_messages.zeros(tuple(shape), input.term.dtype))

    def _reduction(self, kind: str, target: Tensor, dim: int, index: Tensor, messages: Tensor) -> Term | None:
        if not isinstance(messages, Lazy) or not messages.term.is_per_edge or type(index) is not Tensor:
            return None
        term = messages.term
        require(term.dtype == target.dtype and term.dtype in FLOATS, "is not fused for these types")
        require(target.dim() == term.rank and axis_of(dim, term.rank) == term.axis, "is not along the edges")
        axis = axis_of(dim, term.rank) if index.dim() > 1 else 0
        end = self._end_of(index, axis)
        if end is None or end.graph.num_edges != term.shape[dim]:
            raise Unfusable("is not by a row of the edge index")
        ids = self.values.term_of(index.as_strided([index.size(axis)], [index.stride(axis)]))
        return _messages.reduce(kind, term, tuple(target.shape), ids, *end)

    def _is_fresh_zeros(self, target: Tensor) -> bool:
        return isinstance(target, Lazy) and target.term.kind == "zeros" and self.values.may_overwrite(target)

    def _add_messages(self, target: Tensor, dim: int, index: Tensor, messages: Tensor, in_place: bool) -> Tensor | None:
        term = self._reduction("sum", target, dim, index, messages)
        if term is None:
            return None
        if self._is_fresh_zeros(target):
            return self.values.overwrite(target, term) if in_place else self.values.wrap(term)
        sums = self.values.unwrap(self.values.wrap(term))
        target = self.values.unwrap(target)
        if not in_place:
            return target + sums
        self._before_writing([target])
        return target.add_(sums)

    @handles(Tensor.scatter_add_)
    def _scatter_add_in_place(self, input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor | None:
        return self._add_messages(input, dim, index, src, True) if index.shape == src.shape else None

    @handles("scatter_add")
    def _scatter_add(self, input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor | None:
        return self._add_messages(input, dim, index, src, False) if index.shape == src.shape else None

    @handles(Tensor.index_add_)
    def _index_add_in_place(self, input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor | None:
        return self._add_messages(input, dim, index, source, True) if index.dim() == 1 else None

    @handles("index_add")
    def _index_add(self, input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor | None:
        return self._add_messages(input, dim, index, source, False) if index.dim() == 1 else None

    @handles(Tensor.scatter_reduce_)
    def _scatter_reduce_in_place(
        self, input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
    ) -> Tensor | None:
        require(reduce in ("amax", "amin"), f"is not fused for {reduce}")
        require(not include_self and self._is_fresh_zeros(input) and index.shape == src.shape)
        term = self._reduction(reduce, input, dim, index, src)
        return self.values.overwrite(input, term) if term else None

    @handles("add")
    def _add(self, input: Tensor, other: Any) -> Tensor | None:
        if _is_sum(input) and is_number(other) and other == _messages.SOFTMAX_EPSILON:
            return self.values.wrap(_messages.denominator(self.values.term_of(input), other))
        return None

    @handles("div")
    def _div(self, input: Tensor, other: Any) -> Tensor | None:
        if _is_sum(input) and type(other) is Tensor and (other.shape, other.dtype) == (input.shape, input.dtype):
            if other.requires_grad or any(other.stride()[1:]):
                return None
            counts = other.as_strided([len(other)] + [1] * (other.dim() - 1), other.stride())
            return self.values.wrap(_messages.mean(self.values.term_of(input), self.values.term_of(counts)))
        if isinstance(input, Lazy) and isinstance(other, Lazy):
            term, replaced = _messages.softmax(input.term, other.term) or (None, [])
            if term and not any(part in self.values.known for part in replaced):
                term.join(other.term.graph, other.term.counts)
                _join_inputs(term)
                return self.values.wrap(term)
        return None

    @handles(F.dropout)
    def _dropout(self, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor | None:
        if not isinstance(input, Lazy) or not input.term.is_lazy or input.dtype not in FLOATS:
            return None
        require(is_number(p) and 0 <= p <= 1)
        if p == 0 or not training:
            return input
        require(not inplace, "is not fused in place")
        # PyTorch draws the mask, so that a seed gives the same one as before.
        mask = F.dropout(torch.ones(input.shape, dtype=input.dtype, device="cpu"), p, inplace=True)
        term = self._translate(torch.mul, (input, mask), {})
        term.kind = "dropout"
        return self.values.wrap(term)


def _is_sum(tensor: Tensor) -> bool:
    return isinstance(tensor, Lazy) and tensor.term.kind == "sum" and tensor.term.is_reduction


def _binds(signature: inspect.Signature, args: Any, kwargs: dict[str, Any]) -> bool:
    try:
        signature.bind(*args, **kwargs)
    except TypeError:
        return False
    return True


def _join_inputs(term: Term) -> None:
    lazy = [source for source in term.inputs if source.is_lazy]
    term.is_per_node = lazy[0].is_per_node
    for source in lazy:
        require(source.is_per_node == term.is_per_node, "mixes rows of nodes with rows of edges")
        term.join(source.graph, source.counts)


def _frozen(arguments: Any) -> Any:
    """A copy that the caller's later changes to its lists do not reach."""
    if isinstance(arguments, dict):
        return {key: _frozen(value) for key, value in arguments.items()}
    if type(arguments) in (tuple, list):
        return type(arguments)(map(_frozen, arguments))
    return arguments


def _replay(function: Any, call: Any, output: int | None) -> Callable[..., Tensor]:
    def replay(*tensors: Tensor) -> Tensor:
        args, kwargs = substitute(call, Slot, lambda slot: tensors[slot.position])
        result = function(*args, **kwargs)
        return result if output is None else result[output]

    return replay


def _written(name: str, args: Any, kwargs: dict[str, Any]) -> list[Tensor]:
    """The tensors that a call may change, going by PyTorch's conventions."""
    if name in ("batch_norm", "instance_norm", "embedding") or "." in name:
        # These update statistics or renormalise in place, and an operator of `torch.ops` could do anything.
        return find((args[1:] if name.endswith("norm") else args, kwargs), Tensor)
    is_in_place = IN_PLACE.fullmatch(name) or kwargs.get("inplace")
    # Whoever gets one of these can write without PyTorch.
    lends_memory = name in ("numpy", "__array__", "__dlpack__")
    if is_in_place or lends_memory:
        return find(args[0] if args else kwargs, Tensor)
    return find(kwargs["out"], Tensor) if "out" in kwargs else []

"""Gives PyG's layers a subclass that runs them under a recorder.

Unlike a hook or an attribute, a class follows every kind of copy, adds nothing to the layer's state, and can clean up
after Ctrl-C.
"""

from __future__ import annotations

import copy
import functools
import math
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules import module as modules
from torch.nn.parameter import is_lazy
from torch_geometric.nn import MessagePassing

from ._graph import Graph
from ._messages import is_edge_index
from ._recorder import Recorder
from ._report import LayerReport
from ._term import find

# With fewer edges, recording a layer costs more than fusing it saves.
MIN_EDGES = 1 << 15
# Sinew copies the nodes' rows in and out, which costs about as much as two edges for each node, and a batch of
# molecules has little more. So the other edges' messages must be large enough to repay recording and sorting.
MIN_SAVED_ELEMENTS = 1 << 20
# From 32 MiB on, malloc maps fresh pages for each of PyTorch's arrays, and fusing gains at any degree.
MIN_LARGE_ELEMENTS = 1 << 23
# A layer keeps the graphs of this many calls, which covers taking turns between training, validation and test graphs.
REMEMBERED_CALLS = 3
MESSAGE_HOOKS = [
    f"_{method}_forward{when}_hooks"
    for method in ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
    for when in ("_pre", "")
]
MODULE_HOOKS = ["_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks"]


class State:
    """What is kept between a layer's calls. It is not on the layer, so that copies and pickles go without."""

    def __init__(self) -> None:
        self.last: LayerReport | str = "it has not been called"
        self.graphs: deque[set[Graph]] = deque(maxlen=REMEMBERED_CALLS)


class Running(threading.local):
    report: LayerReport | None = None  # That of the outermost layer that is being recorded.


_states: weakref.WeakKeyDictionary[MessagePassing, State] = weakref.WeakKeyDictionary()
_running = Running()


def _state(layer: MessagePassing) -> State:
    return _states.get(layer) or _states.setdefault(layer, State())


def last_report(layer: MessagePassing) -> LayerReport:
    last = _state(layer).last if "_sinew_original" in vars(type(layer)) else "it is not accelerated"
    return LayerReport(type(layer).__name__, reasons=[last]) if isinstance(last, str) else last


def original_class(layer: MessagePassing) -> type:
    return vars(type(layer)).get("_sinew_original", type(layer))


@functools.cache
def accelerated_class(original: Any, min_edges: int | None) -> type:
    def __reduce_ex__(layer: MessagePassing, protocol: int) -> Any:
        recipe = original.__reduce_ex__(layer, max(protocol, 2))
        # Pickle finds classes by name, and this one has that of the original.
        return (_blank_layer, (original, min_edges), *recipe[2:]) if recipe[1] == (type(layer),) else recipe

    def _set_jittable_templates(layer: MessagePassing, *args: Any, **kwargs: Any) -> None:
        # PyG writes a generated `propagate` into the layer's class, where it would replace the one below.
        own = type(layer)
        layer.__class__ = original
        try:
            layer._set_jittable_templates(*args, **kwargs)
        finally:
            layer.__class__ = own

    def __prepare_scriptable__(layer: MessagePassing) -> MessagePassing:
        # TorchScript compiles a method's source. This copy has the original's, and shares the parameters.
        plain = copy.copy(layer)
        plain.__class__ = original
        return getattr(plain, "__prepare_scriptable__", lambda: plain)()

    members = {
        **{name: _method(original, name, min_edges) for name in ("forward", "propagate", "edge_updater")},
        **{name: getattr(original, name) for name in ("__module__", "__qualname__", "__doc__")},
        "__reduce_ex__": __reduce_ex__,
        "__prepare_scriptable__": __prepare_scriptable__,
        "_set_jittable_templates": _set_jittable_templates,
        "_sinew_original": original,
    }
    return type(original)(original.__name__, (original,), members)


def _blank_layer(original: type, min_edges: int | None) -> MessagePassing:
    return object.__new__(accelerated_class(original, min_edges))


def _method(original: Any, name: str, given_min_edges: int | None) -> Callable[..., Any]:
    min_edges = given_min_edges or MIN_EDGES
    too_few = f"it was given no edge index of {min_edges:,} edges or more"

    @functools.wraps(getattr(original, name))
    def method(layer: MessagePassing, *args: Any, **kwargs: Any) -> Any:
        call = getattr(original, name)
        if torch.compiler.is_compiling():
            return call(layer, *args, **kwargs)
        if _running.report is not None:
            _state(layer).last = _running.report
            return call(layer, *args, **kwargs)
        # A `forward` that gets its edges in another way is recorded from `propagate` on.
        arguments = (*args, *kwargs.values())
        edge_indices = _edge_indices(arguments, min_edges)
        reason = _obstacle(layer, edge_indices) if edge_indices else too_few
        if reason is None and given_min_edges is None and not _would_gain(layer, arguments, edge_indices):
            reason = "its messages are too small to gain"
        if reason is not None:
            _state(layer).last = reason
            return call(layer, *args, **kwargs)
        return _record(layer, lambda: call(layer, *args, **kwargs), min_edges, edge_indices)

    return method


def _edge_indices(arguments: Iterable[Any], min_edges: int) -> list[Tensor]:
    """The large edge indices among `arguments`. Calls on small graphs pay for this, so it looks no deeper than it must."""
    found = []
    for argument in arguments:
        if isinstance(argument, Tensor):
            if is_edge_index(argument, min_edges) and not argument.is_floating_point():
                found.append(argument)
        elif isinstance(argument, dict):
            found += _edge_indices(argument.values(), min_edges)
    return found


def _would_gain(layer: MessagePassing, arguments: tuple[Any, ...], edge_indices: list[Tensor]) -> bool:
    """Estimates it from the widest features or weights, since the messages are not known yet."""
    edges = max(edge_index.size(1) for edge_index in edge_indices)
    features = [x for x in find(arguments, Tensor) if x.is_floating_point() and x.dim() >= 2 and not x.is_nested]
    widths = [math.prod(x.shape[1:]) for x in features]
    widths += [max(weight.shape[-2:]) for weight in layer.parameters() if not is_lazy(weight) and weight.dim() >= 2]
    width = max(widths, default=1)
    nodes = max((len(x) for x in features if len(x) != edges), default=0)
    return edges * width >= MIN_LARGE_ELEMENTS or (edges - 2 * nodes) * width >= MIN_SAVED_ELEMENTS


def _obstacle(layer: MessagePassing, edge_indices: list[Tensor]) -> str | None:
    """Why the whole call must run in PyTorch, if it must."""
    if not hasattr(torch._C._autograd, "_top_saved_tensors_default_hooks"):
        return f"PyTorch {torch.__version__} is too old"
    for edge_index in edge_indices:
        if not edge_index.is_cpu:
            return f"the graph is on the device {edge_index.device}"
        if type(edge_index) is not Tensor or edge_index.layout != torch.strided or edge_index.dtype != torch.int64:
            return "the edge index is not an ordinary tensor of int64"
    if torch.is_autocast_enabled("cpu"):
        return "autocast is on"
    if torch._C._are_functorch_transforms_active() or torch.autograd.forward_ad._current_level >= 0:
        return "it runs under torch.func or forward-mode differentiation"
    if torch._C._get_tracing_state() or torch._C._len_torch_dispatch_stack():
        return "it is being traced"
    if any(getattr(modules, f"_global{name}") for name in MODULE_HOOKS):
        return "there are hooks on all modules"
    for part in layer.modules():
        if isinstance(part, MessagePassing):
            if part.explain:
                return "it is being explained"
            if any(getattr(part, name) for name in MESSAGE_HOOKS):
                return "it has hooks on its messages"
        # The layer's own hooks run before and after it, and so see only ordinary tensors.
        if part is not layer and any(getattr(part, name) for name in MODULE_HOOKS):
            return "a module in it has hooks"
    return None


def _record(layer: MessagePassing, call: Callable[[], Any], min_edges: int, edge_indices: list[Tensor]) -> Any:
    report = LayerReport(type(layer).__name__)
    recorder = Recorder(report, min_edges, edge_indices)
    try:
        _running.report = report
        with recorder:
            result = call()
    finally:
        _running.report = None
    recorder.values.finish()
    state = _state(layer)
    state.last = report
    state.graphs.append(recorder.graphs)
    if not report.fused and not report.reasons:
        report.note("it gathers no floats from an ordinary tensor by its edge index")
    return result

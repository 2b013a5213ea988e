"""One expression as one node of PyTorch's autograd graph."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from .. import _native
from ._steps import Program, Step, load
from ._term import Term, version_of, walk
from ._threads import take_threads


class Plan:
    """Computes `root` and its gradients from `inputs`, in Sinew where it can and else in PyTorch."""

    def __init__(self, root: Term, known: Mapping[Term, Tensor], uses_sinew: bool = True) -> None:
        self.root = root
        self.inputs = {term: known[term] for term in walk(root, known) if term in known}
        self.failure: str | None = None  # Why Sinew's result was not taken.
        self._uses_sinew = uses_sinew
        self._slots: list[Term] = []  # The terms whose gradients the autograd node returns.
        self._backward: _native.Backward | None = None
        self._tracked: list[Step] = []
        self._extreme: list[_native.Value] = []  # For a maximum or minimum: the messages and the result.
        self._is_freed = False

    def attach(self, make: Callable[[], Tensor], placeholders: Mapping[Term, Tensor]) -> Tensor:
        """The tensor that `make` gives, with this plan as its gradient function.

        Each of `placeholders` stands for a value inside the expression, and gets a gradient only after `cut`.
        """
        if not self.root.requires_grad:
            return make()
        sources = {term: tensor for term, tensor in self.inputs.items() if term.requires_grad} | dict(placeholders)
        self._slots = list(sources)
        return _Fused.apply(self, make, *sources.values())

    def compute(self) -> Tensor:
        """The value of `root`, with no history."""
        self._check_inputs()
        if self._uses_sinew:
            try:
                result = self._run()
            except (ValueError, TypeError, NotImplementedError) as error:
                self.failure = f"Sinew declined: {error}"
            else:
                if _is_finite(result):
                    return result
                self.failure = "the result is not finite"
            self._uses_sinew = False
            self._backward = None
        with torch.no_grad():
            return self._replay(self.inputs)

    def cut(self, term: Term, tensor: Tensor) -> None:
        """Sends the gradient through `tensor`, the value of `term` that the caller can now see and ask about."""
        # If an input has changed since, the tape is the only right way back. The inputs' gradients are the same.
        if self._is_freed or self._has_changed() or term not in walk(self.root, self.inputs):
            return
        self.inputs[term] = tensor
        if self._backward is not None:
            self._run()

    def gradients(self, upstream: Tensor) -> list[Tensor | None]:
        if self._is_freed:
            raise RuntimeError("Trying to backward through the graph a second time. Pass retain_graph=True at first.")
        keep = torch._C._autograd._get_current_graph_task_keep_graph()
        found = None
        # Gradients are enabled in backward when it is recorded for second derivatives. A batch of them has no storage.
        if self._backward is not None and not torch.is_grad_enabled() and torch._C._has_storage(upstream):
            found = self._gradients_by_sinew(self._backward, upstream, keep)
        if found is None:
            found = self._gradients_by_pytorch(upstream)
        if not keep:
            self._is_freed = True
            self.inputs = {}
            self._backward = None
            self._extreme = []
        return [found.get(term) for term in self._slots]

    def _has_changed(self) -> bool:
        return any(version_of(tensor) != term.version for term, tensor in self.inputs.items())

    def _check_inputs(self) -> None:
        if self._has_changed():
            raise RuntimeError(
                "a tensor that a fused message reads has been modified by an inplace operation, and its earlier value "
                "is needed. Change a copy of it, or do not accelerate this layer"
            )

    def _edges(self) -> _native.Edges | None:
        return self.root.graph.edges(self.root.counts) if self.root.graph else None

    def _run(self) -> Tensor:
        root = self.root
        given: dict[Step, Tensor] = {term: tensor for term, tensor in self.inputs.items()}
        tracked = {term for term in self.inputs if term.requires_grad and root.requires_grad}
        program = Program(root.dtype, given, tracked.__contains__)
        if root.kind in ("amax", "amin") and root.requires_grad:
            reduction: Any = root.operands[0]
            messages = reduction.operands[0]
            values = Step("detach", messages)
            result = Step(reduction.name, values, numbers=reduction.numbers)
            array, backward, self._extreme = program.run(self._edges(), result, messages, [values, result])
        else:
            array, backward, _ = program.run(self._edges(), root, root)
        self._backward = backward if root.requires_grad else None
        self._tracked = program.tracked
        return torch.from_numpy(array)

    def _gradients_by_sinew(
        self, backward: _native.Backward, upstream: Tensor, keep: bool
    ) -> dict[Step, Tensor | None] | None:
        start = load(upstream)
        if self._extreme:
            start = self._share_among_ties(start)
        arrays = backward.run(start, keep, take_threads())
        found = [None if array is None else torch.from_numpy(array) for array in arrays]
        if not all(gradient is None or _is_finite(gradient) for gradient in found) and not self._has_changed():
            return None
        return dict(zip(self._tracked, found))

    def _share_among_ties(self, upstream: _native.Value) -> _native.Value:
        """The messages' gradient under a maximum or minimum. Sinew's own goes to the first of a tie, PyTorch's to all."""
        assert self.root.end is not None
        end = [self.root.end]
        program = Program(self.root.dtype, {})
        messages, result, gradient = (program.input(value) for value in (*self._extreme, upstream))
        wins = Step("eq", messages, Step("at_end", result, numbers=end))
        ties = Step("edge_sum", wins.select(1, 0), numbers=end)
        if _initial_zero_ties():
            ties = ties + Step("eq", result, 0).select(1, 0)
        shares = wins.select(Step("at_end", Step("store", gradient / ties), numbers=end), 0)
        return program.run(self._edges(), shares, shares, [shares], read=False)[2][0]

    def _gradients_by_pytorch(self, upstream: Tensor) -> dict[Step, Tensor | None]:
        self._check_inputs()
        is_recorded = torch.is_grad_enabled()
        with torch.enable_grad(), torch.autocast("cpu", enabled=False):
            # Through aliases, since one input may be computed from another, and that path is not this node's.
            aliases = {term: tensor.view_as(tensor) for term, tensor in self.inputs.items() if term.requires_grad}
            result = self._replay(self.inputs | aliases)
            sources = list(aliases.values())
            found = torch.autograd.grad(result, sources, upstream, create_graph=is_recorded, allow_unused=True)
        return dict(zip(aliases, found))

    def _replay(self, inputs: Mapping[Term, Tensor]) -> Tensor:
        values = dict(inputs)
        for term in walk(self.root, inputs):
            if term not in values:
                assert term.replay is not None
                values[term] = term.replay(*(values[source] for source in term.inputs))
        return values[self.root]


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, plan: Plan, make: Callable[[], Tensor], *sources: Tensor) -> Tensor:
        context.plan = plan
        context.set_materialize_grads(False)
        return make()

    @staticmethod
    def backward(context: Any, *upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        if upstream[0] is None:
            return (None,) * len(context.needs_input_grad)
        return (None, None, *context.plan.gradients(upstream[0]))


def _is_finite(tensor: Tensor) -> bool:
    """Sinew reorders sums and products, which spreads NaN differently. So PyTorch redoes whatever holds one."""
    return math.isfinite(tensor.sum())


def gradient_at(function: Callable[[Tensor], Tensor], values: Iterable[float]) -> list[float]:
    """The gradient of the sum of `function`, for the rules at ties that differ between versions of PyTorch."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(same, same):
        x = torch.tensor(list(values), device="cpu", requires_grad=True)
        return torch.autograd.grad(function(x).sum(), x)[0].tolist()


def same(tensor: Tensor) -> Tensor:
    return tensor.detach()


@functools.cache
def _initial_zero_ties() -> bool:
    """Whether PyTorch counts the 0 that it was told to leave out of a maximum as one of a tie."""

    def maximum(x: Tensor) -> Tensor:
        return x.new_zeros(1).scatter_reduce(0, x.new_zeros(1, dtype=torch.int64), x, "amax", include_self=False)

    return gradient_at(maximum, [0.0]) != [1.0]

"""Tensors that are not computed until something needs their elements."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ._plan import Plan, same
from ._report import LayerReport
from ._term import FLOATS, Term, find, substitute, version_of, walk

# The functions that need only a tensor's shape and type.
METADATA = {
    *(getattr(Tensor, name) for name in ["size", "dim", "ndimension", "numel", "__len__", "is_floating_point"]),
    *(getattr(Tensor, name).__get__ for name in ["shape", "ndim", "dtype", "device", "layout", "requires_grad"]),
    *(getattr(Tensor, name).__get__ for name in ["is_cpu", "is_cuda", "is_sparse", "is_nested"]),
    torch.is_floating_point,
    torch.numel,
}
# Walking an expression is recursive, and recording one takes time in the square of its size.
MAX_TERMS = 96
# When PyTorch needs a value that is this many times narrower than one that it comes from, Sinew computes it, such as
# attention's scores. Otherwise writing it out is most of the work, and PyTorch does that without a copy.
MIN_NARROWING = 8


class Lazy(Tensor):
    """A tensor without elements. Once they are computed, the same object becomes an ordinary tensor.

    If C++ code holds it by then, it stays what it is, and passes every call on to the ordinary tensor.
    """

    owner: Values
    term: Term
    history: Any  # The gradient function that it was given, to notice if `autograd.Function` replaces that.
    computed: Tensor | None = None

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in METADATA:
            with torch._C.DisableTorchFunctionSubclass():
                return function(*args, **(kwargs or {}))
        args, kwargs = substitute((args, kwargs or {}), Lazy, lambda lazy: lazy.owner.unwrap(lazy))
        return function(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        # Only C++ code gets here, such as TorchScript. Autograd has seen the call already, and follows `history`.
        lazies = find((args, kwargs), Lazy)
        with torch.overrides.enable_reentrant_dispatch(), torch._C.DisableTorchFunction():
            args, kwargs = substitute((args, kwargs or {}), Lazy, lambda lazy: lazy.owner.unwrap(lazy, held=True))
            if function._schema.is_mutable:
                lazies[0].owner.before_writing(find((args, kwargs), Tensor))
        with torch._C.DisableTorchFunction():
            return function(*args, **kwargs)


class _Rejoin(torch.autograd.Function):
    """The elements of one tensor with the history of another."""

    @staticmethod
    def forward(context: Any, history: Tensor, elements: Tensor) -> Tensor:
        return elements.detach()

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        return upstream[0], None


class Settings(NamedTuple):
    """What a call's result and history depend on, besides its arguments."""

    has_gradients: bool
    has_forward_gradients: bool  # `autograd.Function` turns these off while its `forward` runs.
    is_inference: bool
    has_autocast: bool
    saving_hooks: Any  # Checkpointing sets these.

    @classmethod
    def now(cls) -> Settings:
        return cls(
            torch.is_grad_enabled(),
            torch._C._is_fwd_grad_enabled(),
            torch.is_inference_mode_enabled(),
            torch.is_autocast_enabled("cpu"),
            torch._C._autograd._top_saved_tensors_default_hooks(True),
        )

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        now = Settings.now()
        with contextlib.ExitStack() as stack:
            if now != self:
                stack.enter_context(torch.inference_mode(self.is_inference))
                stack.enter_context(torch.set_grad_enabled(self.has_gradients))
                stack.enter_context(torch.autocast("cpu", enabled=self.has_autocast))
            if now.saving_hooks != self.saving_hooks:
                stack.enter_context(torch.autograd.graph.saved_tensors_hooks(*self.saving_hooks or (same, same)))
            yield


class Values:
    """The terms of one call of a layer, and the tensors of those that are known."""

    def __init__(self, report: LayerReport) -> None:
        self.settings = Settings.now()
        self.report = report
        self.known: weakref.WeakKeyDictionary[Term, Tensor] = weakref.WeakKeyDictionary()
        self._leaves: weakref.WeakValueDictionary[int, Term] = weakref.WeakValueDictionary()
        self._pending: weakref.WeakValueDictionary[Term, Lazy] = weakref.WeakValueDictionary()
        # The layer may ask for a value after a fused pass has used it, as when it returns attention weights. Their
        # gradient must then pass through the tensor that it gets, and an autograd graph cannot be rewired. So each
        # value that it could still ask for has a placeholder in the graph, which gets elements only if it does.
        self._placeholders: dict[Term, tuple[Tensor, Plan]] = {}
        self._plans: list[Plan] = []
        self._has_fused_extreme = False

    def follow_settings(self) -> bool:
        """Whether calls can be recorded now. Between expressions, a layer may turn gradients on or off."""
        now = Settings.now()
        if not self._pending:
            self.settings = self.settings._replace(has_gradients=now.has_gradients)
        return now == self.settings

    def term_of(self, tensor: Tensor) -> Term:
        if isinstance(tensor, Lazy):
            return tensor.term
        term = self._leaves.get(id(tensor))
        if term is None or (term.version, term.requires_grad) != (version_of(tensor), self._is_tracked(tensor)):
            term = self._leaves[id(tensor)] = Term(tensor.shape, tensor.dtype)
            self._remember(term, tensor)
        return term

    def is_pending(self, tensor: object) -> bool:
        return isinstance(tensor, Lazy) and tensor.owner is self and tensor.term in self._pending

    def has_pending_nodes(self, count: int) -> bool:
        return any(term.is_per_node and term.is_lazy and term.shape[0] == count for term in self._pending)

    def may_overwrite(self, lazy: Lazy) -> bool:
        """Whether nothing but `lazy` itself would see a change of its elements."""
        term = lazy.term
        is_shared = term.is_view or term.has_views or term in self._placeholders
        return not is_shared and _can_swap(lazy, own_weak_references=1)

    def wrap(self, term: Term) -> Tensor:
        """A tensor that stands for `term`."""
        has_gradient = term.dtype in FLOATS and term.kind != "detach"
        term.requires_grad = has_gradient and any(source.requires_grad for source in term.inputs)
        if term.is_view:
            term.inputs[0].has_views = True

        def make() -> Lazy:
            return Tensor._make_wrapper_subclass(Lazy, term.shape, dtype=term.dtype, device=torch.device("cpu"))

        # This history serves code that is given the tensor without a call that could be recorded: `autograd.Function`.
        lazy = Plan(term, self.known, uses_sinew=False).attach(make, {})
        assert isinstance(lazy, Lazy)
        lazy.owner = self
        lazy.term = term
        lazy.history = _history(lazy)
        self._pending[term] = lazy
        if len(walk(term, self.known)) > MAX_TERMS:
            return self.unwrap(lazy, "the expression is too long")
        return lazy

    def overwrite(self, lazy: Tensor, term: Term) -> Tensor:
        """Makes `lazy` stand for `term`, as an operation in place does."""
        assert isinstance(lazy, Lazy)
        new = self.wrap(term)
        del self._pending[lazy.term]
        was_pending = self._pending.pop(term, None) is not None
        with torch._C.DisableTorchFunctionSubclass():
            torch.utils.swap_tensors(lazy, new)
        if was_pending:
            self._pending[term] = lazy
        else:
            self.known[term] = lazy
        return lazy

    def unwrap(self, lazy: Tensor, reason: str | None = None, held: bool = False) -> Tensor:
        """The ordinary tensor for `lazy`. `reason` says what needs it; `held` that C++ code has it in hand."""
        if not isinstance(lazy, Lazy):
            return lazy
        in_function = self.settings.has_forward_gradients and not torch._C._is_fwd_grad_enabled()
        if lazy.computed is None:
            if reason and lazy.term.is_per_edge:
                self.report.note(reason)
            if held or in_function:
                self._pending.pop(lazy.term, None)
            with self.settings.restored():
                tensor = self._tensor(lazy.term)
            if not isinstance(lazy, Lazy):
                return lazy
            lazy.computed = tensor
        if held or in_function:
            # The caller may give what it gets a history of its own, which must not replace that of the original.
            return lazy.computed.detach()
        if _history(lazy) is not lazy.history:
            lazy.history = _history(lazy)
            with self.settings.restored():
                lazy.computed = _Rejoin.apply(lazy, lazy.computed)
        return lazy.computed

    def before_writing(self, targets: list[Tensor]) -> None:
        """Computes whatever still has to read the memory of `targets`."""
        if not self._pending and not self._leaves:
            return
        memory = {_memory(target) for target in targets}
        for term in list(self._pending):
            sources = (self.known[source] for source in walk(term, self.known) if source in self.known)
            if any(_memory(source) in memory for source in sources):
                self._compute_pending(term, "a tensor that a message reads is changed in place")
        for key, term in list(self._leaves.items()):
            if _memory(self.known[term]) in memory:
                del self._leaves[key]

    def finish(self) -> None:
        """Computes every value that outlives the call."""
        for term in list(self._pending):
            self._compute_pending(term)
        self._placeholders.clear()
        self._plans.clear()
        self.known.clear()

    def _compute_pending(self, term: Term, reason: str | None = None) -> None:
        lazy = self._pending.get(term)
        if lazy is not None:
            self.unwrap(lazy, reason)

    def _is_tracked(self, tensor: Tensor) -> bool:
        return tensor.requires_grad and self.settings.has_gradients

    def _remember(self, term: Term, tensor: Tensor) -> None:
        self.known[term] = tensor
        term.version = version_of(tensor)
        term.requires_grad = self._is_tracked(tensor)

    def _tensor(self, term: Term) -> Tensor:
        if term in self.known:
            return self.known[term]
        if term.is_per_node:
            self._compute_shared_nodes(term)
        is_alias = term.is_view and self._has_other_alias(term)
        if term in self._placeholders and not is_alias:
            tensor = self._fill_placeholder(term)
        elif not is_alias and self._is_for_sinew(term):
            tensor = self._fuse(term)
        else:
            tensor = self._replay(term)
        lazy = self._pending.pop(term, None)
        if lazy is not None:
            tensor = _become(lazy, tensor)
        self._remember(term, tensor)
        if self._placeholders.pop(term, None) and not is_alias:
            for plan in self._plans:
                if plan.root is not term:
                    plan.cut(term, tensor)
        return tensor

    def _compute_shared_nodes(self, root: Term) -> None:
        """Computes the values for nodes that `root` comes from and that something else needs too, lest they be twice."""
        stops = {root, *self.known}
        needed = {source for term in list(self._pending) for source in walk(term, stops)}
        for term in reversed(walk(root, self.known)[:-1]):
            if term.is_per_node and term in needed and term in walk(root, self.known):
                self._tensor(term)

    def _has_other_alias(self, view: Term) -> bool:
        """Whether another tensor shows the same memory, so that `view` must be a real view."""

        def base(term: Term) -> Term:
            return base(term.inputs[0]) if term.is_view and term not in self.known else term

        own = base(view)
        return own in self.known or any(term is not view and base(term) is own for term in self._pending)

    def _is_for_sinew(self, term: Term) -> bool:
        unknown = [source for source in walk(term, self.known) if source not in self.known]
        if term.dtype not in FLOATS:
            return False
        if term.is_per_node:
            return any(source.is_reduction and source.inputs[0] not in self.known for source in unknown)
        # Code may find the edge that won by comparing messages with their maximum, so both must be rounded alike.
        if self._has_fused_extreme and term.axis == 0:
            return True
        return term.axis == 0 and any(
            source.is_per_edge and source.width >= MIN_NARROWING * term.width for source in unknown
        )

    def _replay(self, term: Term) -> Tensor:
        assert term.replay is not None
        sources = [self._tensor(source) for source in term.inputs]
        if any(version_of(tensor) != source.version for source, tensor in zip(term.inputs, sources)):
            raise RuntimeError("a tensor that a fused message reads was changed in place outside of PyTorch's calls")
        tensor = term.replay(*sources)
        return tensor.view_as(tensor) if any(tensor is source for source in sources) else tensor

    def _fuse(self, root: Term) -> Tensor:
        for term in walk(root, self.known):
            if term.kind == "gather" and term not in self.known:
                self._tensor(term.inputs[0])
        inside = [term for term in walk(root, self.known)[:-1] if term not in self.known]
        for term in inside:
            if term.requires_grad and term in self._pending and term not in self._placeholders:
                plan = Plan(term, self.known, uses_sinew=not term.axis)
                self._placeholders[term] = (self._attach(plan, lambda term=term: stand_in(term)), plan)
        plan = Plan(root, self.known)
        tensor = self._attach(plan, plan.compute)
        self._has_fused_extreme |= root.kind in ("amax", "amin") and not plan.failure
        self._report(plan)
        return tensor

    def _attach(self, plan: Plan, make: Any) -> Tensor:
        inside = [term for term in walk(plan.root, self.known)[:-1] if term in self._placeholders]
        if inside:
            self._plans.append(plan)
        return plan.attach(make, {term: self._placeholders[term][0] for term in inside})

    def _fill_placeholder(self, term: Term) -> Tensor:
        tensor, plan = self._placeholders[term]
        with torch.no_grad():
            tensor.data = plan.compute()
        self._report(plan)
        return tensor

    def _report(self, plan: Plan) -> None:
        if plan.failure:
            self.report.note(plan.failure)
        else:
            self.report.add_pass(
                term.kind for term in walk(plan.root, plan.inputs) if term not in plan.inputs and not term.is_view
            )


def stand_in(term: Term) -> Tensor:
    """A tensor with the shape and type of `term` that takes no memory."""
    return torch.empty_strided(term.shape, [0] * term.rank, dtype=term.dtype, device="cpu")


def _history(lazy: Lazy) -> Any:
    with torch._C.DisableTorchFunctionSubclass():
        return lazy.grad_fn


def _memory(tensor: Tensor) -> int | None:
    with torch._C.DisableTorchFunctionSubclass():
        return tensor.untyped_storage()._cdata if torch._C._has_storage(tensor) else None


def _can_swap(tensor: Any, own_weak_references: int = 0) -> bool:
    with torch._C.DisableTorchFunctionSubclass():
        return tensor._use_count() == 1 and weakref.getweakrefcount(tensor) == own_weak_references


def _become(lazy: Lazy, tensor: Tensor) -> Tensor:
    """Turns `lazy` into `tensor` if nothing prevents it, and returns whichever is the ordinary one."""
    if _can_swap(lazy) and _can_swap(tensor):
        with torch._C.DisableTorchFunctionSubclass():
            torch.utils.swap_tensors(lazy, tensor)
        return lazy
    lazy.computed = tensor
    return tensor

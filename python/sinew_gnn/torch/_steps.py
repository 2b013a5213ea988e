"""Expressions in the operations that `python/src/torch.rs` runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _native
from ._threads import take_threads


class Step:
    """An operation on other steps and on constants."""

    def __init__(self, name: str, *operands: Step | float, numbers: Iterable[int] = ()) -> None:
        self.name = name
        self.operands = operands
        self.numbers = list(numbers)

    def __add__(self, other: Step | float) -> Step:
        return Step("add", self, other)

    def __sub__(self, other: Step | float) -> Step:
        return Step("sub", self, other)

    def __mul__(self, other: Step | float) -> Step:
        return Step("mul", self, other)

    def __truediv__(self, other: Step | float) -> Step:
        return Step("div", self, other)

    def select(self, if_true: Step | float, if_false: Step | float) -> Step:
        return Step("select", self, if_true, if_false)

    def reshape(self, shape: Iterable[int]) -> Step:
        return Step("reshape", self, numbers=shape)

    def permute(self, order: Iterable[int]) -> Step:
        return Step("permute", self, numbers=order)

    def slice(self, axis: int, start: int, end: int) -> Step:
        return Step("slice", self, numbers=(axis, start, end))

    def sum(self, *axes: int) -> Step:
        """The sum along `axes`, which stay with a size of 1."""
        return Step("sum", self, numbers=axes)


def load(tensor: Tensor) -> _native.Value:
    """A copy of `tensor` in Sinew's memory."""
    return _native.Value(tensor.numpy(force=True), _copy)


def _copy(target: Any, source: Any) -> None:
    # Unlike NumPy, PyTorch copies on all of its threads.
    torch.from_numpy(target).copy_(torch.from_numpy(source))


class Program:
    """Steps in the order in which they run. `given` holds the values of the steps that are inputs."""

    def __init__(
        self, dtype: torch.dtype, given: Mapping[Step, Tensor], is_tracked: Callable[[Step], bool] = lambda _: False
    ) -> None:
        self.tracked: list[Step] = []
        self._dtype = dtype
        self._given = given
        self._is_tracked = is_tracked
        self._inputs: list[_native.Value] = []
        self._steps: list[tuple[str, list[int], list[int]]] = []
        self._positions: dict[Step, int] = {}

    def input(self, value: _native.Value) -> Step:
        """A step that stands for a value which Sinew already has."""
        step = Step("input")
        self._positions[step] = self._add_input(value)
        return step

    def run(
        self, edges: _native.Edges | None, result: Step, root: Step, keep: Sequence[Step] = (), read: bool = True
    ) -> tuple[Any, _native.Backward, list[_native.Value]]:
        """The elements of `result` if told to `read` them, the way back from `root`, and the values of `keep`."""
        last = self._position(result)
        assert last == len(self._steps) - 1
        kept = [self._positions[step] for step in keep]
        threads = take_threads()
        return _native.evaluate(edges, self._inputs, self._steps, self._positions[root], kept, read, threads)

    def _add(self, name: str, operands: list[int], numbers: list[int]) -> int:
        self._steps.append((name, operands, numbers))
        return len(self._steps) - 1

    def _add_input(self, value: _native.Value) -> int:
        self._inputs.append(value)
        return self._add("input", [], [len(self._inputs) - 1])

    def _position(self, step: Step | float) -> int:
        if not isinstance(step, Step):
            return self._add_input(load(torch.tensor(step, dtype=torch.float64, device="cpu").to(self._dtype)))
        if step in self._positions:
            return self._positions[step]
        if step in self._given:
            position = self._add_input(load(self._given[step]))
            if self._is_tracked(step):
                self.tracked.append(step)
                position = self._add("tracked", [position], [])
        elif step.name == "same":
            position = self._position(step.operands[0])
        else:
            position = self._add(step.name, [self._position(operand) for operand in step.operands], step.numbers)
        self._positions[step] = position
        return position

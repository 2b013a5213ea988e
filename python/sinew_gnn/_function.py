"""Stored functions and ONNX models."""

import os
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._console import thread_count
from ._inputs import StrPath


class Port(NamedTuple):
    """An input or an output of a `Function`."""

    name: str
    # Such as "f32", or `None` for a graph.
    dtype: str | None
    # Such as "[nodes, 16]", in which each call chooses the sizes that have names.
    shape: str


class Function:
    """An ONNX model, or a function that Rust code stored, compiled so that its messages run fused.

    Call it with a NumPy array for each input, in order or by name, and a `Topology` for each graph. It returns an
    array, or a tuple if there are several outputs. It can be pickled, and called from several threads at once.

    Args:
        path: An .onnx file, or a function in Sinew's own format or as JSON.
        threads: The threads of each call. Results do not depend on it.
    """

    def __init__(self, path: StrPath, *, threads: int | None = None) -> None:
        self._start(_native.Function.load(os.fspath(path)), thread_count(threads))

    def _start(self, native: _native.Function, threads: int) -> None:
        self._native = native
        self._threads = threads
        self.inputs = [Port(*port) for port in native.inputs()]
        self.outputs = [Port(*port) for port in native.outputs()]

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        names = [port.name for port in self.inputs]
        if len(arguments) > len(names) or named.keys() != set(names[len(arguments) :]):
            raise TypeError(f"the inputs are {names}, but the call has {len(arguments)} in order, and {list(named)}")
        values = [*arguments, *(named[name] for name in names[len(arguments) :])]
        values = [value if isinstance(value, _native.Topology) else np.asarray(value) for value in values]
        results = self._native.call(values, self._threads)
        return results[0] if len(results) == 1 else tuple(results)

    def __repr__(self) -> str:
        def listed(ports: list[Port]) -> str:
            return ", ".join(f"{port.name}: {port.dtype or 'graph'} {port.shape}" for port in ports)

        return f"Function({listed(self.inputs)}) -> ({listed(self.outputs)})"

    def __getstate__(self) -> dict[str, Any]:
        return {"file": self._native.to_bytes(), "threads": self._threads}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._start(_native.Function.from_bytes(state["file"]), state["threads"])

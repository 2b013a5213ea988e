from collections.abc import Callable
from typing import Any

__version__: str

class Value:
    def __init__(self, array: Any, copy: Callable[[Any, Any], object]) -> None: ...

class Edges:
    def __init__(self, edge_index: Value, sources: int, destinations: int, threads: int) -> None: ...

class Backward:
    def run(self, upstream: Value, keep: bool, threads: int) -> list[Any]: ...

def evaluate(
    edges: Edges | None,
    inputs: list[Value],
    steps: list[tuple[str, list[int], list[int]]],
    root: int,
    keep: list[int],
    read: bool,
    threads: int,
) -> tuple[Any, Backward, list[Value]]: ...

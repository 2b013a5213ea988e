#!/usr/bin/env python3
"""Times PyG's layers, forward and backward, with and without `sinew_gnn.torch.accelerate`. It needs `sinew-gnn`.

`citation` times seven layers beside PyG's other forms, each in a process of its own so that its memory shows:
what the steps add to the resident memory at their peak, sorted graph and pool included, and that of the whole process.
`large` and `molecules` time every convolution, taking turns between the two forms.
"""

import argparse
import copy
import multiprocessing
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import compat  # noqa: F401
import numpy as np
import torch
import torch_geometric.nn as gnn
from convolutions import CONVOLUTIONS, Inputs, mlp
from torch import Tensor
from torch.nn import Module
from torch.utils._pytree import tree_leaves
from torch_geometric.utils import to_torch_csr_tensor
from workloads import Work, molecule_batch, power_law

from sinew_gnn.torch import accelerate

warnings.simplefilter("ignore")
CITATION_HEADS = 8


class Gated(gnn.MessagePassing):
    """A user's layer."""

    def __init__(self, width: int) -> None:
        super().__init__("sum")
        self.lin = torch.nn.Linear(width, width)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.propagate(edge_index, x=self.lin(x))

    def message(self, x_i: Tensor, x_j: Tensor) -> Tensor:
        return torch.sigmoid(x_i + x_j) * x_j


LAYERS: dict[str, Callable[[int], Module]] = {
    "gated": Gated,
    "sage": lambda w: gnn.SAGEConv(w, w),
    "gin": lambda w: gnn.GINConv(mlp(w, w)),
    "gcn": lambda w: gnn.GCNConv(w, w),
    "gat": lambda w: gnn.GATConv(w, w // CITATION_HEADS, CITATION_HEADS),
    "gatv2": lambda w: gnn.GATv2Conv(w, w // CITATION_HEADS, CITATION_HEADS),
    "transformer": lambda w: gnn.TransformerConv(w, w // CITATION_HEADS, CITATION_HEADS),
}
FORMS = ["accelerated", "edge list", "sparse matrix", "compiled"]


def step(layer: Any, inputs: list[Any]) -> None:
    """Forward and backward, with gradients for the inputs too, as in any layer but the first."""
    for tensor in [*tree_leaves(inputs), *layer.parameters()]:
        tensor.grad = None
    (output,) = tree_leaves(layer(*inputs))
    if output.requires_grad:
        output.backward(output.detach())


def seconds(work: Work, clock: Callable[[], float]) -> float:
    start = clock()
    work()
    return clock() - start


def resident_bytes(field: str) -> int:
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith(field))


def time_form(name: str, form: str, options: Any) -> tuple[float, int, int]:
    """The seconds of a step, the resident bytes before the first, and those at the peak."""
    nodes, src, dst = power_law("citation")
    edges = torch.from_numpy(np.stack([src, dst]))
    layer: Any = LAYERS[name](options.width)
    if form == "accelerated":
        accelerate(layer)
    elif form == "sparse matrix":
        edges = to_torch_csr_tensor(edges.flip(0), size=(nodes, nodes))
    elif form == "compiled":
        layer = torch.compile(layer)
    run = partial(step, layer, [torch.randn(nodes, options.width, requires_grad=True), edges])
    # Linux's way to forget the peak so far.
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_bytes("VmRSS")
    run()
    times = [seconds(run, options.clock) for _ in range(options.repeats)]
    return statistics.median(times), before, resident_bytes("VmHWM")


def citation(options: Any) -> None:
    power_law("citation")  # The children inherit it.
    forms = [form for form in FORMS if re.search(options.forms, form)]
    print(f"| Layer | {' | '.join(forms)} |\n| --- |{' ---: |' * len(forms)}")
    for name in filter(partial(re.search, options.filter), LAYERS):
        cells = []
        for form in forms:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
                try:
                    median, before, peak = child.submit(time_form, name, form, options).result()
                    cells.append(f"{median * 1e3:,.0f} ms, {(peak - before) / 1e9:.2f} of {peak / 1e9:.2f} GB")
                except (RuntimeError, ValueError, AssertionError) as error:
                    print(f"{name}, {form}: {error!r}", file=sys.stderr)
                    cells.append("fails")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def is_close(times: list[list[float]]) -> bool:
    """Whether the two forms are so near that noise could decide, until each has had eight turns."""
    return len(times[0]) < 8 and times[0][-1] < 1.5 * times[1][-1]


def sweep(options: Any) -> None:
    nodes, src, dst = power_law("large") if options.workload == "large" else molecule_batch(options.batch)
    edges = torch.from_numpy(np.stack([src, dst]))
    print("| Layer | PyG, ms | Accelerated, ms | Times as fast |\n| --- | ---: | ---: | ---: |")
    ratios = []
    for name in filter(partial(re.search, options.filter), CONVOLUTIONS):
        plain = CONVOLUTIONS[name].make(options.width)
        layers = [plain, accelerate(copy.deepcopy(plain))]
        times: list[list[float]] = [[], []]
        inputs = None
        turn = 0
        while turn <= options.repeats or sum(times[0]) < options.seconds or is_close(times):
            if options.workload == "molecules":
                # Each batch is a new graph, so none is sorted already.
                inputs = CONVOLUTIONS[name].inputs(Inputs(edges.roll(turn, 1), [nodes], options.width))
            inputs = inputs or CONVOLUTIONS[name].inputs(Inputs(edges, [nodes], options.width))
            for form in (turn % 2, 1 - turn % 2):
                times[form].append(seconds(partial(step, layers[form], inputs), options.clock))
            turn += 1
        before, after = (statistics.median(own[1:]) for own in times)
        ratios.append(before / after)
        print(f"| {name} | {before * 1e3:.2f} | {after * 1e3:.2f} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}, of {len(ratios)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["citation", "large", "molecules"])
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for layers")
    parser.add_argument("--forms", default="", help=f"for citation, a regular expression for {FORMS}")
    parser.add_argument("--width", type=int, default=64, help="the number of features")
    parser.add_argument("--batch", type=int, default=128, help="the number of molecules")
    parser.add_argument("--repeats", type=int, default=3, help="the least number of timed steps, after one to warm up")
    parser.add_argument("--seconds", type=float, default=0.3, help="the least time that a convolution is run for")
    parser.add_argument("--cpu", dest="clock", action="store_const", const=time.process_time, help="count CPU time")
    parser.set_defaults(clock=time.perf_counter)
    options = parser.parse_args()
    if options.workload == "citation":
        citation(options)
    else:
        sweep(options)


if __name__ == "__main__":
    main()

"""Runs the messages of PyG's layers fused, with the same parameters and results. It needs PyTorch and PyG."""

from __future__ import annotations

from typing import TypeVar

from torch.nn import Module
from torch_geometric.nn import MessagePassing

from ._layers import accelerated_class, last_report, original_class
from ._report import LayerReport, Report

__all__ = ["LayerReport", "Report", "accelerate", "report", "restore"]

Model = TypeVar("Model", bound=Module)


def accelerate(model: Model, *, min_edges: int | None = None) -> Model:
    """Makes every `MessagePassing` layer in `model` fuse its messages, forward and backward, and returns `model`.

    Parameters, `state_dict` and results stay as they were, but for rounding. Whatever cannot be fused runs in PyTorch,
    as do graphs that are too small to gain: those of fewer than `min_edges` edges, if that is given. `report` tells
    what happened.
    """
    if min_edges is not None and (not isinstance(min_edges, int) or min_edges < 1):
        raise ValueError(f"min_edges must be a whole number of at least 1, not {min_edges!r}")
    for layer in _layers(model).values():
        layer.__class__ = accelerated_class(original_class(layer), min_edges)
    return model


def restore(model: Model) -> Model:
    """Undoes `accelerate`, and returns `model`. A pickle of it then loads without this package."""
    for layer in _layers(model).values():
        layer.__class__ = original_class(layer)
    return model


def report(model: Module) -> Report:
    """What was fused in the last call of each `MessagePassing` layer in `model`, and why anything was not."""
    return Report({name: last_report(layer) for name, layer in _layers(model).items()})


def _layers(model: Module) -> dict[str, MessagePassing]:
    if not isinstance(model, Module):
        raise TypeError(f"the model must be a torch.nn.Module, not {type(model).__name__}")
    return {name: layer for name, layer in model.named_modules() if isinstance(layer, MessagePassing)}

"""What happened in each layer's last call."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class LayerReport:
    """What was fused in the last call of one layer, and why anything was not."""

    layer: str
    """The name of the layer's class."""
    fused: list[tuple[str, ...]] = field(default_factory=list)
    """The operations of each expression that Sinew ran, in order."""
    reasons: list[str] = field(default_factory=list)
    """Why the layer, or a part of its messages, ran in PyTorch. It is empty if nothing did."""

    def add_pass(self, operations: Iterable[str]) -> None:
        self.fused.append(tuple(operations))

    def note(self, reason: str) -> None:
        if reason not in self.reasons:
            self.reasons.append(reason)

    def __str__(self) -> str:
        lines = [self.layer]
        for operations in dict.fromkeys(self.fused):
            count = self.fused.count(operations)
            lines.append(f"  fused{f' {count} times' if count > 1 else ''}: {', '.join(operations)}")
        return "\n".join(lines + [f"  in PyTorch: {reason}" for reason in self.reasons])


class Report(dict[str, LayerReport]):
    """A `LayerReport` for each `MessagePassing` layer, by its name in `named_modules()`."""

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {layer}" if name else str(layer) for name, layer in self.items())

"""Graph neural networks: train on your own tables in one call, and speed up any PyG model."""

from ._native import __version__

__all__ = ["__version__"]

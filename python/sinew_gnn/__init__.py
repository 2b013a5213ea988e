"""Graph neural networks: train on your own tables in one call, and speed up any PyG model.

    import sinew_gnn as sinew

    model = sinew.train(calls, nodes=users, label="churned", numeric=["age"])
    scores = model.predict(calls, nodes=users)

`sinew_gnn.torch` is imported on its own, since it needs PyTorch.
"""

from ._commands import info, load, train
from ._console import SinewWarning
from ._function import Function, Port
from ._model import Model
from ._native import Topology, __version__
from ._summary import Report, Summary

__all__ = [
    "Function",
    "Model",
    "Port",
    "Report",
    "SinewWarning",
    "Summary",
    "Topology",
    "__version__",
    "info",
    "load",
    "train",
]

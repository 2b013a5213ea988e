"""Runs the Python blocks of docs/rust/onnx.md, to make the files in guide/ that its Rust blocks read."""

import os
import re
from pathlib import Path

import onnx
import torch
from export_models import strip

if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    page = (here.parent.parent / "docs/rust/onnx.md").read_text()
    (here / "guide").mkdir(exist_ok=True)
    os.chdir(here / "guide")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {"__name__": "guide"})  # noqa: S102
    Path("gcn_legacy.onnx").unlink()
    model = onnx.load("gcn.onnx")
    strip(model.graph)
    onnx.save(model, "gcn.onnx")

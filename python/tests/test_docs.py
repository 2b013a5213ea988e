"""The Python samples of the manual. Those of one page run in order, as one script."""

import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parents[2]
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if any("sinew_gnn" in sample for sample in SAMPLE.findall(page.read_text(encoding="utf-8")))
]


def test_the_manual_has_samples():
    assert ROOT / "docs" / "python" / "package.md" in PAGES


@pytest.mark.filterwarnings("ignore::sinew_gnn.SinewWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_samples_of_a_page_run(page, tmp_path, monkeypatch):
    shutil.copy(ROOT / "tests" / "onnx" / "guide" / "gcn.onnx", tmp_path)
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    # PyG looks up the module of each layer's class.
    module = ModuleType("sample")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    names = vars(module)
    for sample in SAMPLE.finditer(text):
        # With these blank lines, a failure names the line of the page.
        lines_before = "\n" * text.count("\n", 0, sample.start(1))
        exec(compile(lines_before + sample[1], page, "exec"), names)  # noqa: S102

"""Results that read as the program's text, and hold the fields of its JSON."""

import html
import json
from collections.abc import Iterator, Mapping
from typing import Any

from . import _native
from ._inputs import StrPath


class Summary(Mapping[str, Any]):
    """What `info` or `evaluate` found.

    It prints as the program does. It is a mapping with the keys of the program's `--json`, which are attributes too.
    """

    def __init__(self, text: str, fields: str, warnings: list[str]) -> None:
        self._text = text
        self._fields: dict[str, Any] = {**json.loads(fields), "warnings": warnings}

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, name: str) -> Any:
        # Unpickling asks for attributes before there are any fields.
        if name not in self.__dict__.get("_fields", ()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}", name=name, obj=self)
        return self._fields[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._fields]

    def __repr__(self) -> str:
        return self._text.rstrip("\n")


class Report(Summary):
    """How a training went: the scores, the baselines, and whether the graph helped. A notebook shows it as a page.

    Among its fields are `verdict`, `splits`, `baselines`, `importances` and `options`.
    """

    def __init__(self, text: str, fields: str, page: str, warnings: list[str]) -> None:
        super().__init__(text, fields, warnings)
        self._page = page

    @property
    def metrics(self) -> dict[str, float]:
        """The scores on the test rows, such as `accuracy` and `roc_auc`."""
        return dict(self["splits"]["test"]["metrics"])

    @property
    def html(self) -> str:
        """The page, which needs no other file."""
        return self._page

    def save(self, path: StrPath) -> None:
        """Writes the page."""
        _native.write_page(path, self._page)

    def _repr_html_(self) -> str:
        # In a frame, the page's styles and the notebook's cannot reach each other.
        style = "width: 100%; height: 900px; border: 0; resize: vertical"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(self._page)}"></iframe>'

"""A trained model."""

import json
from typing import Any

from . import _native
from ._console import Console
from ._inputs import Input, StrPath
from ._keywords import Columns, Time, checked, count, declared, roles, time_text
from ._results import typed
from ._summary import Report, Summary


class Model:
    """A trained network with all that it needs to read new data. `train` and `load` give one.

    It finds columns by name, and works on graphs that it has never seen. It can be pickled, and used from several
    threads at once.

    Its methods take the same kinds of data as `train`. Their rows come as the kind of frame that was given, with the
    ids in their own type. For other data they come as a pandas frame, or without pandas as a dict of NumPy arrays.
    """

    def __init__(self, native: _native.Model, report: Report | None = None) -> None:
        self._native = native
        self._report = report
        self._text, self._json = native.describe()
        self._fields = json.loads(self._json)

    @property
    def report(self) -> Report:
        """How its training went. A pickle keeps it, but a file does not."""
        if self._report is None:
            raise AttributeError("a model that was loaded from a file has no report; evaluate() scores it")
        return self._report

    @property
    def info(self) -> Summary:
        """Its task, features and options, as `info` gives them for its file."""
        return Summary(self._text, self._json, [])

    @property
    def classes(self) -> list[Any]:
        """The classes, in the order of the columns of probabilities."""
        return typed(self._fields["classes"])

    @declared(_native.READING)
    def predict(
        self,
        data: Any,
        *,
        only: Any = None,
        pairs: Any = None,
        top: int | None = None,
        at: Time | None = None,
        examples: Any = None,
        output: StrPath | None = None,
        raw: bool = False,
        device: str | None = None,
        quiet: bool = False,
        threads: int | None = None,
        **options: Any,
    ) -> Any:
        """A frame with a row for each node, edge or graph: its id, the prediction, and each class's probability.

        For links the columns are `source`, `target` and `score`.

        Args:
            data: As for `train`.
            only: Predict only these ids, at a cost that follows their neighbourhoods: a list, a frame or a path.
            pairs: For a link model, the pairs of nodes to score: a list, a frame or a path.
            top: For a link model, the likeliest new links of each node, or items of each user.
            at: For a database, see only the rows before this time. By default it is just after the last event.
            examples: For a database, a table of keys and times, to give a row for each.
            output: Also write the rows to this .csv, .tsv or .parquet file.
            raw: In that file, leave text as it is even if a spreadsheet would run it as a formula.
            device: "cpu", "gpu" or "software". By default it is that of training, or the CPU once the model is loaded.
            quiet: Show no progress, and no warning but that a column has left its training range.
            threads: The threads to use. Results do not depend on it.
        """
        given = Input(data, checked(Model.predict, options), self._fields, examples)
        wanted = {
            "only": given.listed_ids(only, self._fields["label"]),
            "pairs": given.listed_pairs(pairs),
            "top": count("top", top),
            "at": time_text(at),
        }
        with Console(quiet, threads) as console:
            return given.frame(self._on(device).predict(given.source, wanted, (output, raw), console))

    @declared(_native.READING)
    def embed(
        self,
        data: Any,
        *,
        at: Time | None = None,
        examples: Any = None,
        output: StrPath | None = None,
        raw: bool = False,
        device: str | None = None,
        quiet: bool = False,
        threads: int | None = None,
        **options: Any,
    ) -> Any:
        """A frame with the last hidden layer of each node or graph, in the columns `id`, `e0`, `e1` and so on.

        Args:
            data: As for `train`.
            at: For a database, see only the rows before this time. By default it is just after the last event.
            examples: For a database, a table of keys and times, to give a row for each.
            output: Also write the rows to this .csv, .tsv, .parquet or .npy file.
            raw: In that file, leave text as it is even if a spreadsheet would run it as a formula.
            device: "cpu", "gpu" or "software". By default it is that of training, or the CPU once the model is loaded.
            quiet: Show no progress and no warnings.
            threads: The threads to use. Results do not depend on it.
        """
        given = Input(data, checked(Model.embed, options), self._fields, examples)
        with Console(quiet, threads) as console:
            return given.frame(self._on(device).embed(given.source, time_text(at), (output, raw), console))

    @declared(_native.READING)
    def evaluate(
        self,
        data: Any,
        *,
        part: str | None = None,
        label: Columns | None = None,
        split: str | int | None = None,
        top: int | None = None,
        examples: Any = None,
        device: str | None = None,
        quiet: bool = False,
        threads: int | None = None,
        **options: Any,
    ) -> Summary:
        """The scores on labelled data, in the field `metrics`.

        Args:
            data: As for `train`.
            part: "train", "valid" or "test". By default every labelled row is scored, those of training too.
            label: The column of labels, if its name is not that of training.
            split: The column that gives each row's part, if its name is not that of training.
            top: For a recommender, the length of the lists that are scored.
            examples: For a database, the labelled examples, as for `train`.
            device: "cpu", "gpu" or "software". By default it is that of training, or the CPU once the model is loaded.
            quiet: Show no progress and no warnings.
            threads: The threads to use. Results do not depend on it.
        """
        given = Input(data, checked(Model.evaluate, options), self._fields, examples)
        with Console(quiet, threads) as console:
            model = self._on(device)
            text, fields = model.evaluate(given.source, roles(label, split), part, count("top", top), console)
        return Summary(text, fields, console.warnings)

    def save(self, path: StrPath) -> None:
        """Writes a file that `load`, the `sinew` program and the Rust library read, in this and all later releases."""
        self._native.save(path)

    def _on(self, device: str | None) -> _native.Model:
        return self._native if device is None else self._native.to_device(device)

    def __repr__(self) -> str:
        return self._text.rstrip("\n")

    def __getstate__(self) -> dict[str, Any]:
        return {"file": self._native.to_bytes(), "report": self._report}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Model.__init__(self, _native.Model.from_bytes(state["file"]), state["report"])

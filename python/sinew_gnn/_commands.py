"""`train`, `load` and `info`."""

import os
from typing import Any

from . import _native
from ._console import Console
from ._function import Function
from ._inputs import Input, StrPath
from ._keywords import Columns, checked, declared, roles
from ._model import Model
from ._summary import Report, Summary


@declared(_native.READING, _native.QUESTION, _native.TRAINING)
def train(
    data: Any,
    *,
    label: Columns | None = None,
    numeric: Columns | None = None,
    categorical: Columns | None = None,
    split: str | int | None = None,
    examples: Any = None,
    output: StrPath | None = None,
    report: StrPath | None = None,
    quiet: bool = False,
    threads: int | None = None,
    **options: Any,
) -> Model:
    """Splits the data, tries a few recipes, compares the best with baselines, and returns it with its `report`.

    The keywords are the flags of `sinew train`, and the same data and seed give the same model. Wherever one takes
    a table, such as `nodes`, that may be a frame or a path.

    Args:
        data: The edges, as a frame of pandas, Polars or Arrow, or a list of pairs. Or a NetworkX graph, PyG's `Data`
            or `HeteroData`, or a list of graphs. Or a database, as a dict of frames. Or a path, or a name such as
            "karate" or "shop".
        label: What to predict: a column, or several. A blank cell is unlabelled.
        numeric: The features that are quantities. A column is a feature only if it is named.
        categorical: The features that are categories.
        split: The column that says train, valid or test in each row. By default it is 60/20/20, from the seed.
        examples: For a database, ready examples with the entity's key, a time and the label: a table, or a dict of
            the tables train, val and test.
        output: Also save the model here.
        report: Also write the report here, as HTML.
        quiet: Show no progress and no warnings.
        threads: The threads to use. Results do not depend on it.

    Raises:
        ValueError: The data or a keyword is wrong. The message names the keyword that would settle it.
        KeyboardInterrupt: On Ctrl-C, after the checkpoint is saved, if there is one.
    """
    columns = roles(label, split, numeric, categorical)
    given = Input(data, checked(train, options), examples=examples, label=columns.label)
    with Console(quiet, threads) as console:
        native, (text, fields, page) = _native.train(given.source, columns, given.options, output, report, console)
    model = Model(native, Report(text, fields, page, console.warnings))
    try:
        if output is not None:
            model.save(output)
        if report is not None:
            model.report.save(report)
    except OSError as error:
        # The training may have taken hours.
        error.__dict__["model"] = model
        error.add_note("The trained model is this exception's attribute `model`.")
        raise
    return model


def load(path: StrPath) -> Model | Any:
    """Opens a `Model` that was saved by Python, the program or Rust. An ONNX file or a stored function is a `Function`."""
    is_function = os.fspath(path).lower().endswith((".onnx", ".json")) or _native.stored_type(path) == "Function"
    return Function(path) if is_function else Model(_native.Model.load(path))


@declared(_native.READING)
def info(
    data: Any,
    *,
    label: Columns | None = None,
    numeric: Columns | None = None,
    categorical: Columns | None = None,
    split: str | int | None = None,
    quiet: bool = False,
    threads: int | None = None,
    **options: Any,
) -> Summary:
    """Describes data, and suggests roles for its columns. Or a model, an ONNX file, or whatever else Sinew saved.

    Args:
        data: As for `train`; or a `Model`, or the path of any of those files.
        label, numeric, categorical, split, quiet, threads: As for `train`.
    """
    options = checked(info, options)
    if isinstance(data, Model):
        return data.info
    columns = roles(label, split, numeric, categorical)
    given = Input(data, options, label=columns.label)
    with Console(quiet, threads) as console:
        text, fields = _native.info(given.source, columns, console)
    return Summary(text, fields, console.warnings)

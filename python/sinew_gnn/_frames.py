"""Frames of pandas, Polars and Arrow, in and out. None of these libraries is imported unless it is in use."""

import importlib.util
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _columns, _native

Rows = NDArray[np.int64]


def is_instance(value: object, module: str, *names: str) -> bool:
    """Like `isinstance`, for a library that may not be installed."""
    library = sys.modules.get(module)
    return library is not None and isinstance(value, tuple(getattr(library, name) for name in names))


class Library(ABC):
    """How one library's frames and columns are made."""

    @abstractmethod
    def frame(self, columns: Mapping[str, Any]) -> Any:
        """A frame of this library's columns, or of NumPy arrays of numbers."""

    @abstractmethod
    def column(self, values: Sequence[Any]) -> Any:
        """A column of Python objects."""

    @abstractmethod
    def take(self, column: Any, rows: Rows) -> Any: ...

    @abstractmethod
    def join(self, columns: Sequence[Any]) -> Any | None:
        """The columns one after another, if they are of one type."""

    def objects(self, column: Any) -> list[Any]:
        return list(column.to_list())


def _array(values: Sequence[Any]) -> NDArray[Any]:
    """Booleans, whole numbers and floats in their own type, and anything else as objects."""
    types = set(map(type, values))
    if types == {int}:
        return np.array(values, _columns.integer_type(values) or object)
    if types in ({bool}, {float}):
        return np.array(values)
    return np.fromiter(values, object, len(values))


def _array_or_texts(values: Sequence[Any]) -> NDArray[Any] | list[str]:
    """For the libraries whose columns cannot hold objects of several types."""
    array = _array(values)
    return list(map(str, values)) if array.dtype == object else array


class Arrays(Library):
    """A dict of NumPy arrays."""

    def frame(self, columns: Mapping[str, Any]) -> Any:
        return dict(columns)

    def column(self, values: Sequence[Any]) -> Any:
        return _array(values)

    def take(self, column: Any, rows: Rows) -> Any:
        return column[rows]

    def join(self, columns: Sequence[Any]) -> Any | None:
        return np.concatenate(columns) if len({it.dtype for it in columns}) == 1 else None

    def objects(self, column: Any) -> list[Any]:
        return list(column.tolist())


class Pandas(Library):
    def __init__(self) -> None:
        self._pandas = importlib.import_module("pandas")

    def frame(self, columns: Mapping[str, Any]) -> Any:
        return self._pandas.DataFrame(columns)

    def column(self, values: Sequence[Any]) -> Any:
        return self._pandas.Series(_array(values))

    def take(self, column: Any, rows: Rows) -> Any:
        return column.take(rows).reset_index(drop=True)

    def join(self, columns: Sequence[Any]) -> Any | None:
        return self._pandas.concat(columns) if all(it.dtype == columns[0].dtype for it in columns) else None


class Polars(Library):
    def __init__(self) -> None:
        self._polars = importlib.import_module("polars")

    def frame(self, columns: Mapping[str, Any]) -> Any:
        return self._polars.DataFrame(dict(columns))

    def column(self, values: Sequence[Any]) -> Any:
        return self._polars.Series(_array_or_texts(values))

    def take(self, column: Any, rows: Rows) -> Any:
        return column.gather(rows)

    def join(self, columns: Sequence[Any]) -> Any | None:
        return self._polars.concat(columns) if all(it.dtype == columns[0].dtype for it in columns) else None


class Arrow(Library):
    def __init__(self) -> None:
        self._arrow = importlib.import_module("pyarrow")

    def frame(self, columns: Mapping[str, Any]) -> Any:
        return self._arrow.table(dict(columns))

    def column(self, values: Sequence[Any]) -> Any:
        return self._arrow.chunked_array([self._arrow.array(_array_or_texts(values))])

    def take(self, column: Any, rows: Rows) -> Any:
        # Arrow has no `take` for views.
        if column.type == self._arrow.string_view():
            return column.cast(self._arrow.large_string()).take(rows).cast(column.type)
        return column.take(rows)

    def join(self, columns: Sequence[Any]) -> Any | None:
        if any(it.type != columns[0].type for it in columns):
            return None
        return self._arrow.chunked_array([chunk for it in columns for chunk in it.chunks], columns[0].type)

    def objects(self, column: Any) -> list[Any]:
        return list(column.to_pylist())


def default_library() -> Library:
    """For the results of a call that was given no frame."""
    return Pandas() if importlib.util.find_spec("pandas") else Arrays()


class Frame:
    """A table of the input: its copy in the compiled half, and the caller's own columns, which results take ids from."""

    def __init__(self, table: _native.Table, library: Library, columns: Mapping[str, Any]) -> None:
        self.table = table
        self.library = library
        self.columns = columns


def is_frame(value: object) -> bool:
    return (
        is_instance(value, "pandas", "DataFrame")
        or is_instance(value, "polars", "LazyFrame")
        or (hasattr(value, "__arrow_c_stream__") and not is_column(value))
    )


def is_column(value: object) -> bool:
    return (
        is_instance(value, "pandas", "Series", "Index")
        or is_instance(value, "polars", "Series")
        or is_instance(value, "pyarrow", "Array", "ChunkedArray")
    )


def read(name: str, frame: Any) -> Frame:
    """`name` is what errors call it."""
    if is_instance(frame, "pandas", "DataFrame"):
        return _read_pandas(name, frame)
    if is_instance(frame, "polars", "DataFrame", "LazyFrame"):
        frame = frame.collect() if hasattr(frame, "collect") else frame
        return _read_stream(name, frame, Polars(), frame.to_dict())
    # Another library's stream may be read only once, so its ids are kept only if Arrow can hold them.
    if importlib.util.find_spec("pyarrow"):
        table = importlib.import_module("pyarrow").table(frame)
        return _read_stream(name, table, Arrow(), dict(zip(table.column_names, table.columns)))
    return _read_stream(name, frame, Arrays(), {})


def _read_stream(name: str, frame: Any, library: Library, columns: Mapping[str, Any]) -> Frame:
    return Frame(_native.Table.from_stream(name, frame.__arrow_c_stream__()), library, columns)


def _read_pandas(name: str, frame: Any) -> Frame:
    """pandas needs pyarrow for its own stream, and that refuses columns of mixed objects. This needs neither."""
    columns = [(str(label), column) for label, column in frame.items()]
    # An index of numbers without a name is what filtering and sorting leave behind. Any other says something.
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    levels = [it for it in levels if it.name is not None or (it.dtype.kind not in "iu" and len(it) > 0)]
    indexes = [("index" if it.name is None else str(it.name), it.to_series()) for it in levels]
    columns = [index for index in indexes if index[0] not in dict(columns)] + columns
    table = _native.Table.from_columns(name, [(label, _pandas_cells(column)) for label, column in columns])
    return Frame(table, Pandas(), dict(columns))


def _pandas_cells(column: Any) -> _columns.Cells:
    blank = column.isna().to_numpy()
    dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return _columns.of_array(column.to_numpy(dtype, na_value=dtype.type(0)), blank)
    if dtype.kind in "Mm":
        # A time with a zone comes out in UTC.
        unit = np.dtype(f"{dtype.kind}8[us]")
        return _columns.of_array(column.to_numpy(unit, na_value=np.array("NaT", unit)[()]), blank)
    return _columns.of_objects(column.astype(object).tolist(), blank)


def of_columns(name: str, columns: Mapping[str, Any], own_ids: Mapping[str, Any] | None = None) -> Frame:
    """A table of lists and NumPy arrays. `own_ids` has the ids that results show, where they differ from the table's."""
    cells = [
        (label, _columns.of_array(values) if isinstance(values, np.ndarray) else _columns.of_objects(values))
        for label, values in columns.items()
    ]
    own = columns if own_ids is None else own_ids
    arrays = {label: values if isinstance(values, np.ndarray) else _array(values) for label, values in own.items()}
    return Frame(_native.Table.from_columns(name, cells), Arrays(), arrays)

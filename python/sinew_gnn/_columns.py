"""Columns of NumPy values or Python objects, in the few forms that the compiled half takes."""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_LISTS = (list, tuple, set, frozenset, np.ndarray)
# From here on, a float cannot tell a whole number from its neighbours.
_MAX_EXACT_FLOAT = 2**53


class Cells(NamedTuple):
    kind: str
    values: NDArray[Any] | list[Any]
    blank: NDArray[np.uint8]


def of_array(array: NDArray[Any], blank: NDArray[np.bool_] | None = None) -> Cells:
    """A column from an array: of cells, or in two dimensions of vectors."""
    mask = np.zeros(len(array), np.uint8) if blank is None else blank.astype(np.uint8)
    if array.ndim == 2:
        return Cells("vectors", np.ascontiguousarray(array, np.float32), mask)
    match array.dtype.kind, array.dtype.itemsize:
        case "b", _:
            return Cells("bool", array.astype(np.uint8), mask)
        case "u", 8:
            return Cells("uint64", array.astype(np.uint64), mask)
        case "i" | "u", _:
            return Cells("int64", array.astype(np.int64), mask)
        case "f", 4:
            return Cells("float32", array.astype(np.float32), mask)
        case "f", _:
            return Cells("float64", array.astype(np.float64), mask)
        case "M", _:
            return Cells("microseconds", array.astype("datetime64[us]").view(np.int64), mask | np.isnat(array))
        case "m", _:
            return of_array(array / np.timedelta64(1, "s"), blank)
    return of_objects(array.tolist(), blank)


def of_objects(values: Sequence[Any], blank: NDArray[np.bool_] | None = None) -> Cells:
    """A column from objects. Unless `blank` says otherwise, `None` and NaN are blank."""
    if blank is None:
        blank = np.fromiter(map(_is_blank, values), bool, len(values))
    present = [value for value, is_blank in zip(values, blank.tolist()) if not is_blank] if blank.any() else values
    types = set(map(type, present))
    if types <= {str}:
        return Cells("text", list(values), blank.astype(np.uint8))
    dtype = _number_type(present, types)
    if dtype is not None:
        array = np.zeros(len(values), dtype)
        array[~blank] = np.array(present, dtype)
        return of_array(array, blank)
    if any(it.__name__ == "Tensor" for it in types):
        return of_objects([it.tolist() if hasattr(it, "tolist") else it for it in values], blank)
    if not blank.any() and _are_vectors(values, types):
        return of_array(np.array(values, np.float32))
    return Cells("text", list(map(_text, values)), blank.astype(np.uint8))


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float | np.floating) and bool(np.isnan(value)))


def _number_type(values: Sequence[Any], types: set[type]) -> type[np.generic] | None:
    """The type that holds all these values exactly, if they are numbers or booleans."""
    if types <= {bool, np.bool_}:
        return np.bool_
    if types == {np.float32}:
        return np.float32
    if all(issubclass(it, numbers.Integral) for it in types):
        return integer_type(values)
    if all(issubclass(it, numbers.Real) for it in types):
        wholes = (value for value in values if isinstance(value, numbers.Integral))
        return np.float64 if all(abs(int(whole)) < _MAX_EXACT_FLOAT for whole in wholes) else None
    return None


def integer_type(values: Sequence[int]) -> type[np.generic] | None:
    """The 64-bit type that holds all these numbers, if one does."""
    low = int(min(values, default=0))
    high = int(max(values, default=0))
    if -(2**63) <= low and high < 2**63:
        return np.int64
    return np.uint64 if low >= 0 and high < 2**64 else None


def _are_vectors(values: Sequence[Any], types: set[type]) -> bool:
    """As in a Parquet file, equally long lists of floats are vectors. Other lists are bags."""
    if not types <= {list, tuple, np.ndarray}:
        return False
    try:
        array = np.array(values)
    except ValueError:
        return False
    return array.ndim == 2 and array.dtype.kind == "f" and array.size > 0


def _text(value: Any) -> str:
    """A cell as a CSV file would have it."""
    if not isinstance(value, _LISTS):
        return str(value)
    items = [item.item() if isinstance(item, np.generic) else item for item in value]
    return str(sorted(items, key=str) if isinstance(value, set | frozenset) else items)

"""Keywords. Most are not named in this package: there is one for each option that the library declares."""

import datetime
import difflib
import inspect
import operator
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
# A keyword, its help, and its choices if it has any.
Declaration = tuple[str, str, list[str]]
# A column by its name or by its position from 1, or several.
Columns = str | int | Iterable[str | int]
Time = str | datetime.date | np.datetime64


def declared(*groups: list[Declaration]) -> Callable[[Function], Function]:
    """Lists these keywords in a function's signature and docstring, in place of its `**options`."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = {name: it for name, it in signature.parameters.items() if it.kind is not it.VAR_KEYWORD}
        added = {key: (text, choices) for group in groups for key, text, choices in group if key not in own}
        parameters = [inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None) for key in added]
        function.__dict__["__signature__"] = signature.replace(parameters=[*own.values(), *parameters])
        lines = [_help(key, text, choices) for key, (text, choices) in added.items()]
        function.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Other Parameters:", *lines])
        return function

    return decorate


def _help(key: str, text: str, choices: list[str]) -> str:
    listed = f" One of {', '.join(choices)}." if choices else ""
    return textwrap.fill(f"{key}: {text}.{listed}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)


def checked(function: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """The `**options` of a call under their declared names, without those that are `None`."""
    known = inspect.signature(function).parameters
    found: dict[str, Any] = {}
    for given, given_value in options.items():
        for key, value in _spell_out(given, given_value).items():
            if key not in known:
                close = difflib.get_close_matches(key, known, n=1)
                hint = f". Did you mean {close[0]!r}?" if close else ""
                raise TypeError(f"{function.__name__}() got an unexpected keyword argument {given!r}{hint}")
            if value is not None:
                if key in found:
                    raise TypeError(f"{function.__name__}() got two values for {key!r}")
                found[key] = value.item() if isinstance(value, np.generic) else value
    return found


def _spell_out(key: str, value: Any) -> dict[str, Any]:
    """The options that a keyword stands for. A few flags of the program are not named after theirs."""
    if key == "undirected" or key.startswith("no_"):
        if value is not None and not isinstance(value, bool | np.bool_):
            raise TypeError(f"{key}= takes True or False")
        return _spell_out("directed" if key == "undirected" else key.removeprefix("no_"), False if value else None)
    if key == "header":
        return {"edge_header": value, "node_header": value}
    if key == "decimal":
        if value not in ("comma", "point", None):
            raise ValueError(f'decimal= is "comma" or "point", not {value!r}')
        return {"decimal_comma": value and value == "comma"}
    return {key: value}


def count(key: str, value: int | None, most: int = 2**32) -> int | None:
    """A keyword that takes a whole number from 1 up."""
    if value is None:
        return None
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{key}= takes a whole number, not a {type(value).__name__}")
    if not 1 <= value <= most:
        raise ValueError(f"{key}= takes a whole number from 1 to {most}, not {value}")
    return operator.index(value)


def time_text(at: Time | None) -> str | None:
    """The keyword `at`, as a user of the program would type it."""
    if isinstance(at, np.datetime64):
        return str(at.astype("datetime64[s]"))
    if isinstance(at, datetime.date):
        return at.isoformat()
    if at is not None and not isinstance(at, str):
        raise TypeError(f"at= takes a date, a time or text, not a {type(at).__name__}")
    return at


@dataclass
class Roles:
    """What the columns are for, as the compiled half takes it."""

    label: str | None
    split: str | None
    numeric: list[str]
    categorical: list[str]


def roles(
    label: Columns | None, split: str | int | None, numeric: Columns | None = None, categorical: Columns | None = None
) -> Roles:
    return Roles(
        ",".join(_names("label", label)) or None,
        ",".join(_names("split", split)) or None,
        _names("numeric", numeric),
        _names("categorical", categorical),
    )


def _names(key: str, columns: Columns | None) -> list[str]:
    if columns is None:
        return []
    # A column of a frame can be iterated too, but holds cells and not names.
    is_column = type(columns).__name__ in ("Series", "ChunkedArray")
    names = [columns] if isinstance(columns, str) or not isinstance(columns, Iterable) else list(columns)
    if is_column or not all(isinstance(name, str | int | np.integer) for name in names):
        raise TypeError(f"{key}= takes the names of columns, not a {type(columns).__name__}")
    # A set has another order in each process, and the order of the features is part of the model.
    return sorted(map(str, names)) if isinstance(columns, set | frozenset) else list(map(str, names))

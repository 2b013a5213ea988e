"""The rows that a model gives, as the caller's kind of frame and with the caller's own ids."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._frames import Frame, Library, Rows

# As Python writes them, so `007` and `1.50` stay text.
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,19}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.0|\.[0-9]*[1-9])?")


def typed(texts: Sequence[str]) -> list[Any]:
    """Ids or classes as whole numbers, floats or booleans if all are such, and otherwise as they are."""
    values: list[Any] = list(texts)
    if all(map(_WHOLE.fullmatch, texts)):
        return list(map(int, texts))
    if all(map(_FRACTION.fullmatch, texts)) and all(str(float(it)) in (it, f"{it}.0") for it in texts):
        values = list(map(float, texts))
    elif {text.lower() for text in texts} == {"false", "true"}:
        values = [text.lower() == "true" for text in texts]
    return values if len(set(values)) == len(texts) else list(texts)


def columns(results: Sequence[Mapping[str, Any]], library: Library, inputs: Mapping[str, Frame]) -> dict[str, Any]:
    """`results` come from the compiled half, and `inputs` are the frames of the call, by their names there."""
    return {result["name"]: _column(result, library, inputs) for result in results}


def _column(result: Mapping[str, Any], library: Library, inputs: Mapping[str, Frame]) -> Any:
    if result["groups"] is None:
        return result["array"]
    if result["name"] == "time":
        times = [text for texts, _ in result["groups"] for text in texts]
        return np.array(times, "datetime64[us]")[result["array"]]
    parts = []
    for texts, origins in result["groups"] or [([], [])]:
        own = _own_ids(texts, library, [(inputs[name], column) for name, column in origins if name in inputs])
        if own is None:
            own = library.column(texts if result["name"].endswith("type") else typed(texts))
        parts.append((library, own))
    return library.take(_join(parts, library), result["array"])


def _own_ids(ids: list[str], library: Library, origins: list[tuple[Frame, str]]) -> Any | None:
    """These ids as the input has them, if it has them all. Taking its cells keeps any type, however unusual."""
    missing: Rows = np.arange(len(ids))
    positions = []
    parts = []
    for frame, name in origins:
        if name in frame.columns and len(missing) > 0:
            rows = np.array(frame.table.find(name, [ids[at] for at in missing.tolist()]))
            if (rows >= 0).any():
                positions.append(missing[rows >= 0])
                parts.append((frame.library, frame.library.take(frame.columns[name], rows[rows >= 0])))
            missing = missing[rows < 0]
    if len(missing) > 0 or not parts:
        return None
    return library.take(_join(parts, library), np.argsort(np.concatenate(positions)))


def _join(parts: list[tuple[Library, Any]], library: Library) -> Any:
    if all(type(own) is type(library) for own, _ in parts):
        joined = library.join([column for _, column in parts]) if len(parts) > 1 else parts[0][1]
        if joined is not None:
            return joined
    # By way of Python's objects, since a library would join int64 and uint64 as floats.
    return library.column([value for own, column in parts for value in own.objects(column)])

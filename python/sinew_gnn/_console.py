"""Progress and warnings: a bar in a terminal or a notebook, and elsewhere a line now and then."""

import inspect
import shutil
import sys
import time
import warnings
from typing import Any, Self

from ._keywords import count

_BAR_WIDTH = 20
_SECONDS_BETWEEN_LINES = 10
_MAX_THREADS = 1024


class SinewWarning(UserWarning):
    """Something that Sinew noticed in the data and let pass, such as blank cells."""


class Console:
    """What the compiled half reports to. It clears its bar when its `with` block ends."""

    def __init__(self, quiet: bool, threads: int | None) -> None:
        self.threads = thread_count(threads)
        self._quiet = quiet
        self.warnings: list[str] = []
        self._display = _choose_display()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._display.clear()

    def show(self, stage: str, done: int, total: int, detail: str) -> None:
        if not self._quiet:
            self._display.show(stage, min(done / max(total, 1), 1), detail)

    def warn(self, text: str, is_grave: bool) -> None:
        if text in self.warnings:
            return
        self.warnings.append(text)
        if is_grave or not self._quiet:
            self._display.clear()
            warnings.warn(text, SinewWarning, stacklevel=_depth_of_caller())


def thread_count(threads: int | None) -> int:
    """The keyword `threads` for the compiled half, to which 0 is one for each core."""
    return count("threads", threads, _MAX_THREADS) or 0


def _depth_of_caller() -> int:
    """The `stacklevel` at which a warning names the user's line."""
    frame = inspect.currentframe()
    depth = 0
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
        depth += 1
    return depth


def _bar(stage: str, share: float, detail: str) -> str:
    filled = "=" * int(share * _BAR_WIDTH)
    return f"{stage} [{filled:{_BAR_WIDTH}}] {detail}"


class _Lines:
    def __init__(self) -> None:
        self._stage = ""
        self._last_time = 0.0

    def show(self, stage: str, share: float, detail: str) -> None:
        is_new = stage != self._stage
        if sys.stderr and (is_new or time.monotonic() - self._last_time >= _SECONDS_BETWEEN_LINES):
            print(stage if is_new else f"{stage}: {detail}", file=sys.stderr, flush=True)
            self._stage = stage
            self._last_time = time.monotonic()

    def clear(self) -> None:
        pass


class _TerminalBar:
    def __init__(self) -> None:
        self._length = 0

    def show(self, stage: str, share: float, detail: str) -> None:
        # A line that wraps could not be overwritten.
        self._overwrite(_bar(stage, share, detail)[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        if self._length:
            self._overwrite("")

    def _overwrite(self, line: str) -> None:
        print(line.ljust(self._length), end="\r", file=sys.stderr, flush=True)
        self._length = len(line)


class _NotebookBar:
    """One output of the cell, which is updated in place."""

    def __init__(self) -> None:
        self._handle: Any = None

    def show(self, stage: str, share: float, detail: str) -> None:
        from IPython.display import display

        content = {"text/plain": _bar(stage, share, detail)}
        if self._handle:
            self._handle.update(content, raw=True)
        else:
            self._handle = display(content, raw=True, display_id=True)

    def clear(self) -> None:
        if self._handle:
            self._handle.update({"text/plain": ""}, raw=True)


def _choose_display() -> _Lines | _TerminalBar | _NotebookBar:
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _NotebookBar()
    if sys.stderr and sys.stderr.isatty():
        return _TerminalBar()
    return _Lines()

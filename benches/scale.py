"""Measures the peak memory of `sinew train` on large generated data, for docs/performance.md.

It runs the rows whose name holds FILTER, and fails if one misses its target. It needs NumPy and GNU time.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from generated import write_graph


def nodes(_build: Path, folder: Path) -> list[str]:
    parts = {"train": 36_000, "val": 12_000, "test": 12_000}
    write_graph(folder / "graph.npz", 2_400_000, 62_000_000, 100, parts, both_ways=True)
    return ["graph.npz", "--epochs", "1"]


def links(_build: Path, folder: Path) -> list[str]:
    write_graph(folder / "graph.npz", 2_000_000, 10_000_000, 16, {}, both_ways=True)
    return ["graph.npz", "--task", "link", "--epochs", "1"]


def shop(customers: int, build: Path, folder: Path) -> list[str]:
    subprocess.run([build / "examples/shop", folder / "tables", str(customers)], check=True, stdout=subprocess.DEVNULL)
    return ["tables", "--entity", "customers", "--predict", "count(orders) = 0", "--within", "30d"]


# What writes the data and gives the arguments, and the target in GB.
ROWS: dict[str, tuple[Callable[[Path, Path], list[str]], float]] = {
    "nodes": (nodes, 8),
    "links": (links, 3),
    "large shop": (partial(shop, 200_000), 4),
    "small shop": (partial(shop, 20_000), 4),
}


def measure(name: str, build: Path) -> bool:
    """Prints a row's figures, and says whether it meets its target."""
    write, target = ROWS[name]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A child of this process would count its parent's peak as its own.
        timed = ["time", "--output", "usage", "--format", "%M %U %S"]
        command = [*timed, str(build / "sinew"), "train", *write(build, folder), "--quiet"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        kibibytes, *seconds = map(float, (folder / "usage").read_text().split())
    peak = kibibytes * 1024 / 1e9
    print(f"{name}: {peak:.2f} GB (target {target}), {sum(seconds):.0f} s of processor time", flush=True)
    return peak < target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", metavar="FILTER")
    parser.add_argument("--build", type=Path, default=Path("target/release"), help="has sinew and examples/shop")
    given = parser.parse_args()
    names = [name for name in ROWS if given.filter in name]
    if not names:
        sys.exit(f"no row holds {given.filter!r}; the rows are {', '.join(ROWS)}")
    missed = [name for name in names if not measure(name, given.build.resolve())]
    if missed:
        sys.exit(f"over the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()

"""Measures `sinew train` with its defaults, for the table in docs/accuracy.md.

It runs the rows whose name holds FILTER, and fails if one misses its target. It needs NumPy.
"""

import argparse
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# From the data folder, a scratch folder and a number of seeds to the arguments of each run.
Runs = Callable[[Path, Path, int], Iterator[list[str]]]


def seeds(arguments: str) -> Runs:
    """One run for each seed. Paths are relative to the data folder."""

    def runs(_data: Path, _scratch: Path, count: int) -> Iterator[list[str]]:
        for seed in range(count):
            yield [*shlex.split(arguments), "--seed", str(seed)]

    return runs


def splits(archive: str) -> Runs:
    """One run for each of the splits in an archive, whose number is its seed too."""

    def runs(data: Path, scratch: Path, _count: int) -> Iterator[list[str]]:
        arrays = dict(np.load(data / archive))
        masks = {name: arrays[name] for name in arrays if name.endswith("_masks")}
        for split in range(len(masks["train_masks"])):
            file = scratch / "split.npz"
            np.savez(file, **arrays | {name: mask[[split]] for name, mask in masks.items()})
            yield [str(file), "--seed", str(split)]

    return runs


@dataclass
class Row:
    name: str
    metric: str
    target: float
    runs: Runs


ERRORS = {"rmse", "mae"}
FACEBOOK = "csv/facebook/facebook_edges.csv --nodes csv/facebook/facebook_target.csv --label page_type"
TWITCH = "csv/twitch-engb/edges.csv --nodes csv/twitch-engb/target.csv --label target"
LINQS = "cora-linqs/cora.cites --nodes cora-linqs/cora.content --numeric 2..1434 --label 1435"

ROWS = [
    Row("cora public", "accuracy", 0.82, seeds("pyg/cora.npz")),
    Row("cora tables", "accuracy", 0.865, seeds(LINQS)),
    Row("facebook words", "accuracy", 0.94, seeds(f"{FACEBOOK} --sparse csv/facebook/facebook.json")),
    Row("facebook bare", "accuracy", 0.88, seeds(FACEBOOK)),
    Row("twitch", "accuracy", 0.58, seeds(f"{TWITCH} --sparse csv/twitch-engb/features.csv")),
    Row("minesweeper", "roc_auc", 0.96, seeds("heterophilous/minesweeper.npz")),
    Row("tolokers", "roc_auc", 0.843, seeds("heterophilous/tolokers.npz")),
    Row("chameleon", "accuracy", 0.42, splits("heterophilous/chameleon_filtered.npz")),
    Row("squirrel", "accuracy", 0.42, splits("heterophilous/squirrel_filtered.npz")),
    Row("cora links", "roc_auc", 0.90, seeds("pyg/cora.npz --task link")),
    Row("molbace", "roc_auc", 0.70, seeds("csv/ogbg_molbace")),
    Row("molesol", "rmse", 1.20, seeds("csv/ogbg_molesol")),
]


def train(program: Path, data: Path, arguments: list[str]) -> Any:
    command = [str(program), "train", *arguments, "--no-baselines", "--json", "--quiet"]
    finished = subprocess.run(command, cwd=data, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"{shlex.join(command)} failed:\n{finished.stdout}{finished.stderr}")
    return json.loads(finished.stdout)


def measure(row: Row, program: Path, data: Path, count: int) -> bool:
    """Prints each run and the mean, and says whether the mean meets the target."""
    scores = []
    with tempfile.TemporaryDirectory() as scratch:
        for arguments in row.runs(data, Path(scratch), count):
            report = train(program, data, arguments)
            valid, test = (report["splits"][part]["metrics"][row.metric] for part in ("valid", "test"))
            model = "{model} {layers}x{hidden}".format(**report["options"])
            print(f"  {model}: valid {valid:.4f}, test {test:.4f}, {report['seconds']:.0f} s", flush=True)
            scores.append(test)
    mean = statistics.mean(scores)
    deviation = statistics.stdev(scores) if len(scores) > 1 else 0.0
    print(f"{row.name}: {mean:.4f} ± {deviation:.4f} over {len(scores)} runs (target {row.target})", flush=True)
    return bool(mean <= row.target if row.metric in ERRORS else mean >= row.target)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("filter", nargs="?", default="", metavar="FILTER")
    parser.add_argument("--program", type=Path, default=Path("target/release/sinew"))
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    rows = [row for row in ROWS if given.filter in row.name]
    if not rows:
        sys.exit(f"no row holds {given.filter!r}; the rows are {', '.join(row.name for row in ROWS)}")
    program, data = given.program.resolve(), given.data.resolve()
    missed = [row.name for row in rows if not measure(row, program, data, given.seeds)]
    if missed:
        sys.exit(f"short of the target: {', '.join(missed)}")


if __name__ == "__main__":
    main()

"""Measures `sinew train` with its defaults, for the table in docs/accuracy.md.

It runs the rows whose name holds FILTER, and fails if one misses its target. It needs NumPy.
"""

import argparse
import csv
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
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


def derived(write: Callable[[Path], Iterator[list[object]]], arguments: str) -> Runs:
    """One run for each seed, on a table that `write` derives from the data folder."""

    def runs(data: Path, scratch: Path, count: int) -> Iterator[list[str]]:
        file = scratch / "table.csv"
        with file.open("w", newline="") as output:
            csv.writer(output).writerows(write(data))
        for flags in seeds(arguments)(data, scratch, count):
            yield [str(file), *flags]

    return runs


def rows_of(file: Path) -> list[list[str]]:
    return list(csv.reader(file.read_text().splitlines()))


def last_fifths(data: Path) -> Iterator[list[object]]:
    """MovieLens, with the latest fifth of each user's ratings as the test."""
    ratings = rows_of(data / "databases/ml-latest-small/ratings.csv")[1:]
    ratings.sort(key=lambda row: (int(row[0]), int(row[3])))
    yield ["user", "movie", "split"]
    for user, own in groupby(ratings, key=lambda row: row[0]):
        movies = [row[1] for row in own]
        first_test = len(movies) - round(len(movies) / 5)
        for position, movie in enumerate(movies):
            yield [user, movie, "train" if position < first_test else "test"]


def signs(data: Path) -> Iterator[list[object]]:
    """Bitcoin OTC, with the sign of each rating as its label."""
    yield ["source", "target", "positive", "time"]
    for source, target, rating, time in rows_of(data / "timed/soc-sign-bitcoinotc.csv"):
        yield [source, target, int(int(rating) > 0), time]


@dataclass
class Row:
    name: str
    metric: str
    # A score, or the name of the baseline whose score must be reached.
    target: float | str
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
    Row("delaney", "rmse", 0.70, seeds("molecules/delaney.csv --smiles 1 --label 2")),
    Row("tox21", "roc_auc", 0.82, seeds("molecules/tox21.csv --smiles 1 --label 2..13")),
    Row("movielens", "ndcg_at_k", 0.13, derived(last_fifths, "--node-types user,movie --task link --split split")),
    Row("bitcoin", "roc_auc", "trees_with_neighbours", derived(signs, "--label positive --time time")),
]


def train(program: Path, data: Path, arguments: list[str]) -> Any:
    command = [str(program), "train", *arguments, "--json", "--quiet"]
    finished = subprocess.run(command, cwd=data, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(f"{shlex.join(command)} failed:\n{finished.stdout}{finished.stderr}")
    return json.loads(finished.stdout)


def measure(row: Row, program: Path, data: Path, count: int) -> bool:
    """Prints each run and the mean, and says whether the mean meets the target."""
    scores: list[float] = []
    targets = []
    with tempfile.TemporaryDirectory() as scratch:
        for arguments in row.runs(data, Path(scratch), count):
            # The first run is a whole one, which shows the time. Baselines do not change the model.
            needs_baselines = not scores or isinstance(row.target, str)
            report = train(program, data, arguments if needs_baselines else [*arguments, "--no-baselines"])
            valid, test = (report["splits"][part]["metrics"][row.metric] for part in ("valid", "test"))
            model = "{model} {layers}x{hidden}".format(**report["options"])
            time = f"{report['seconds']:.0f} s, {report['verdict'] or 'no baselines'}"
            print(f"  {model}: valid {valid:.4f}, test {test:.4f}, {time}", flush=True)
            scores.append(test)
            if isinstance(row.target, str):
                targets.append(report["baselines"][row.target]["metrics"][row.metric])
            else:
                targets.append(row.target)
    target = statistics.mean(targets)
    mean = statistics.mean(scores)
    deviation = statistics.stdev(scores) if len(scores) > 1 else 0.0
    print(f"{row.name}: {mean:.4f} ± {deviation:.4f} over {len(scores)} runs (target {target:.4f})", flush=True)
    return bool(mean <= target if row.metric in ERRORS else mean >= target)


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

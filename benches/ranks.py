"""Measures `sinew train` under Open MPI on one Linux machine, for docs/program/distributed.md.

It needs NumPy, and a release build of the program with the feature `mpi`. It fails if a figure misses its target.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from generated import write_graph

NODES = 1_000_000
EDGES = 10_000_000
FEATURES = 256
BATCH = 1024
# In batches. Validation and the test are small, so that an epoch is nearly all steps of training.
PARTS = {"train": 96, "val": 4, "test": 4}
MPIRUN = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1"
SHARED_MEMORY = "--mca btl self,vader"
LOOPBACK = "--mca btl self,tcp --mca btl_tcp_if_include lo"


class Jobs:
    def __init__(self, program: Path, folder: Path) -> None:
        self.program = program.resolve()
        self.folder = folder

    def run(self, line: str, ranks: int = 0, transport: str = SHARED_MEMORY, cap: int | None = None) -> list[float]:
        """The peak resident GB of each process, or nothing if the job failed. `cap` limits each one's data, in bytes."""
        peaks = self.folder / "peaks"
        peaks.write_text("")
        launcher = f"{MPIRUN} {transport} -n {ranks}".split() if ranks else []
        timed = ["time", "--quiet", "--append", "--output", str(peaks), "--format", "%M"]

        def limit() -> None:
            if cap:
                resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))

        command = [*launcher, *timed, str(self.program), *line.split(), "--quiet", "--threads", "1"]
        ran = subprocess.run(command, cwd=self.folder, stdout=subprocess.DEVNULL, preexec_fn=limit, check=cap is None)
        return [int(kib) * 1024 / 1e9 for kib in peaks.read_text().split()] if ran.returncode == 0 else []

    def seconds(self, line: str, ranks: int) -> float:
        start = time.perf_counter()
        self.run(line, ranks)
        return time.perf_counter() - start

    def loopback_bytes(self, line: str, ranks: int) -> int:
        counter = Path("/sys/class/net/lo/statistics/tx_bytes")
        before = int(counter.read_text())
        self.run(line, ranks, LOOPBACK)
        return int(counter.read_text()) - before


def memory(jobs: Jobs) -> bool:
    train = "train shares --epochs 1 --accumulate 4 -o"
    [alone] = jobs.run(f"{train} alone.sinew")
    cap = int(alone * 1e9 / 2)
    ranks = jobs.run(f"{train} ranks.sinew", 4, cap=cap)
    fails_alone = not jobs.run(f"{train} capped.sinew", cap=cap)
    print(f"one process: {alone:.2f} GB; under a cap of {cap / 1e9:.2f} GB it {'fails' if fails_alone else 'trains'}")
    if not ranks:
        print("4 ranks fail under that cap")
        return False
    is_same = (jobs.folder / "alone.sinew").read_bytes() == (jobs.folder / "ranks.sinew").read_bytes()
    print(f"4 ranks under that cap: at most {max(ranks):.2f} GB, {max(ranks) / alone:.0%}; the same model: {is_same}")
    return fails_alone and is_same and max(ranks) < 0.4 * alone


def speed(jobs: Jobs) -> bool:
    train = "train shares --epochs 2 --accumulate 2 --no-baselines"
    one = jobs.seconds(train, 1)
    two = jobs.seconds(train, 2)
    print(f"one rank: {one:.1f} s; two: {two:.1f} s, {two / one:.2f} of it")
    return two <= 0.7 * one


def traffic(jobs: Jobs) -> bool:
    for ranks in (2, 4):
        first, second = (jobs.loopback_bytes(f"train shares --epochs {n} --no-baselines", ranks) for n in (1, 2))
        batch = (second - first) / (PARTS["train"] + PARTS["val"]) / 1e6
        print(f"{ranks} ranks: {batch:.1f} MB a batch, {batch * ranks:.0f} MB a step")
    return True


def main() -> None:
    measures = {"memory": memory, "speed": speed, "traffic": traffic}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--only", choices=measures)
    parser.add_argument("--folder", type=Path, help="keep the data here between runs; it takes 2.5 GB")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jobs = Jobs(args.program, (args.folder or Path(scratch)).resolve())
        if not (jobs.folder / "shares").exists():
            parts = {name: batches * BATCH for name, batches in PARTS.items()}
            write_graph(jobs.folder / "graph.npz", NODES, EDGES, FEATURES, parts, both_ways=False)
            print(f"partition: {jobs.run('partition graph.npz -o shares')[0]:.2f} GB")
        met = [measure(jobs) for name, measure in measures.items() if args.only in (None, name)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times Sinew beside its fastest peer, and prints a Markdown table.

Times drift on shared machines, so each family of workloads is timed on both sides before the next.
"""

import argparse
import re
import sys
from pathlib import Path
from statistics import geometric_mean

from cargo_bench import HERE, bench, listed, milliseconds, output

PEERS = HERE.parents[1] / "target/peers"
# For each benchmark target, the peers' scripts by their Python environments.
SCRIPTS = {
    "workloads": {"dgl": "time_dgl.py", "pyg": "time_pyg.py", "old": "time_paddle.py"},
    "zoo": {"pyg": "time_zoo.py"},
}


def any_of(names: list[str]) -> str:
    return f"^({'|'.join(names)})$"


def families(target: str, pattern: str) -> list[list[str]]:
    """The workloads that match, by the first part of their ids. In the zoo, each natural form is a family."""
    names = listed(target, pattern)
    if target == "zoo":
        return [[name] for name in names if name.endswith("/natural")]
    found: dict[str, list[str]] = {}
    for name in names:
        found.setdefault(name.split("/")[0], []).append(name)
    return list(found.values())


def fastest_peer(peers: Path, target: str, pattern: str) -> dict[str, tuple[float, str]]:
    best: dict[str, tuple[float, str]] = {}
    for environment, script in SCRIPTS[target].items():
        text = output(str(peers / environment / "bin/python"), str(HERE / script), pattern)
        for name, peer, ms in re.findall(r"^(\S+)\t(.+)\t([\d.]+)$", text, re.MULTILINE):
            best[name] = min(best.get(name, (float("inf"), "")), (float(ms), peer))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for workloads")
    parser.add_argument("--bench", choices=SCRIPTS, default="workloads", help="the benchmark target")
    parser.add_argument("--peers", type=Path, default=PEERS, help="where the peers are, or are to be installed (11 GB)")
    arguments = parser.parse_args()
    target, peers = arguments.bench, arguments.peers.absolute()
    if not all((peers / environment).is_dir() for environment in SCRIPTS[target]):
        output(str(HERE / "install"), str(peers))
    print("| Workload | Sinew, ms | Fastest peer | Its time, ms | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    ratios = []
    for names in families(target, arguments.filter):
        times = milliseconds(output(*bench(target), "--output-format", "bencher", any_of(names)))
        ours = {name.removesuffix("/natural"): ms for name, ms in times.items()}
        theirs = fastest_peer(peers, target, any_of(list(ours)))
        for name in filter(theirs.__contains__, ours):
            ms, peer = theirs[name]
            ratios.append(ms / ours[name])
            print(f"| `{name}` | {ours[name]:.4g} | {peer} | {ms:.4g} | {ratios[-1]:.2f} |", flush=True)
    if not ratios:
        sys.exit(f"no workload with a peer matches {arguments.filter}")
    print(f"\nThe ratios run from {min(ratios):.2f} to {max(ratios):.2f}.", end=" ")
    print(f"Their geometric mean is {geometric_mean(ratios):.2f}.")


if __name__ == "__main__":
    main()

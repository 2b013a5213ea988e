#!/usr/bin/env python3
"""Times Sinew beside its fastest peer, and prints a Markdown table.

Times drift on shared machines, so each family of workloads is timed on both sides before the next.
"""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS = HERE.parents[1] / "target/peers"
SCRIPTS = {"dgl": "time_dgl.py", "pyg": "time_pyg.py", "old": "time_paddle.py"}
# Huge pages halve the time of a DGL training step.
TUNING = {"THP_MEM_ALLOC_ENABLE": "1", "DGLBACKEND": "pytorch", "ORT_DISABLE_TELEMETRY": "1"}
BENCH = ["cargo", "bench", "-q", "-p", "sinew-benches", "--bench", "workloads", "--"]


def output(*command: str) -> str:
    done = subprocess.run(command, cwd=HERE, env=os.environ | TUNING, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stderr[-2000:]}\nfailed: {' '.join(command)}")
    return done.stdout


def sinew(pattern: str) -> dict[str, float]:
    text = output(*BENCH, "--output-format", "bencher", pattern)
    found = re.findall(r"test (\S+) \.\.\.\s.*?bench:\s+([\d,]+) ns", text, re.DOTALL)
    return {name: int(ns.replace(",", "")) / 1e6 for name, ns in found}


def fastest_peer(peers: Path, pattern: str) -> dict[str, tuple[float, str]]:
    best: dict[str, tuple[float, str]] = {}
    for environment, script in SCRIPTS.items():
        text = output(str(peers / environment / "bin/python"), script, pattern)
        for name, peer, ms in re.findall(r"^(\S+)\t(.+)\t([\d.]+)$", text, re.MULTILINE):
            best[name] = min(best.get(name, (float("inf"), "")), (float(ms), peer))
    return best


def main() -> None:
    if "SINEW_DATA" in os.environ:
        os.environ["SINEW_DATA"] = os.path.abspath(os.environ["SINEW_DATA"])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for workloads")
    parser.add_argument("--peers", type=Path, default=PEERS, help="where the peers are, or are to be installed (11 GB)")
    arguments = parser.parse_args()
    if not all((arguments.peers / environment).is_dir() for environment in SCRIPTS):
        output(str(HERE / "install"), str(arguments.peers.absolute()))
    families: dict[str, list[str]] = {}
    for name in re.findall(r"^(\S+): benchmark$", output(*BENCH, "--list", arguments.filter), re.MULTILINE):
        families.setdefault(name.split("/")[0], []).append(name)
    print("| Workload | Sinew, ms | Fastest peer | Its time, ms | Ratio |\n| --- | ---: | --- | ---: | ---: |")
    for names in families.values():
        pattern = f"^({'|'.join(names)})$"
        ours, theirs = sinew(pattern), fastest_peer(arguments.peers.absolute(), pattern)
        for name in filter(theirs.__contains__, names):
            ms, peer = theirs[name]
            print(f"| `{name}` | {ours[name]:.4g} | {peer} | {ms:.4g} | {ms / ours[name]:.2f} |", flush=True)


if __name__ == "__main__":
    main()

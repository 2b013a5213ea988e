#!/usr/bin/env python3
"""Runs each of Sinew's workloads that matches in a process of its own, and prints that process's peak resident memory.

The figure includes the graph, the inputs and the pool of free buffers.
"""

import argparse
import os
import subprocess
import sys

from cargo_bench import bench, listed

# The unit of ru_maxrss, in bytes.
UNIT = 1 if sys.platform == "darwin" else 1024


def peak_bytes(target: str, name: str) -> int:
    # Several steps, since the optimiser's state and the pool are not full until the second.
    command = [*bench(target), "--exact", name, "--profile-time", "5"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_maxrss * UNIT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", help="a regular expression for workloads")
    parser.add_argument("--bench", choices=["workloads", "zoo"], default="workloads", help="the benchmark target")
    arguments = parser.parse_args()
    names = listed(arguments.bench, arguments.filter)
    if not names:
        sys.exit(f"no workload matches {arguments.filter}")
    print("| Process | Peak resident memory |\n| --- | ---: |")
    for name in names:
        print(f"| `{name}` | {peak_bytes(arguments.bench, name) / 1e9:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()

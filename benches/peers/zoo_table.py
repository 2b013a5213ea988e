#!/usr/bin/env python3
"""Compares the two forms of each model of the zoo, in a Markdown table.

cargo bench -p sinew-benches --bench zoo -- --output-format bencher | benches/peers/zoo_table.py
"""

import re
import sys

from cargo_bench import milliseconds

# The depth of a model whose name ends in no other.
DEPTH = 2


def main() -> None:
    times = milliseconds(sys.stdin.read())
    cases = [name.removesuffix("/natural") for name in times if name.endswith("/natural")]
    ratios = {case: times[f"{case}/natural"] / times[f"{case}/plain"] for case in cases if f"{case}/plain" in times}
    if not ratios:
        sys.exit("standard input has no model timed in both forms")
    print("| Model | Graph | Natural, ms | Plain, ms | Natural / plain | Natural for each layer, ms |")
    print("| --- | --- | ---: | ---: | ---: | ---: |")
    for case, ratio in ratios.items():
        _, model, graph = case.split("/")
        natural, plain = times[f"{case}/natural"], times[f"{case}/plain"]
        named = re.search(r"_(\d+)$", model)
        depth = int(named[1]) if named else DEPTH
        print(f"| `{model}` | {graph} | {natural:.4g} | {plain:.4g} | {ratio:.2f} | {natural / depth:.4g} |")
    worst = max(ratios, key=ratios.__getitem__)
    print(f"\nThe natural form takes at most {ratios[worst]:.2f} times as long as the plain one, on `{worst}`.")


if __name__ == "__main__":
    main()

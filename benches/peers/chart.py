#!/usr/bin/env python3
"""Draws the table that compare.py prints as a bar chart: chart.py < TABLE.md > CHART.svg."""

import math
import re
import sys
from html import escape

LEFT, DECADE, TOP, ROW, WIDTH = 270, 190, 50, 18, 820


def place(ratio: float) -> float:
    return round(LEFT + DECADE * math.log10(ratio), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    rows = re.findall(
        r"^\| `(\S+/\S+)` \| [\d.,]+ \| ([^|]+) \| [\d.,]+ \| ([\d.]+) \|$", sys.stdin.read(), re.MULTILINE
    )
    if not rows:
        sys.exit("there is no table of ratios on standard input")
    bottom = TOP + ROW * len(rows)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 10}" font-family="sans-serif"')
    print(' font-size="12" fill="#222"><rect width="100%" height="100%" fill="#fff"/>')
    print(text(LEFT, 18, "Times as fast as the fastest peer, on a logarithmic scale"))
    for tick in (0.5, 1, 2, 5, 10, 20, 50, 100):
        print(f'<path d="M{place(tick)} {TOP - 4}V{bottom}" stroke="{"#222" if tick == 1 else "#e4e4e4"}"/>')
        print(text(place(tick), TOP - 10, str(tick), "middle"))
    for row, (name, peer, ratio) in enumerate(rows):
        y, (start, end) = TOP + ROW * row, sorted([LEFT, place(float(ratio))])
        colour = "#c2552d" if start < LEFT else "#2f6fb0"
        print(f'<rect x="{start}" y="{y + 2}" width="{end - start:.1f}" height="{ROW - 5}" fill="{colour}"/>')
        print(text(8, y + 13, name), text(end + 5, y + 13, f"{ratio} ({peer})"))
    print("</svg>")


if __name__ == "__main__":
    main()

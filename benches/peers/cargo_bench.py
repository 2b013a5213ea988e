"""Runs Sinew's benchmarks, and reads what criterion prints."""

import json
import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Huge pages halve the time of a DGL training step.
TUNING = {"THP_MEM_ALLOC_ENABLE": "1", "DGLBACKEND": "pytorch", "ORT_DISABLE_TELEMETRY": "1"}


def output(*command: str) -> str:
    done = subprocess.run(command, env=os.environ | TUNING, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stderr[-2000:]}\nfailed: {' '.join(command)}")
    return done.stdout


@cache
def bench(target: str) -> tuple[str, ...]:
    """Builds a benchmark target, and gives the command that runs it without cargo."""
    manifest = f"--manifest-path={HERE.parent / 'Cargo.toml'}"
    text = output("cargo", "bench", "-q", manifest, "--bench", target, "--no-run", "--message-format=json")
    messages = map(json.loads, text.splitlines())
    return next(message["executable"] for message in messages if message.get("executable")), "--bench"


def listed(target: str, pattern: str) -> list[str]:
    """The ids of a target that match a regular expression."""
    return re.findall(r"^(\S+): benchmark$", output(*bench(target), "--list", pattern), re.MULTILINE)


def milliseconds(text: str) -> dict[str, float]:
    """The time of each id in the text that `--output-format bencher` prints."""
    found = re.findall(r"test (\S+) \.\.\.\s.*?bench:\s+([\d,]+) ns", text, re.DOTALL)
    return {name: int(ns.replace(",", "")) / 1e6 for name, ns in found}

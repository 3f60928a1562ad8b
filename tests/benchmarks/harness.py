"""Runs each contender in a process of its own, and prints one row for it.

This process stays small, since a child's peak memory starts from its parent's.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

SEMSPACE = Path(sys.executable).with_name("semspace")


def measure(command, repeats=1, before=lambda: None, env=None, is_quiet=False):
    """The median seconds and the highest peak memory of a whole process.

    If it prints a JSON object, that is merged in, so it can report the seconds of one stage.
    """
    runs = []
    for _ in range(repeats):
        before()
        started = time.perf_counter()
        with subprocess.Popen(
            list(map(str, command)),
            stdout=subprocess.DEVNULL if is_quiet else subprocess.PIPE,
            stderr=subprocess.DEVNULL if is_quiet else None,
            env=os.environ | (env or {}),
        ) as process:
            output = b"" if is_quiet else process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Failed: {command}")
        run = {"seconds": time.perf_counter() - started, "peak_mb": usage.ru_maxrss * 1024 / 1e6}
        runs.append(run | (json.loads(output) if output.startswith(b"{") else {}))
    return runs[-1] | {
        "seconds": statistics.median(run["seconds"] for run in runs),
        "peak_mb": max(run["peak_mb"] for run in runs),
    }


def step(function, *args, python=sys.executable):
    """The command that calls a function of a benchmark script, through `dispatch`."""
    return [python, function.__code__.co_filename, function.__name__, *args]


def dispatch(namespace):
    """Call the function that the command line names, and print what it returns."""
    name, *args = sys.argv[1:]
    if result := namespace[name](*args):
        print(json.dumps(result))


def timed(function):
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def row(name, result, ours=None, note=""):
    ratio = f"{result['seconds'] / ours['seconds']:.1f}×" if ours else ""
    cells = (name, f"{result['seconds']:.3g} s", ratio, f"{result['peak_mb']:,.0f} MB", note)
    print("| " + " | ".join(cells) + " |", flush=True)


def gaps(rows):
    """Print names with our seconds and the peer's: the lowest ratio first, then the slowest."""
    for name, ours, peer in sorted(rows, key=lambda r: (r[2] / r[1] if r[2] else math.inf, -r[1])):
        against = f"{peer:.3g} s | {peer / ours:.1f}×" if peer else " | "
        print(f"| {name} | {ours:.3g} s | {against} |", flush=True)

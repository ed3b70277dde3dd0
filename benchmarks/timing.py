"""Clocks and Markdown tables for the benchmarks."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

SBLBENCH = str(Path(sys.executable).with_name("sblbench"))
# No solver was tuned on these, and they differ on every run.
FIRST_SEED = 10**6 + int(time.time()) % 10**6 * 100


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float  # of the command and the processes that it waited for
    peak_gb: float  # of the largest of them


def command_cost(words: Sequence[object], folder: Path, **environment: str) -> Cost:
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, words)), cwd=folder, env=os.environ | environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise RuntimeError(f"{words} failed:\n{log.read().decode()[-2000:]}")
    bytes_a_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_a_unit / 1e9)


def side_by_side(
    calls: Sequence[Callable[[int], object]], seconds: float = 2, most: int = 41
) -> list[float]:
    """Return each call's median CPU time, taking turns on trials 0, 1, … while `seconds` last."""
    times: list[list[float]] = [[] for _ in calls]
    for trial in range(most):
        for call, taken in zip(calls, times, strict=True):
            start = time.process_time()
            call(trial)
            taken.append(time.process_time() - start)
        if sum(map(sum, times)) > seconds:
            break
    return list(map(statistics.median, times))


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    for row in (headers, ["---"] * len(headers)):
        print("| " + " | ".join(row) + " |")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def short(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.2g}"

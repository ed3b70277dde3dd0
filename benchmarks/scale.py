"""A study of a million idle runs, beside one a tenth of its size."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.studies import idle_study
from benchmarks.timing import SBLBENCH, command_cost, print_table


def _rows(folder: Path) -> Iterator[list[str]]:
    for runs in (100_000, 1_000_000):
        command, out = idle_study(folder, runs, str(runs)), str(runs)
        started = time.time()
        costs = [
            command_cost(words, folder)
            for words in (
                command,
                command,
                [SBLBENCH, "report", out],
                [SBLBENCH, "compare", out, out],
            )
        ]
        first = (
            min(shard.stat().st_mtime for shard in (folder / out).glob("store/*.parquet")) - started
        )
        yield [
            f"{runs:,}",
            f"{first:.1f} s",
            *(f"{cost.wall:.0f} s, {cost.peak_gb:.2f} GB" for cost in costs),
        ]


def main() -> None:
    headers = ["runs", "first results", "run", "resume", "report", "compare"]
    with tempfile.TemporaryDirectory() as folder:
        print_table("Wall time and peak memory", headers, _rows(Path(folder)))

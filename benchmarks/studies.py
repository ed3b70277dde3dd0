"""The harness itself: start-up, its cost per run beside benchopt's, and two workers against one."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import SBLBENCH, Cost, command_cost, print_table, short

RUNS = 20_000
# All 20,000 would take it minutes.
BENCHOPT_RUNS = 2_000

_IDLE_STUDY = """
[problem]
measurements = 12
atoms = 20
sparsity = [2, 3]
snr_db = [0, 10, 20, 30, 40]

[solvers.idle]
use = "idle.py:idle"
"""
_IDLE_SOLVER = (
    "import numpy as np\n\ndef idle(problem):\n    return np.zeros(problem.Phi.shape[1])\n"
)
CELLS = 10

_BENCHOPT = {
    "objective.py": """
import numpy as np
from benchopt import BaseObjective

class Objective(BaseObjective):
    name = "nmse"
    sampling_strategy = "run_once"
    def set_data(self, Phi, y, w): self.Phi, self.y, self.w = Phi, y, w
    def get_objective(self): return dict(Phi=self.Phi, y=self.y)
    def evaluate_result(self, w): return dict(value=np.sum((w - self.w) ** 2) / np.sum(self.w**2))
    def get_one_result(self): return dict(w=np.zeros(20))
""",
    "datasets/spikes.py": """
import numpy as np
from benchopt import BaseDataset

class Dataset(BaseDataset):
    name = "spikes"
    parameters = {"sparsity": [2, 3], "snr_db": [0, 10, 20, 30, 40]}
    def get_data(self):
        rng = np.random.default_rng(self.get_seed(use_repetition=True))
        Phi, w = rng.normal(size=(12, 20)), 1.0 * (rng.permutation(20) < self.sparsity)
        return dict(Phi=Phi, y=Phi @ w + 10 ** (-self.snr_db / 20) * rng.normal(size=12), w=w)
""",
    "solvers/idle.py": """
import numpy as np
from benchopt import BaseSolver

class Solver(BaseSolver):
    name = "idle"
    def set_objective(self, Phi, y): self.Phi = Phi
    def run(self, _): self.w = np.zeros(self.Phi.shape[1])
    def get_result(self): return dict(w=self.w)
""",
}


def idle_study(folder: Path, runs: int, out: str) -> list[object]:
    """Write a study whose solver does nothing, and return the command that runs it."""
    (folder / "idle.toml").write_text(_IDLE_STUDY)
    (folder / "idle.py").write_text(_IDLE_SOLVER)
    return [SBLBENCH, "run", "idle.toml", "--seeds", runs // CELLS, "--out", out]


def _benchopt(folder: Path) -> Cost:
    for name, text in _BENCHOPT.items():
        (folder / "benchopt" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "benchopt" / name).write_text(text)
    # Without its plots, which is to its advantage.
    return command_cost(
        [
            Path(SBLBENCH).with_name("benchopt"),
            "run",
            "benchopt",
            "--no-plot",
            "-r",
            BENCHOPT_RUNS // CELLS,
        ],
        folder,
    )


def _rows(folder: Path) -> Iterator[list[str]]:
    def wall(*words: object, **environment: str) -> float:
        return command_cost(words, folder, **environment).wall

    numpy = min(wall(sys.executable, "-c", "import numpy") for _ in range(3))
    seconds = min(wall(SBLBENCH, "--help") for _ in range(3))
    yield ["`sblbench --help`", f"{seconds:.2f} s", f"{seconds / numpy:.1f}× importing NumPy"]

    ours = command_cost(idle_study(folder, RUNS, "idle"), folder).cpu / RUNS
    theirs = _benchopt(folder).cpu / BENCHOPT_RUNS
    yield [
        f"CPU per run of {RUNS:,} idle runs, with the report",
        f"{1000 * ours:.2f} ms",
        f"{theirs / ours:.0f}× faster than benchopt's {short(1000 * theirs)} ms",
    ]

    cold = wall(
        SBLBENCH,
        "run",
        "snr",
        "--seeds",
        5,
        "--out",
        "cold",
        NUMBA_CACHE_DIR=str(folder / "kernels"),
    )
    warm = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    yield ["`snr` with 5 seeds, compiling its kernels", f"{cold:.0f} s", ""]
    one, two = (
        wall(SBLBENCH, "run", "snr", "--workers", n, "--out", f"snr-{n}", **warm) for n in (1, 2)
    )
    again = wall(SBLBENCH, "run", "snr", "--out", "snr-2", **warm)
    yield [
        "`snr` on two workers",
        f"{two:.0f} s",
        f"{one / two:.2f}× one worker; {(one - again) / (two - again):.2f}× without the report",
    ]
    yield ["`snr` with nothing new to run", f"{again:.1f} s", ""]
    yield ["`report` of `snr`", f"{wall(SBLBENCH, 'report', 'snr-2'):.1f} s", ""]
    yield [
        "`compare` of two runs of `snr`",
        f"{wall(SBLBENCH, 'compare', 'snr-1', 'snr-2'):.1f} s",
        "",
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table("The harness", ["work", "time", "beside"], _rows(Path(folder)))

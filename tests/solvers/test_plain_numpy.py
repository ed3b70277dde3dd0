"""The benchmark's plain versions do the same job as the solvers that are timed against them."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from harness import solve
from harness.problems.synthetic import synthetic

PLAIN = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "plain_numpy.py"))


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("atoms", [8, 24])
# The plain swarms make other draws, so they agree only as far as two seeds do.
@pytest.mark.parametrize(
    ("solver", "rtol"), [("em-sbl", 1e-7), ("omp", 1e-10), ("cndo-em", 0.1), ("pso", 0.1)]
)
def test_a_plain_version_gives_the_same_estimate(solver, rtol, atoms, is_complex):
    keys = {"measurements": 16, "atoms": atoms, "sparsity": 2, "snr_db": 30}
    problem = synthetic(seed=0, complex=is_complex, **keys).problem
    plain = PLAIN[solver.replace("-", "_")](problem.Phi, problem.y)
    ours = solve(problem.Phi, problem.y, solver).w
    assert np.linalg.norm(plain - ours) < rtol * np.linalg.norm(ours)

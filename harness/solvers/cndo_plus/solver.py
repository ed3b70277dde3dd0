"""The driver."""

import numpy as np

from harness.model import Array, Estimate, Problem
from harness.options import Fraction
from harness.solvers.cndo_plus.moves import descend, pursue, sample
from harness.solvers.cndo_plus.score import NOISE, seat
from harness.solvers.cndo_plus.slabs import priors
from harness.solvers.cndo_plus.state import ENERGY, empty_state
from harness.solvers.scaling import column_norms, solve_scaled


def cndo_plus(problem: Problem, *, mismatch: Fraction = 1e-5, rng: np.random.Generator) -> Estimate:
    """Return the posterior mean, shape (M,), on the most probable support.

    `mismatch` is the share of ‖y‖² that the dictionary is not expected to explain.
    """
    norms = column_norms(problem.Phi)

    def core(Phi: Array, y: Array) -> Estimate:
        used = np.flatnonzero(norms)
        unit = np.sqrt(np.mean(np.abs(y) ** 2))
        state = empty_state(np.ascontiguousarray(Phi.T[used]), y / unit)
        slabs = list(priors(norms[used], y, mismatch).values())
        pursue(state, slabs[0], used[:0], len(state.active), state.active.copy())
        size = state.size[0]
        start = state.active[:size].copy(), state.mean[:size].copy()
        noise = max(state.totals[ENERGY] / len(y), 1e-15)
        scores = []
        for slab in slabs:
            seat(state, slab, *start, noise)
            scores.append(descend(state, slab))
        slab = slabs[int(np.argmin(scores))]
        seat(state, slab, *start, noise)
        best = descend(state, slab)
        size = state.size[0]
        w, std, inclusion = (
            np.zeros(len(norms), y.dtype),
            np.zeros(len(norms)),
            np.zeros(len(norms)),
        )
        chosen = used[state.active[:size]]
        noise = slab.fitted[NOISE]
        w[chosen] = state.mean[:size] * unit
        std[chosen] = np.sqrt(noise * state.inverse.diagonal()[:size].real) * unit
        visits = np.zeros(len(used))
        moments = np.zeros(len(used), y.dtype), np.zeros(len(used))
        sample(state, slab, np.zeros(len(used)), 32, visits, *moments, rng)
        inclusion[used] = visits / 32
        return Estimate(
            w,
            std=std,
            noise_var=float(noise * unit**2),
            objective=best,
            history=np.array([best]),
            iterations=1,
            converged=True,
            inclusion=inclusion,
            confident=bool(np.abs(inclusion - (w != 0)).sum() < 0.5),
        )

    return solve_scaled(problem, core)

"""The driver: puts a problem in standard form, searches it and reports in the user's terms."""

import numpy as np

from harness.model import Array, Estimate, Problem
from harness.options import Count, Fraction, Positive
from harness.solvers.cndo_plus.posterior import conclude
from harness.solvers.cndo_plus.search import Search
from harness.solvers.cndo_plus.slabs import priors
from harness.solvers.cndo_plus.state import allocate
from harness.solvers.scaling import column_norms, solve_scaled


def cndo_plus(
    problem: Problem,
    *,
    effort: Positive = 1.0,
    networks: Count = 4,
    collaborate: bool = True,
    mismatch: Fraction = 1e-5,
    rng: np.random.Generator,
) -> Estimate:
    """Return the posterior mean, shape (M,), on the most probable support.

    `mismatch` is the share of ‖y‖² that the dictionary is not expected to explain.
    """
    norms = column_norms(problem.Phi)

    def core(Phi: Array, y: Array) -> Estimate:
        # A standard order and phase make the random search blind to how the problem was posed.
        correlation = (y.conj() @ Phi).conj()
        order = np.argsort(-np.abs(correlation).astype(np.float32), kind="stable")
        order = order[norms[order] > 0]
        unit = np.sqrt(np.mean(np.abs(y) ** 2)) * (np.sign(correlation[order[0]]) or 1)
        state = allocate(np.ascontiguousarray(Phi.T[order]), y / unit)
        search = Search(state, priors(norms[order], y, mismatch), effort)
        converged = search.run(networks, collaborate, rng)
        found = conclude(search, rng)

        def spread_out(values: Array) -> Array:
            full = np.zeros(len(norms), values.dtype)
            full[order] = values
            return full

        return Estimate(
            confident=found.confident,
            objective=search.best.score,
            w=spread_out(found.w * unit),
            std=spread_out(found.std * abs(unit)),
            inclusion=spread_out(found.inclusion),
            noise_var=float(found.noise_var * abs(unit) ** 2),
            history=np.array([*search.history[:-1], search.best.score]),
            iterations=len(search.history),
            converged=converged,
        )

    return solve_scaled(problem, core)

"""Straightforward NumPy and SciPy versions of five solvers, to time the built-in ones against.

Each is `f(Phi, y, seed=0) -> w` with the built-in defaults, for real or complex values. They work
in the smaller of N and M, by Cholesky, and take no other shortcut.
"""

from functools import wraps

import numpy as np
from scipy.linalg import LinAlgError, cho_solve, cholesky, solve_triangular

POPULATION = 50


class Model:
    """The evidence and the posterior of one problem."""

    def __init__(self, Phi, y):
        self.Phi, self.y, self.adjoint = Phi, y, Phi.conj().T
        self.rows, self.atoms = Phi.shape
        self.half_dof = 1.0 if np.iscomplexobj(Phi) else 0.5
        self.wide = self.rows < self.atoms
        if not self.wide:
            self.gram, self.correlations = self.adjoint @ Phi, self.adjoint @ y

    def factor(self, gamma, noise):
        if self.wide:
            system = (self.Phi * gamma) @ self.adjoint + noise * np.eye(self.rows)
        else:
            system = self.gram / noise + np.diag(1 / gamma)
        return cholesky(system, lower=True, check_finite=False)

    def evidence(self, gamma, noise):
        L = self.factor(gamma, noise)
        log_det = 2 * np.log(L.diagonal().real).sum()
        if self.wide:
            quadratic = energy(forward(L, self.y))
        else:
            log_det += self.rows * np.log(noise) + np.log(gamma).sum()
            quadratic = energy(self.y) / noise - energy(forward(L, self.correlations / noise))
        return self.half_dof * (self.rows * np.log(np.pi / self.half_dof) + log_det + quadratic)

    def posterior(self, gamma, noise):
        """Return μ and the diagonal of Σ."""
        L = self.factor(gamma, noise)
        if self.wide:
            Z = forward(L, self.Phi)
            mean = gamma * (Z.conj().T @ forward(L, self.y))
            return mean, gamma - gamma**2 * (np.abs(Z) ** 2).sum(axis=0)
        mean = cho_solve((L, True), self.correlations / noise, check_finite=False)
        return mean, (np.abs(forward(L, np.eye(self.atoms))) ** 2).sum(axis=0)

    def fitness(self, theta):
        gamma, noise = variances(theta)
        try:
            return self.evidence(gamma, noise) if 1e-8 <= noise <= 1e2 else np.inf
        except LinAlgError:
            return np.inf


def forward(L, right):
    return solve_triangular(L, right, lower=True, check_finite=False)


def energy(vector):
    return np.vdot(vector, vector).real


def variances(theta):
    return np.exp(-theta[:-1]), np.exp(theta[-1])


def normalised(threshold):
    def decorate(solver):
        @wraps(solver)
        def solve(Phi, y, seed=0, **options):
            norms, peak = np.linalg.norm(Phi, axis=0), np.abs(y).max()
            Phi = (Phi / norms).astype(np.result_type(Phi, y), copy=False)
            w = solver(Phi, y / peak, seed, **options) * peak / norms
            return np.where(np.abs(w) < threshold * np.linalg.norm(w), 0, w)

        return solve

    return decorate


def confine(theta, rng):
    lower = np.append(np.full(theta.shape[-1] - 1, -20.0), np.log(1e-6))
    clipped = np.clip(theta, lower, 20.0)
    return clipped - 0.5 * np.sign(theta - clipped) * rng.random(theta.shape)


def collaborate(model, rng, population, generations):
    swarm = rng.uniform(-10, 10, (population, model.atoms + 1))
    values = [model.fitness(theta) for theta in swarm]
    best, best_value = swarm[np.argmin(values)].copy(), min(values)
    for _ in range(generations):
        centroid = swarm.mean(axis=0)
        for i, theta in enumerate(swarm):
            neighbours = swarm[rng.choice(population, min(10, population), replace=False)]
            step = (
                0.4 * rng.random(len(theta)) * (best - theta)
                + 0.6 * (neighbours.mean(axis=0) - theta)
                + 0.3 * (theta - centroid)
            )
            swarm[i] = theta + step
        swarm = confine(swarm, rng)
        values = [model.fitness(theta) for theta in swarm]
        if min(values) < best_value:
            best, best_value = swarm[np.argmin(values)].copy(), min(values)
    return best


def iterate_em(model, gamma, noise, max_iter, noise_floor=0.0):
    prior = 1e-6 / model.half_dof
    previous = np.zeros(model.atoms)
    for _ in range(max_iter):
        mean, variance = model.posterior(gamma, noise)
        spread = energy(model.y - model.Phi @ mean) + noise * (1 - variance / gamma).sum()
        noise = max((spread + prior) / (model.rows + 1 / model.half_dof + prior), noise_floor)
        gamma = (np.abs(mean) ** 2 + variance + prior) / (1 + prior)
        if np.linalg.norm(mean - previous) <= 1e-5 * np.linalg.norm(mean):
            break
        previous = mean
    return mean


@normalised(threshold=1e-3)
def cndo(Phi, y, seed, population=POPULATION):
    model = Model(Phi, y)
    best = collaborate(model, np.random.default_rng(seed), population, 150)
    return model.posterior(*variances(best))[0]


@normalised(threshold=1e-3)
def cndo_em(Phi, y, seed):
    model = Model(Phi, y)
    best = collaborate(model, np.random.default_rng(seed), POPULATION, 80)
    return iterate_em(model, *variances(best), 20, noise_floor=1e-6)


@normalised(threshold=1e-3)
def pso(Phi, y, seed):
    model, rng = Model(Phi, y), np.random.default_rng(seed)
    swarm = rng.uniform(-10, 10, (POPULATION, model.atoms + 1))
    velocity, bests = np.zeros_like(swarm), swarm.copy()
    best_values = np.array([model.fitness(theta) for theta in swarm])
    for _ in range(150):
        own, social = 1.49618 * rng.random((2, *swarm.shape))
        leader = bests[best_values.argmin()]
        velocity = 0.7298 * velocity + own * (bests - swarm) + social * (leader - swarm)
        velocity = np.clip(velocity, -2.0, 2.0)
        moved = swarm + velocity
        swarm = confine(moved, rng)
        velocity[swarm != moved] = 0
        values = np.array([model.fitness(theta) for theta in swarm])
        improved = values < best_values
        bests[improved], best_values[improved] = swarm[improved], values[improved]
    return model.posterior(*variances(bests[best_values.argmin()]))[0]


@normalised(threshold=1e-3)
def em_sbl(Phi, y, seed):
    return iterate_em(Model(Phi, y), np.full(Phi.shape[1], 1e-3), 1e-3, 1000)


@normalised(threshold=0.0)
def omp(Phi, y, seed, sparsity=None):
    rows, atoms = Phi.shape
    steps = min(sparsity or (atoms if atoms < rows else (rows + 1) // 2), rows)
    half_dof = 1.0 if np.iscomplexobj(Phi) else 0.5
    adjoint, basis = Phi.conj().T, np.empty((steps, rows), Phi.dtype)
    residual, chosen, criterion = y, [], [0.0]
    for k in range(1, steps + 1):
        chosen.append(np.abs(adjoint @ residual).argmax())
        atom, earlier = Phi[:, chosen[-1]], basis[: k - 1]
        direction = atom - (earlier @ atom.conj()).conj() @ earlier
        basis[k - 1] = direction = direction / np.linalg.norm(direction)
        before, residual = energy(residual), residual - np.vdot(direction, residual) * direction
        if energy(residual) <= 1e-22 * energy(y):
            criterion.append(-np.inf)
            break
        gain = half_dof * (rows - k) * np.log(before / energy(residual))
        cost = np.log((atoms - k + 1) / np.sqrt(k)) + half_dof * np.log(rows)
        criterion.append(criterion[-1] + cost - gain)
    support = chosen if sparsity else chosen[: np.argmin(criterion)]
    w = np.zeros(atoms, Phi.dtype)
    w[support] = np.linalg.lstsq(Phi[:, support], y)[0]
    return w

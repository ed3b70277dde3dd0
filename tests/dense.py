"""The model's quantities straight from their definitions, to test the kernels against."""

import numpy as np


def dense_evidence(Phi, y, gamma, noise_var):
    C = noise_var * np.eye(len(y)) + (Phi * gamma) @ Phi.conj().T
    terms = np.linalg.slogdet(C)[1] + np.vdot(y, np.linalg.solve(C, y)).real
    if np.iscomplexobj(Phi):
        return len(y) * np.log(np.pi) + terms
    return (len(y) * np.log(2 * np.pi) + terms) / 2


def dense_posterior(Phi, y, gamma, noise_var):
    """Return μ and the diagonal of Σ."""
    Sigma = np.linalg.inv(Phi.conj().T @ Phi / noise_var + np.diag(1 / gamma))
    return Sigma @ Phi.conj().T @ y / noise_var, Sigma.diagonal().real

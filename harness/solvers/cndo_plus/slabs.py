"""The amplitude laws that compete to explain the data."""

import numpy as np

from harness.model import Array
from harness.solvers.cndo_plus.score import Prior

_PHASES = 8  # components that stand for a ring of complex amplitudes


def priors(norms: Array, y: Array, mismatch: float) -> dict[str, Prior]:
    """Return each law, on the weights of unit-norm columns and on those of the raw columns."""
    ring = np.exp(2j * np.pi * np.arange(_PHASES) / _PHASES)
    directions = ring if np.iscomplexobj(y) else np.array([1.0, -1.0])
    laws = {
        "gaussian": (np.zeros(1), np.ones(1), 2.0),
        "level": (directions, np.ones(len(directions)), 2.0),
        "heavy": (np.zeros(3), np.array([1.0, 1 / 25, 1 / 625]), 3.0),
    }
    scales = {"": np.ones(len(norms))}
    if np.ptp(norms) > 1e-6 * norms.max():
        scales["raw "] = np.maximum(norms / norms.max(), 1e-30)
    return {
        units + name: Prior(
            direction=direction.astype(y.dtype),
            width=width,
            scale=scale,
            cost=cost,
            mismatch=mismatch * len(y),
            log_share=np.zeros(len(width)),
            fitted=np.zeros(4),
            odds=np.zeros(len(width)),
        )
        for units, scale in scales.items()
        for name, (direction, width, cost) in laws.items()
    }

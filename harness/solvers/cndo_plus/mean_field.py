"""A deterministic analogue network: vector approximate message passing (Rangan et al., 2019).

It alternates a linear step with a spike-and-slab denoiser, and learns the slab and the noise as it
goes. It is at its best on large, incoherent dictionaries, where sampling is at its slowest.
"""

import math

import numpy as np

from harness.model import Array
from harness.solvers.cndo_plus.spectrum import Spectrum

_STEPS = 80
_DAMPING = 0.7


def relax(spectrum: Spectrum, size: float) -> tuple[Array, Array, Array] | None:
    """Return each atom's inclusion, mean and variance, or None if the network diverges.

    `size` is a first guess at the number of active atoms.
    """
    atoms, values, y, half = spectrum.atoms, spectrum.values, spectrum.y, spectrum.half
    count, rows = len(atoms), spectrum.rows
    power = np.median(np.abs(y) ** 2 / values) / 0.5 * count / size + 1e-30
    shares = np.array([count - size, size / 3, size / 3, size / 3])[:, None] / count
    centres = np.zeros((4, 1), y.dtype)
    spreads = np.array([0, 0.2, 1, 2])[:, None] * power
    if half < 1:
        centres[1:3, 0] = np.array([0.7, -0.7]) * math.sqrt(power)
        spreads[1:3] = 0.3 * power
    belief, variance = np.zeros(count, y.dtype), power * size / count
    noise = 0.01 * variance * np.median(values)
    mean, chance = belief, np.zeros(count)
    for step in range(_STEPS):
        misfit = y - belief @ atoms
        for _ in range(2):
            share = noise / (noise + variance * values)
            energy = np.sum(np.abs(share * misfit) ** 2) + spectrum.outside
            noise = max(
                energy / (share.sum() + rows - len(y)), 1e-4 * variance * np.median(values), 1e-14
            )
        weight = 1 / (noise + variance * values)
        precision = values @ weight / count
        seen = belief + (atoms @ (weight * misfit).conj()).conj() / precision
        blur = max(1 / precision - variance, 1e-6 / precision)

        total = spreads + blur
        odds = np.log(shares) - half * (np.log(total) + np.abs(seen - centres) ** 2 / total)
        odds = np.exp(odds - odds.max(axis=0))
        odds /= odds.sum(axis=0)
        means, variances = centres + spreads / total * (seen - centres), spreads * blur / total
        previous, mean, chance = mean, np.sum(odds * means, axis=0), 1 - odds[0]
        doubts = np.sum(odds * (variances + np.abs(means - mean) ** 2), axis=0)
        doubt = doubts.mean()

        members = odds.sum(axis=1, keepdims=True) + 1e-9
        shares = members / count
        if half < 1:
            centres = np.sum(odds * means, axis=1, keepdims=True) / members
        spreads = np.sum(odds * (variances + np.abs(means - centres) ** 2), axis=1, keepdims=True)
        spreads /= members

        slope = min(max(doubt / blur, 1e-9), 0.95)
        damping = _DAMPING if step else 1.0
        belief = belief + damping * ((mean - slope * seen) / (1 - slope) - belief)
        variance += damping * (blur * slope / (1 - slope) - variance)
        moved = np.sum(np.abs(mean - previous) ** 2)
        if not variance < 1e3 * power:
            return None
        if moved < 1e-5 * count * doubt or variance < 1e-12 * power:
            break
    # A mean that fits y worse than zero does is an oscillation, not an estimate.
    return (chance, mean, doubts) if np.linalg.norm(y - mean @ atoms) < np.linalg.norm(y) else None

"""Problems that the synthetic generator does not make, for testing how far a solver carries."""

import numpy as np


def family(*, rng, dictionary="gaussian", amplitudes="away from zero", sparsity=24, snr_db=30):
    """Return Phi, y and w at 100×256."""
    Phi = DICTIONARIES[dictionary](rng, rng.standard_normal((100, 256)))
    w = np.zeros(256)
    signs = rng.choice([-1, 1], sparsity)
    w[rng.choice(256, sparsity, replace=False)] = AMPLITUDES[amplitudes](rng, signs)
    clean = Phi @ w
    y = clean + np.sqrt(np.mean(clean**2)) * 10 ** (-snr_db / 20) * rng.standard_normal(100)
    units = 10 ** rng.uniform(-3, 3, 256) if dictionary == "mixed units" else 1
    return Phi * units, y, w / units


def ill_conditioned(rng, gaussian):
    left, _, right = np.linalg.svd(gaussian, full_matrices=False)
    return left * np.geomspace(1, 0.01, len(left)) @ right


DICTIONARIES = {
    "gaussian": lambda rng, gaussian: gaussian,
    "mixed units": lambda rng, gaussian: gaussian,
    "common mean": lambda rng, gaussian: gaussian + 3,
    "zeros and ones": lambda rng, gaussian: 1.0 * (gaussian > 0),
    "ill-conditioned": ill_conditioned,
}
AMPLITUDES = {
    "away from zero": lambda rng, signs: signs * rng.uniform(0.5, 1.5, len(signs)),
    "positive": lambda rng, signs: rng.uniform(0.5, 1.5, len(signs)),
    "one or three": lambda rng, signs: signs * rng.choice([1, 3], len(signs)),
    "a quarter tenfold": lambda rng, signs: signs * np.resize([10, 1, 1, 1], len(signs)),
}

"""The model: priors on the support, the amplitudes and the noise, and the score they give.

An active weight is drawn from the slab, a mixture whose component c is

    scaleⱼ · N(level · directionᶜ, spread · widthᶜ)

`level`, `spread` and the components' shares are learnt. σ² is integrated out.
"""

import math
from typing import NamedTuple

import numpy as np

from harness.model import Array
from harness.solvers.cndo_plus.state import (
    ENERGY,
    LOG_DET,
    PADDING,
    WORK,
    State,
    add,
    cavity,
    clear,
    energy_drop,
    inner,
    measure_residual,
    square,
)

# Places in `Prior.fitted`. RIDGE is σ²/spread, and LEVEL_VAR is in units of σ².
LEVEL, RIDGE, LEVEL_VAR, NOISE = range(4)

ROUNDING = 1e-15  # share of ‖y‖² below which a residual is rounding error
COLLINEAR = 1e-11  # `spare` below which an atom is in the span of the support
_EXACT_MODEL_COST = 50.0  # nats of evidence that overrule `mismatch`
_ATOM_COST = 0.3
_LARGEST_RIDGE = 100.0  # a level's spread is at least σ²/100
_FAINTEST = 4.0  # a typical weight's square is at least 4σ², or it could not be told from noise


class Prior(NamedTuple):
    direction: Array  # (C,), all zero or all of modulus one
    width: Array  # (C,)
    scale: Array  # (M,), of the weights on unit-norm atoms
    cost: float  # nats that the slab pays for its parameters
    mismatch: float  # energy of y that the model is not expected to explain
    log_share: Array  # (C,)
    fitted: Array
    odds: Array  # (C,), scratch: the components' odds for the atom last weighed


@inner
def log_prior_odds(state: State, size: int) -> float:
    """Return the log odds of one more atom, when all sizes are alike a priori."""
    return math.log((size + 1) / (len(state.place) - size)) - _ATOM_COST


@inner
def component(prior: Prior, atom: int, label: int) -> tuple[float, complex]:
    """Return the ridge and the centre that this component gives this atom."""
    scale = prior.scale[atom]
    ridge = min(prior.fitted[RIDGE] / (prior.width[label] * scale * scale), 1e6)
    return ridge, prior.fitted[LEVEL] * scale * prior.direction[label]


@inner
def join(state: State, prior: Prior, atom: int, label: int) -> None:
    ridge, centre = component(prior, atom, label)
    add(state, atom, label, ridge, centre)


@inner
def padded_energy(state: State) -> float:
    return max(state.totals[ENERGY], 0.0) + state.totals[PADDING]


@inner
def without(state: State, i: int) -> tuple[float, complex, float]:
    """Return the i-th active atom's factors and the padded energy, were it to leave."""
    spare, match = cavity(state, i)
    drop = energy_drop(spare, match, state.ridge[i], state.centre[i])
    return spare, match, max(padded_energy(state) + drop, state.totals[PADDING])


@inner
def weigh(
    state: State, prior: Prior, atom: int, spare: float, match: complex, energy: float
) -> float:
    """Return the log Bayes factor for adding an atom; leave its labels' chances in `odds`."""
    odds, best = prior.odds, -np.inf
    for label in range(len(odds)):
        ridge, centre = component(prior, atom, label)
        left = max(energy - energy_drop(spare, match, ridge, centre), state.totals[PADDING])
        fit = len(state.y) * math.log(left / energy) + math.log(1 + spare / ridge)
        odds[label] = prior.log_share[label] - state.half * fit
        best = max(best, odds[label])
    total = 0.0
    for label in range(len(odds)):
        odds[label] = math.exp(odds[label] - best)
        total += odds[label]
    for label in range(len(odds)):
        odds[label] /= total
    state.totals[WORK] += 200 * len(odds)
    return best + math.log(total)


@inner
def likeliest(odds: Array) -> int:
    best = 0
    for label in range(len(odds)):
        if odds[label] > odds[best]:
            best = label
    return best


@inner
def rebuild(state: State, prior: Prior, size: int) -> None:
    """Recompute the state from its first `size` active atoms and their labels."""
    clear(state)
    for i in range(size):
        join(state, prior, state.active[i], state.label[i])
    measure_residual(state)


@inner
def noise_cost(state: State, prior: Prior, energy: float, freedom: float) -> tuple[float, float]:
    """Return the misfit's part of the score, and the padding that goes with it.

    The noise prior is log-uniform times exp(−mismatch/σ²), which adds `mismatch` to the energy,
    plus a very small chance that the model is exact.
    """
    rounding = ROUNDING * len(state.y)
    padded = state.half * freedom * math.log((energy + rounding + prior.mismatch) / len(state.y))
    exact = state.half * freedom * math.log((energy + rounding) / len(state.y)) + _EXACT_MODEL_COST
    return (exact, rounding) if exact < padded else (padded, rounding + prior.mismatch)


@inner
def learn(state: State, prior: Prior) -> None:
    """Move the slab and the noise one fixed-point step towards their most probable values."""
    size, rows, fitted = state.size[0], len(state.y), prior.fitted
    misfit = measure_residual(state)
    determined = scatter = slope = curvature = power = 0.0
    for i in range(size):
        scale, label = prior.scale[state.active[i]], state.label[i]
        offset = state.mean[i] - state.centre[i]
        determined += 1 - state.ridge[i] * state.inverse[i, i].real
        scatter += square(offset) / (prior.width[label] * scale * scale)
        power += scale * scale / size
        pull = state.ridge[i] * scale * np.conj(prior.direction[label])
        slope += (pull * offset).real
        curvature += state.ridge[i] * scale * scale * square(prior.direction[label])
        for j in range(size):
            push = state.ridge[j] * prior.scale[state.active[j]] * prior.direction[state.label[j]]
            curvature -= (pull * state.inverse[i, j] * push).real
    state.totals[PADDING] = noise_cost(state, prior, misfit, rows)[1]
    noise = (misfit + state.totals[PADDING]) / max(rows - determined, 0.5)
    fitted[NOISE] = noise
    if size > 0:
        spread = scatter / max(determined, 1e-9)
        if curvature > 0:
            level = fitted[LEVEL] + slope / curvature
            fitted[LEVEL] = max(level, math.sqrt(_FAINTEST * noise / power))
            fitted[LEVEL_VAR] = 1 / (2 * state.half * curvature)
            fitted[RIDGE] = min(noise / spread, _LARGEST_RIDGE * power)
        else:
            fitted[RIDGE] = min(noise / spread, power / _FAINTEST)
    _count_shares(state, prior)
    rebuild(state, prior, size)


@inner
def _count_shares(state: State, prior: Prior) -> None:
    size, labels = state.size[0], len(prior.width)
    for label in range(labels):
        members = 1.0
        for i in range(size):
            members += state.label[i] == label
        prior.log_share[label] = math.log(members / (size + labels))


@inner
def support_cost(state: State, size: int) -> float:
    count = len(state.place)
    choices = math.lgamma(count + 1) - math.lgamma(size + 1) - math.lgamma(count - size + 1)
    return choices + _ATOM_COST * size


@inner
def score(state: State, prior: Prior) -> float:
    """Return −log p(y, support) in nats, less that of the empty model."""
    size, labels, fitted = state.size[0], len(prior.width), prior.fitted
    rows = len(state.y)
    if size == 0:
        return 0.0
    total = noise_cost(state, prior, max(state.totals[ENERGY], 0.0), rows)[0]
    total += state.half * state.totals[LOG_DET] + support_cost(state, size) + prior.cost
    # The shares are integrated out under a flat Dirichlet prior.
    total += math.lgamma(size + labels) - math.lgamma(labels)
    for label in range(labels):
        members = math.exp(prior.log_share[label]) * (size + labels)
        total -= math.lgamma(members)
    # So are the labels, one at a time.
    for i in range(size):
        spare, match, energy = without(state, i)
        weigh(state, prior, state.active[i], spare, match, energy)
        total += math.log(max(prior.odds[state.label[i]], 1 / labels))
    if fitted[LEVEL] > 0:
        # The level pays for the precision with which it has been fitted.
        total += 0.5 * math.log1p(fitted[LEVEL] ** 2 / (fitted[LEVEL_VAR] * fitted[NOISE]))
    return total


@inner
def seat(state: State, prior: Prior, support: Array, weights: Array, noise: float) -> None:
    """Put the state on `support`, with a slab and labels that suit these rough weights."""
    size, fitted = len(support), prior.fitted
    level = power = peak = 0.0
    for i in range(size):
        magnitude = abs(weights[i]) / prior.scale[support[i]]
        level += magnitude / size
        power += magnitude * magnitude / size
        peak = max(peak, magnitude * magnitude)
    if prior.direction[0] != 0:
        spread = max(power - level * level, 0.01 * power)
    else:
        level, spread = 0.0, power if len(prior.width) == 1 else 0.5 * (power + peak)
    spread = spread if spread > 0 else 1.0
    fitted[LEVEL], fitted[RIDGE], fitted[NOISE] = level, noise / spread, noise
    fitted[LEVEL_VAR] = 1.0
    for i in range(size):
        for label in range(len(prior.width)):
            ridge, centre = component(prior, support[i], label)
            prior.odds[label] = math.log(ridge) - ridge * square(weights[i] - centre) / noise
        state.active[i], state.label[i] = support[i], likeliest(prior.odds)
    state.size[0] = size
    _count_shares(state, prior)
    rebuild(state, prior, size)
    learn(state, prior)

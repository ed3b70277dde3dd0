"""The search: proposals descend to equilibria, and the one that scores best is kept."""

import math
from typing import NamedTuple

import numpy as np

from harness.model import Array
from harness.solvers.cndo_plus.mean_field import relax
from harness.solvers.cndo_plus.moves import descend, pursue
from harness.solvers.cndo_plus.pairs import Pairs
from harness.solvers.cndo_plus.population import Population, Proposal, largest_findable
from harness.solvers.cndo_plus.score import NOISE, ROUNDING, Prior, rebuild, seat
from harness.solvers.cndo_plus.spectrum import Spectrum
from harness.solvers.cndo_plus.state import PADDING, WORK, State

_BUDGET = 1.0e9  # multiplications, at 100×256 and effort 1
_STRONG = 15.0  # nats over the dense model, which chance fits do not reach
_GAIN = 0.05  # nats that count as a better score
_CLEAR_ATOM = 20.0  # a weight's square over its posterior variance
_LONGEST_ROUND = 256  # blocks of sweeps, shared among the networks


class Equilibrium(NamedTuple):
    score: float
    slab: str
    support: Array
    weights: Array
    labels: Array
    fitted: Array
    log_share: Array
    padding: float
    clarity: Array  # each weight's square over its posterior variance
    leftover: float  # how far the idle atoms' z-scores are from noise, in standard deviations


class Search:
    """Holds the best equilibrium so far, beginning with that of a greedy pursuit."""

    def __init__(self, state: State, slabs: dict[str, Prior], effort: float) -> None:
        self.state, self._slabs = state, slabs
        count, rows = state.atoms.shape
        extent = min(rows, count) * count / (100 * 256)
        self.budget = effort * _BUDGET * min(max(extent, 0.02), extent**0.7)
        self.mean_field: tuple[Array, Array, Array] | None = None
        self._path = np.empty_like(state.active)
        self._nothing = self._path[:0]

        self._spectrum = Spectrum(state.atoms, state.y, state.half)
        gains = self._spectrum.dense_gains(self._nothing, state.y, ROUNDING * rows)
        self.dense_score, self._dense_ratio = -gains.max(), int(gains.argmax())

        self._pairs = Pairs(state)
        self._remainder: float | None = None
        self.best = self._settle(self._pursue("gaussian", self._nothing, len(self._path)))
        self._compete(self.best)
        self._add_pairs()
        self.history = [self.best.score]

    def run(self, networks: int, collaborate: bool, rng: np.random.Generator) -> bool:
        """Search until the answer is clear, and return True, or until the work runs out."""
        if self._is_decisive():
            return True
        raw = self._slabs["raw level"].scale if "raw level" in self._slabs else None
        whitened = self._spectrum.whitened(self._dense_ratio)
        population = Population(self.state, whitened, raw, networks, rng)
        totals = self.state.totals
        began = gained = totals[WORK]
        while totals[WORK] - began < self.budget:
            best, rounds = self.best, len(self.history)
            settled = self._nothing
            if collaborate and self._is_strong() and rounds % 2 == 1:
                settled = best.support[best.clarity > _CLEAR_ATOM]
            blocks = math.ceil(min(20 + 8 * rounds, _LONGEST_ROUND) / networks)
            self._judge(list(population.run(blocks, collaborate, settled)))
            if rounds == 2 and not self._is_decisive():
                self._relax()
            if self.best is not best:
                self._add_pairs()
            self.history.append(self.best.score)
            if self.best.score < best.score - 1:
                gained = totals[WORK]
            if self._is_decisive() or totals[WORK] - gained > self.budget * self._patience():
                return True
        return False

    @property
    def remainder(self) -> float:
        """The evidence, in nats, for many small weights beside the best support."""
        if self._remainder is None:
            best, state = self.best, self.state
            residual = state.y - best.weights @ state.atoms[best.support]
            self._remainder = self._spectrum.dense_gains(best.support, residual, best.padding).max()
        return self._remainder

    def offer(self, proposal: Proposal) -> None:
        """Let a proposal descend; if it comes near the best, try it under the other slabs too."""
        found = self._settle(proposal)
        is_near = found.score < min(self.best.score + 10, self.dense_score - _STRONG / 3)
        if self._keep(found) or (is_near and set(found.support) != set(self.best.support)):
            self._compete(found)

    def restore(self) -> Prior:
        """Put the state back on the best equilibrium, and return its slab."""
        best, state = self.best, self.state
        prior, size = self._slabs[best.slab], len(best.support)
        prior.fitted[:], prior.log_share[:] = best.fitted, best.log_share
        state.active[:size], state.label[:size] = best.support, best.labels
        state.totals[PADDING] = best.padding
        rebuild(state, prior, size)
        return prior

    def _is_strong(self) -> bool:
        return self.best.score < self.dense_score - _STRONG

    def _is_decisive(self) -> bool:
        """Whether the evidence is strong, every atom is clear and only noise is left."""
        best = self.best
        is_clear = self._is_strong() and best.clarity.min() > _CLEAR_ATOM
        return is_clear and best.leftover < 1 and self.remainder < 1

    def _patience(self) -> float:
        """Return the share of the budget to spend without a gain."""
        if not self._is_strong() or self.remainder > 3:
            return math.inf
        return 0.3 if max(self.best.leftover, self.remainder) > 1 else 0.08

    def _keep(self, found: Equilibrium) -> bool:
        is_better = found.score < self.best.score - _GAIN
        if is_better:
            self.best, self._remainder = found, None
        return is_better

    def _compete(self, found: Equilibrium) -> None:
        for slab in self._slabs:
            if slab != found.slab and len(found.support):
                self._keep(self._settle(Proposal(slab, found.support, found.weights)))

    def _judge(self, proposals: list[Proposal]) -> None:
        """Offer the most promising proposal, and one other in turn."""
        rough = [self._seat(proposal) for proposal in proposals]
        for index in sorted({int(np.argmin(rough)), len(self.history) // 3 % len(proposals)}):
            proposal = proposals[index]
            if proposal.slab.endswith("gaussian"):
                reach = min(len(proposal.support) * 5 // 4 + 2, len(self._path))
                proposal = self._pursue(proposal.slab, proposal.support, reach)
            self.offer(proposal)

    def _add_pairs(self) -> None:
        while len(self.best.support):
            best, noise = self.best, self.restore().fitted[NOISE]
            pair = self._pairs.best(_CLEAR_ATOM * noise / (4 * self.state.half))
            if pair is None:
                return
            atoms, weights = pair
            adjusted = best.weights - self.state.coupling[: len(best.support), atoms] @ weights
            self.offer(Proposal(best.slab, np.r_[best.support, atoms], np.r_[adjusted, weights]))
            if self.best is best:
                return

    def _relax(self) -> None:
        count, rows = self.state.atoms.shape
        self.mean_field = relax(self._spectrum, 0.7 * largest_findable(rows, count))
        if self.mean_field is not None:
            chance, mean, _ = self.mean_field
            size = min(np.count_nonzero(chance > 0.5), len(self._path))
            support = np.argsort(-chance * np.abs(mean), kind="stable")[:size]
            self.offer(Proposal("gaussian", support, mean[support]))

    def _pursue(self, slab: str, start: Array, reach: int) -> Proposal:
        state = self.state
        pursue(state, self._slabs[slab], start, reach, self._path)
        size = state.size[0]
        return Proposal(slab, state.active[:size].copy(), state.mean[:size].copy())

    def _seat(self, proposal: Proposal) -> float:
        state, prior = self.state, self._slabs[proposal.slab]
        residual = state.y - proposal.weights @ state.atoms[proposal.support]
        noise = max(np.vdot(residual, residual).real / len(residual), ROUNDING)
        return seat(state, prior, proposal.support, proposal.weights, noise)

    def _settle(self, proposal: Proposal) -> Equilibrium:
        state, prior = self.state, self._slabs[proposal.slab]
        self._seat(proposal)
        reached = descend(state, prior)
        size, noise = state.size[0], prior.fitted[NOISE]
        variance = noise * state.inverse.diagonal()[:size].real
        return Equilibrium(
            score=reached,
            slab=proposal.slab,
            support=state.active[:size].copy(),
            weights=state.mean[:size].copy(),
            labels=state.label[:size].copy(),
            fitted=prior.fitted.copy(),
            log_share=prior.log_share.copy(),
            padding=state.totals[PADDING],
            clarity=2 * state.half * np.abs(state.mean[:size]) ** 2 / variance,
            leftover=_leftover(state, noise),
        )


def _leftover(state: State, noise: float) -> float:
    """Compare the fourth moment of the idle atoms' z-scores with that of noise.

    Atoms that are too many or too weak to show one by one still raise it.
    """
    idle = (state.place < 0) & (state.spare > 1e-6)
    if not idle.any():
        return 0.0
    squares = np.abs(state.match[idle]) ** 2 / (noise * state.spare[idle])
    excess = squares @ squares / len(squares) / (1 + 1 / state.half) - 1
    return float(excess * math.sqrt(len(squares) * state.half / 5))

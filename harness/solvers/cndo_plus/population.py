"""What the Boltzmann machines believe, what they share, and the supports that they propose."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from harness.model import Array
from harness.solvers.cndo_plus.boltzmann import Networks, Randomness, evolve
from harness.solvers.cndo_plus.state import WORK, State

_MOST_NEURONS = 10_000  # their Gram matrix takes 400 MB
_TABLE = 8192


class Belief(NamedTuple):
    load: float  # the support's size, as a share of the largest that can be found
    shape: float  # 0 for amplitudes of one level, 1 for Gaussian ones
    signed: bool = False  # whether one sign may be favoured


_BELIEFS = (
    Belief(0.6, 0.0), Belief(0.72, 0.0), Belief(0.85, 0.0), Belief(0.97, 0.0),
    Belief(0.7, 1.0), Belief(1.05, 1.0), Belief(0.9, 0.1), Belief(1.1, 0.05, signed=True),
    Belief(0.45, 0.0), Belief(0.78, 0.0), Belief(0.9, 0.0), Belief(1.05, 0.0),
)  # fmt: skip


class Proposal(NamedTuple):
    slab: str
    support: Array
    weights: Array


class Population:
    """Networks that take the beliefs in turn, so that any number of them tries every one."""

    def __init__(
        self,
        state: State,
        whitened: tuple[Array, Array],
        raw: Array | None,
        networks: int,
        rng: np.random.Generator,
    ) -> None:
        self._state, self._raw, self._rng = state, raw, rng
        single = np.complex64 if np.iscomplexobj(state.y) else np.float32
        atoms, self._y = whitened
        # Atoms come strongest first, so those left out are the least likely.
        self._atoms = atoms[:_MOST_NEURONS].astype(single)
        self._gram = self._atoms.conj() @ self._atoms.T
        self._correlation = self._atoms.conj() @ self._y.astype(single)
        count = len(self._gram)
        self._largest = largest_findable(len(state.y), len(state.atoms))
        self._controls: dict[tuple[int, bool, bool], Array] = {}
        self._turn = 0
        self._nets = Networks(
            np.zeros((networks, 4)),
            np.zeros((networks, 4)),
            np.ones((networks, count), np.float32),
            np.zeros((networks, count), bool),
            *np.zeros((4, networks, count), single),
        )
        normal = rng.standard_normal((_TABLE + count) * round(2 * state.half), np.float32)
        self._chance = Randomness(
            rng.logistic(size=_TABLE + count).astype(np.float32),
            normal.view(single) / np.float32(math.sqrt(2 * state.half)),
        )
        self._scratch = np.empty(count, single), np.empty((6, count), np.float32)

    def run(self, blocks: int, coupled: bool, settled: Array) -> Iterator[Proposal]:
        """Run one round, with the `settled` atoms clamped on, and yield each network's proposal."""
        nets = self._nets
        settled = settled[settled < len(self._gram)]
        energy = self._unexplained(settled)
        slabs, keys = zip(
            *(self._brief(net, settled, energy) for net in range(len(nets.belief))), strict=True
        )
        nets.field[:] = self._correlation - (nets.weights @ self._atoms) @ self._atoms.conj().T
        half = self._state.half
        work = evolve(
            self._gram, nets, half, blocks, coupled, *self._scratch, self._chance, self._rng
        )
        self._state.totals[WORK] += work * 2 * half
        for net, key in enumerate(keys):
            self._controls[key] = nets.control[net].copy()
        for net, slab in enumerate(slabs):
            strength = np.abs(nets.average[net]) / nets.scale[net]
            strength[settled] = np.inf
            size = min(round(nets.belief[net, 0]) + len(settled), len(self._state.active))
            support = np.argsort(-strength, kind="stable")[:size]
            yield Proposal(slab, support, nets.average[net, support].astype(self._y.dtype))

    def _unexplained(self, settled: Array) -> float:
        """Return the energy that the other atoms must supply."""
        residual = self._y
        if len(settled):
            columns = self._atoms[settled].T.astype(residual.dtype)
            residual = residual - columns @ np.linalg.lstsq(columns, residual)[0]
        energy = (
            np.vdot(residual, residual).real * len(residual) / max(len(residual) - len(settled), 1)
        )
        return max(energy, 1e-9 * np.vdot(self._y, self._y).real)

    def _brief(self, net: int, settled: Array, energy: float) -> tuple[str, tuple[int, bool, bool]]:
        """Give a network its next belief; return the slab that suits it, and its controls' key."""
        nets = self._nets
        lap, index = divmod(self._turn, len(_BELIEFS))
        self._turn += 1
        load, shape, signed = _BELIEFS[index]
        # Columns of much the same length are in the same units. Otherwise either may be true.
        raw = self._raw is not None and (self._raw.min() > 0.4 or (lap + index) % 2 == 1)
        count = len(self._gram)
        nets.scale[net] = (
            np.maximum(self._raw[:count], 1e-6) if raw and self._raw is not None else 1
        )
        size = max(load * (self._largest - 0.5 * len(settled)), 1.0)
        own = np.mean(self._gram.diagonal().real * nets.scale[net] ** 2)
        if self._state.half == 1:
            shape = max(shape, 0.02)
        nets.belief[net] = size, energy / (size * own), shape, signed
        key = (index, raw, len(settled) > 0)
        threshold = math.log(max(count / size - 1, 1) * (2 - shape))
        start = (0.053 - 0.04 * shape**0.5) * own, threshold, 0, 0
        nets.control[net] = self._controls.get(key, start)
        nets.clamped[net] = False
        nets.clamped[net, settled] = True
        law = "level" if shape < 0.5 and not len(settled) else "gaussian"
        return ("raw " if raw else "") + law, key


def largest_findable(rows: int, count: int) -> float:
    """Return roughly the largest support that search can find: k·log(eM/k) = 1.14 N."""
    size = 1.0
    for _ in range(20):
        size = min(1.14 * rows / math.log(math.e * count / size), 0.6 * count)
    return size

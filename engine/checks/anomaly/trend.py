"""Follows a series' level, growth and weekday pattern with a bank of small Kalman filters.

The filters differ in how noise grows with the figure (not at all, as for counts, or in proportion),
in how fast the level moves, and in whether weekdays matter. The one whose recent forecasts were
best is believed, so there is nothing to tune.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LINEAR, _ROOT, _LOG = range(3)
# As multiples of the noise's variance: the drift of the level, that of growth, and growth's prior.
_SPEEDS = ((0.0003, 1e-7, 1e-4), (0.01, 1e-5, 0.01), (0.2, 1e-4, 0.1), (5.0, 0.01, 100.0))
_WEEKDAY_DRIFT = 0.003
_UNKNOWN = 1e4
_ERRORS_KEPT, _RECENT_ERRORS, _FEWEST_ERRORS = 90, 21, 5
_NEAR_ZERO = 0.02
"""Below this share of the usual figure, the logarithm flattens, so that it can take zero."""
_NEGLIGIBLE = 0.002
_POISSON_SPREAD = (0.75, 1.25)
_THIN_TAILS = 0.735
"""Counts of independent events seldom stray far, so their range is narrower by this."""

_FILTERS = list(product((_LINEAR, _ROOT, _LOG), _SPEEDS, (False, True)))
_SCALES = np.array([scale for scale, _, _ in _FILTERS])
_WEEKLY = np.array([weekly for _, _, weekly in _FILTERS])
_PRIOR = np.array([np.diag([_UNKNOWN, s[2], *[_UNKNOWN * w] * 7]) for _, s, w in _FILTERS])
_DRIFT = np.array([np.diag([s[0], s[1], *[_WEEKDAY_DRIFT * w] * 7]) for _, s, w in _FILTERS])
_STEP = np.eye(9)
_STEP[0, 1] = 1


@dataclass(frozen=True)
class Band:
    """A forecast, and the range around it that is normal."""

    expected: float
    low: float
    high: float

    def __contains__(self, value: float) -> bool:
        return self.low <= value <= self.high


class Trend:
    """The filters that forecast one series.

    Call `advance` for each figure in turn, then `band`, then `score` and `learn` if it counts.
    Each filter's state is the level, the growth, and an offset for each weekday.
    """

    def __init__(self, usual: float, *, counts: bool) -> None:
        self._usual, self._counts = usual, counts
        self._root_offset = 0.375 / usual if counts else _NEAR_ZERO / 2
        self._state = np.zeros((len(_FILTERS), 9))
        self._covariance = _PRIOR.copy()
        self._errors: list[Floats] = []
        self._costs: list[Floats] = []
        self._seen: set[int] = set()
        self._slot = 2

    def advance(self, weekday: int) -> None:
        self._slot = 2 + weekday
        self._state[:, 0] += self._state[:, 1]
        self._covariance = _STEP @ self._covariance @ _STEP.T + _DRIFT

    def band(self, deviations: float) -> Band | None:
        """None while there are too few errors to go by, or this weekday is new and matters."""
        if (size := len(self._errors)) < _FEWEST_ERRORS:
            return None
        errors = np.array(self._errors)
        # Squares are capped at three deviations, so that a past fault does not widen the range.
        cap = 2.35 * np.sort(errors, axis=0)[int(0.8 * size)]
        squares = np.minimum(errors, cap) ** 2
        spreads = np.sqrt(squares.mean(axis=0)) + 1e-9
        # Student's likelihood, under which one fault costs little and a pattern of them much.
        widths = np.maximum(spreads, _NEGLIGIBLE)
        misfit = 2.5 * np.log1p((errors / widths) ** 2 / 4).mean(axis=0)
        costs = np.log(widths) + misfit + np.mean(self._costs, axis=0)
        best = int(costs.argmin())
        spread = max(spreads[best], 0.85 * math.sqrt(squares[-_RECENT_ERRORS:, best].mean()))
        if self._counts:
            root = int(np.where(_SCALES == _ROOT, costs, np.inf).argmin())
            poisson = 1 / math.sqrt(self._usual)
            if _POISSON_SPREAD[0] < spreads[root] / poisson < _POISSON_SPREAD[1] and size > 20:
                best, spread = root, poisson * _THIN_TAILS / (1 + 4 / _ERRORS_KEPT)
        if _WEEKLY[best] and self._slot not in self._seen:
            return None
        # A spread that comes from few errors may be too small.
        reach = deviations * (1 + 4 / size) * spread * math.sqrt(self._variances()[best])
        centre, scale = self._forecasts()[best], _SCALES[best]
        return Band(*(self._plain(centre + side * reach, scale) for side in (0, -1, 1)))

    def score(self, value: float, near: float) -> None:
        """Records each filter's error. `near` is a normal figure, at which scales are compared."""
        if self._slot in self._seen:
            variances, size = self._variances(), abs(near) / self._usual
            slopes = (1, 1 / math.sqrt(size + self._root_offset), 1 / math.hypot(size, _NEAR_ZERO))
            self._errors.append(abs(self._scaled(value) - self._forecasts()) / np.sqrt(variances))
            self._costs.append(np.log(np.sqrt(variances) / np.array(slopes)[_SCALES]))
            del self._errors[:-_ERRORS_KEPT], self._costs[:-_ERRORS_KEPT]

    def learn(self, value: float) -> None:
        self._seen.add(self._slot)
        shared = self._covariance[:, :, 0] + self._covariance[:, :, self._slot]
        gain = shared / self._variances()[:, None]
        self._state += gain * (self._scaled(value) - self._forecasts())[:, None]
        self._covariance -= gain[:, :, None] * shared[:, None, :]

    def shift(self, pairs: Sequence[tuple[float, float]]) -> None:
        """Moves to a new level, given the figures since it began, each with its forecast."""
        del self._errors[1 - len(pairs) :], self._costs[1 - len(pairs) :]
        if all(value > 0 and expected > 0 for value, expected in pairs):
            # In proportion, so that quiet weekdays stay quiet in proportion.
            ratio = float(np.median([value / expected for value, expected in pairs]))
            self._state *= np.array([ratio, math.sqrt(ratio), 1])[_SCALES, None]
            self._state[_SCALES == _LOG, 0] += math.log(ratio)
        else:
            moves = [self._scaled(value) - self._scaled(expected) for value, expected in pairs]
            self._state[:, 0] += np.median(moves, axis=0)
        self._covariance[:, 0, 0] += 2
        self._covariance[:, 2:, 2:] += np.eye(7) * _WEEKLY[:, None, None] / 4

    def forget_weekday(self) -> None:
        self._covariance[_WEEKLY, self._slot, self._slot] += _UNKNOWN

    def _forecasts(self) -> Floats:
        return self._state[:, 0] + self._state[:, self._slot]

    def _variances(self) -> Floats:
        spread, slot = self._covariance, self._slot
        return np.asarray(spread[:, 0, 0] + 2 * spread[:, 0, slot] + spread[:, slot, slot] + 1)

    def _scaled(self, value: float) -> Floats:
        size, offset = value / self._usual, self._root_offset
        root = math.copysign(2 * (math.sqrt(abs(size) + offset) - math.sqrt(offset)), size)
        return np.take([size, root, math.asinh(size / _NEAR_ZERO)], _SCALES)

    def _plain(self, scaled: float, scale: int) -> float:
        if scale == _ROOT:
            offset = self._root_offset
            scaled = math.copysign((abs(scaled) / 2 + math.sqrt(offset)) ** 2 - offset, scaled)
        elif scale == _LOG:
            scaled = math.sinh(min(max(scaled, -50), 50)) * _NEAR_ZERO
        return float(scaled * self._usual)

"""From decision values to labels and probabilities, learnt from cross-validated scores.

The scores come as histograms, classes × (negative, positive) × bins, so their size does not follow
the number of documents.
"""

from typing import NamedTuple

import numpy as np

from semspace.storage.rows import Array

N_BINS = 500

_REACH = 2.5  # of the bins, to either side of zero
_CENTRES = (np.arange(N_BINS) + 0.5) * (2 * _REACH / N_BINS) - _REACH
_USUAL_SIGMOID = np.array([4.0, 0.0])
_PRIOR_WEIGHT = 0.01
_NEWTON_STEPS = 60
_BALANCED_RATIO = 2  # among classes this alike in size, thresholds would only add noise
_PRIOR_F1, _PRIOR_DOCUMENTS = 0.5, 3


class Rule(NamedTuple):
    """How decision values, documents × classes, become labels."""

    thresholds: Array
    sigmoids: Array  # classes × (slope, offset); without cross-validation it has no rows
    is_multilabel: bool

    def choose(self, values: Array) -> Array:
        """Which classes each document gets. It gets at least its best one."""
        margins = values - self.thresholds
        chosen: Array = (margins > 0) & self.is_multilabel
        is_by_odds = self.is_multilabel and len(self.sigmoids)
        best = (self._log_odds(values) if is_by_odds else margins).argmax(axis=1)
        blank = np.flatnonzero(~chosen.any(axis=1))
        chosen[blank, best[blank]] = True
        return chosen

    def probabilities(self, values: Array) -> Array:
        logs = -np.logaddexp(0, -self._log_odds(values))
        if not self.is_multilabel:
            logs -= np.logaddexp.reduce(logs, axis=1, keepdims=True)
        probabilities: Array = np.exp(logs)
        return probabilities

    def _log_odds(self, values: Array) -> Array:
        odds: Array = values * self.sigmoids[:, 0] + self.sigmoids[:, 1]
        return odds


def bins_of(scores: Array) -> Array:
    return np.clip((scores + _REACH) * (N_BINS / (2 * _REACH)), 0, N_BINS - 1).astype(np.intp)


def best_f1(histograms: Array) -> Array:
    """Each class's F1 at the threshold that suits it best."""
    false, true = np.cumsum(histograms[..., ::-1], axis=-1).swapaxes(0, 1)
    scores: Array = (2 * true / np.maximum(false + true + true[:, -1:], 1)).max(axis=1)
    return scores


def calibrate(histograms: Array, is_multilabel: bool) -> Rule:
    """Each class's threshold, and its sigmoid (Platt 1999).

    F1 is highest where the probability is half of that F1 (Lipton et al. 2014). Going through the
    sigmoid is steadier than reading the best cut off a rare class's few scores.
    """
    pooled = _fit_sigmoids(histograms.sum(axis=0, keepdims=True), _USUAL_SIGMOID)[0]
    sizes = histograms[:, 1].sum(axis=1)
    if not is_multilabel and sizes.max() <= _BALANCED_RATIO * sizes.min():
        return Rule(np.zeros(len(sizes)), np.tile(pooled, (len(sizes), 1)), is_multilabel)
    sigmoids = _fit_sigmoids(histograms, pooled)
    f1 = (best_f1(histograms) * sizes + _PRIOR_F1 * _PRIOR_DOCUMENTS) / (sizes + _PRIOR_DOCUMENTS)
    slopes, offsets = sigmoids.T
    cuts = (np.log(f1 / (2 - f1)) - offsets) / np.where(slopes > 0, slopes, np.inf)
    # A class that was not learnt at all may slope the wrong way. It keeps its base rate.
    base_rates = np.log((sizes + 0.5) / (histograms[:, 0].sum(axis=1) + 0.5))
    sigmoids[slopes <= 0] = np.outer(base_rates[slopes <= 0], [0, 1])
    return Rule(np.clip(cuts, -1, 1), sigmoids, is_multilabel)


def _fit_sigmoids(histograms: Array, prior: Array) -> Array:
    """Logistic regression of every class at once, drawn slightly towards `prior`."""
    used = histograms.any(axis=(0, 1))
    totals, positives = histograms[..., used].sum(axis=1), histograms[:, 1, used]
    design = np.column_stack([_CENTRES, np.ones(N_BINS)])[used]
    squares = np.einsum("bi,bj->bij", design, design).reshape(-1, 4)
    sigmoids = np.tile(prior, (len(histograms), 1))
    for _ in range(_NEWTON_STEPS):
        shares = 0.5 + 0.5 * np.tanh(sigmoids @ design.T / 2)
        gradients = (totals * shares - positives) @ design + _PRIOR_WEIGHT * (sigmoids - prior)
        curvatures = ((totals * shares * (1 - shares)) @ squares).reshape(-1, 2, 2)
        steps = np.linalg.solve(curvatures + _PRIOR_WEIGHT * np.eye(2), gradients[..., None])[
            ..., 0
        ]
        sigmoids -= steps / np.maximum(1, np.abs(steps).max(axis=1, keepdims=True))
        if np.abs(steps).max() < 1e-6:
            break
    return sigmoids

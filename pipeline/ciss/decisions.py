"""From decision values to labels and probabilities, learnt from cross-validated scores.

The scores come as histograms, classes × (negative, positive) × bins, so their size does not follow
the number of documents.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from semspace.storage.rows import Array

N_BINS = 500

_REACH = 2.5  # of the bins, to either side of zero
_CENTRES = (np.arange(N_BINS) + 0.5) * (2 * _REACH / N_BINS) - _REACH
_USUAL_SIGMOID = np.array([4.0, 0.0])
_PRIOR_WEIGHT = 0.01
_NEWTON_STEPS = 60
_EVEN_RATIO, _AMPLE_DOCUMENTS, _LEAST_GAIN = 1.1, 200, 0.005
_PRIOR_F1, _PRIOR_DOCUMENTS = 0.5, 3


class Rule(NamedTuple):
    """How decision values, documents × classes, become labels."""

    thresholds: Array
    sigmoids: Array  # classes × (slope, offset); without cross-validation it has no rows
    is_multilabel: bool

    def choose(self, values: Array) -> Array:
        """Which classes each document gets. It gets at least its best one."""
        chosen: Array = (values > self.thresholds) & self.is_multilabel
        best = self.merits(values).argmax(axis=1)
        blank = np.flatnonzero(~chosen.any(axis=1))
        chosen[blank, best[blank]] = True
        return chosen

    def labelled(self, values: Array, classes: list[str]) -> tuple[pa.Array, Array, Array]:
        """Each document's labels, best first; and the row and the axis of each of those."""
        rows, axes = np.nonzero(self.choose(values))
        axes = axes[np.lexsort((-self.merits(values)[rows, axes], rows))]
        offsets = np.searchsorted(rows, np.arange(len(values) + 1))
        return pa.ListArray.from_arrays(offsets, pa.array(classes).take(axes)), rows, axes

    def merits(self, values: Array) -> Array:
        """What ranks a document's classes."""
        is_by_odds = self.is_multilabel and len(self.sigmoids)
        return self._log_odds(values) if is_by_odds else values - self.thresholds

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
    scores: Array = _f1_by_cut(histograms).max(axis=1)
    return scores


def error_at(histograms: Array, thresholds: Array) -> float:
    """1 - micro F1, if each class takes the documents above its threshold."""
    is_above = thresholds[:, None] < _CENTRES
    false, true = (histograms * is_above[:, None]).sum(axis=(0, 2))
    return float(1 - 2 * true / (false + true + histograms[:, 1].sum()))


def calibrate(histograms: Array, is_multilabel: bool) -> Rule:
    """Each class's threshold, and its sigmoid (Platt 1999).

    F1 is highest where the probability is half of that F1 (Lipton et al. 2014). Going through the
    sigmoid is steadier than reading the best cut off a rare class's few scores.
    """
    # With a handful of documents, leaving one out can turn the scores upside down.
    (pooled,) = _fit_sigmoids(histograms.sum(axis=0, keepdims=True), _USUAL_SIGMOID)
    pooled = pooled if pooled[0] > 0 else _USUAL_SIGMOID
    sigmoids, sizes = _fit_sigmoids(histograms, pooled), histograms[:, 1].sum(axis=1)
    is_learnt = sigmoids[:, 0] > 0
    sigmoids[~is_learnt] = pooled

    curves = _f1_by_cut(histograms)
    f1 = (curves.max(axis=1) * sizes + _PRIOR_F1 * _PRIOR_DOCUMENTS) / (sizes + _PRIOR_DOCUMENTS)
    cuts = np.clip((np.log(f1 / (2 - f1)) - sigmoids[:, 1]) / sigmoids[:, 0], -1, 1) * is_learnt
    # One label goes to the highest class, so cuts matter only in how they differ.
    gain = curves[np.arange(len(cuts)), bins_of(cuts)].mean() - curves.mean(axis=0).max()
    is_even = sizes.max() <= _EVEN_RATIO * sizes.min()
    if is_multilabel or not (is_even or (gain < _LEAST_GAIN and sizes.min() >= _AMPLE_DOCUMENTS)):
        return Rule(cuts, sigmoids, is_multilabel)
    return Rule(np.zeros(len(sizes)), np.tile(pooled, (len(sizes), 1)), is_multilabel)


def _f1_by_cut(histograms: Array) -> Array:
    false, true = np.cumsum(histograms[..., ::-1], axis=-1)[..., ::-1].swapaxes(0, 1)
    scores: Array = 2 * true / np.maximum(false + true + true[:, :1], 1)
    return scores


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

"""One SVM for each class, with the cross-validation that sets C, thresholds and probabilities."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from semspace.pipeline.ciss.decisions import N_BINS, best_f1
from semspace.pipeline.ciss.descent import Panel
from semspace.pipeline.ciss.labels import Labels
from semspace.pipeline.ciss.solver import Solver, solver_for
from semspace.pipeline.execution.buffers import LANES
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.storage.errors import InputError, listing
from semspace.storage.rows import Array

CANDIDATES = (0.1, 0.3, 1.0, 3.0, 10.0)

_FOLD_TOLERANCE = 0.05  # their scores are binned, and only place a threshold


@dataclass(frozen=True)
class Settings:
    costs: Sequence[float]  # the values of C to choose from
    is_squared: bool
    class_weight: Any
    n_folds: int
    tolerance: float
    max_passes: int
    seed: int


class Trained(NamedTuple):
    weights: Array  # terms × classes
    biases: Array
    objectives: Array
    gaps: Array
    passes: int
    cost: float
    histograms: Array  # of the cross-validated scores; all zero without folds


def train(matrix: ShardedMatrix, labels: Labels, settings: Settings) -> Trained:
    problems = _Problems(labels, settings)
    n_panels = math.ceil(len(labels.classes) * (1 + settings.n_folds) / LANES)
    with solver_for(matrix, labels, n_panels, settings.max_passes, settings.seed) as solver:
        if len(settings.costs) == 1:
            return problems.solve(solver, settings.costs[0], range(-1, settings.n_folds))
        trials = (problems.solve(solver, cost, range(settings.n_folds)) for cost in settings.costs)
        best = max(trials, key=problems.merit)
        return problems.solve(solver, best.cost, [-1])._replace(histograms=best.histograms)


class _Problems:
    def __init__(self, labels: Labels, settings: Settings) -> None:
        self._labels, self._settings = labels, settings
        self._positive_weights, self._negative_weights = _class_weights(
            labels, settings.class_weight
        )

    def solve(self, solver: Solver, cost: float, folds: Sequence[int]) -> Trained:
        """Every class without each of the folds. Fold -1 leaves out nothing, and is the model."""
        n_classes = len(self._labels.classes)
        n_terms = solver.tasks.n_terms if -1 in folds else 0
        weights = np.empty((n_terms, n_classes), np.float32)
        biases, objectives, gaps = np.zeros((3, n_classes))
        histograms, passes = np.zeros((n_classes, 2, N_BINS), np.int64), 0
        panels = list(self._panels(cost, folds))
        for (panel, _), solution in zip(panels, solver.solve(panels), strict=True):
            np.add.at(histograms, panel.classes, solution.histograms)
            lanes = np.flatnonzero((panel.folds == -1) & (panel.negative_costs > 0))
            if len(lanes):
                run = slice(panel.classes[0], panel.classes[0] + len(lanes))
                weights[:, run], biases[run] = np.split(solution.weights, [-1])
                objectives[run], gaps[run] = solution.objectives[lanes], solution.gaps[lanes]
                passes = max(passes, solution.passes)
        return Trained(weights, biases, objectives, gaps, passes, cost, histograms)

    def merit(self, trial: Trained) -> float:
        """F1 by class and by document, alike."""
        f1 = best_f1(trial.histograms)
        return float(f1.mean() + np.average(f1, weights=self._labels.sizes))

    def _panels(self, cost: float, folds: Sequence[int]) -> Iterator[tuple[Panel, float]]:
        settings = self._settings
        problems = np.array(list(itertools.product(folds, range(len(self._labels.classes)))))
        for first in range(0, len(problems), LANES):
            # Spare lanes have no cost, and so stay at zero.
            held = problems[first : first + LANES]
            lanes = np.full((2, LANES), [[-1], [0]], np.int32)
            lanes[:, : len(held)] = held.T
            lane_folds, classes = lanes
            costs = cost * (np.arange(LANES) < len(held))
            panel = Panel(
                classes,
                lane_folds,
                (costs * self._positive_weights[classes]).astype(np.float32),
                (costs * self._negative_weights[classes]).astype(np.float32),
                max(settings.n_folds, 1),
                settings.is_squared,
            )
            is_model = held[0, 0] == -1
            yield (
                panel,
                settings.tolerance if is_model else max(settings.tolerance, _FOLD_TOLERANCE),
            )


def _class_weights(labels: Labels, class_weight: Any) -> tuple[Array, Array]:
    """The factors on C for each class's own rows and for the rest, as LinearSVC has them."""
    n_rows, sizes = sum(labels.n_labelled), np.maximum(labels.sizes, 1)
    if class_weight == "balanced" and labels.is_multilabel:
        return n_rows / (2 * sizes), n_rows / (2 * np.maximum(n_rows - sizes, 1))
    if class_weight == "balanced":
        own = n_rows / (len(sizes) * sizes)
    else:
        named = {str(name): weight for name, weight in (class_weight or {}).items()}
        if unknown := set(named) - set(map(str, labels.classes)):
            raise InputError(
                f"class_weight names {listing(unknown)}, and the classes are "
                f"{listing(labels.classes)}."
            )
        own = np.array([named.get(str(name), 1.0) for name in labels.classes], float)
    is_binary = len(sizes) == 2 and not labels.is_multilabel
    return own, own[::-1] if is_binary else np.ones(len(own))

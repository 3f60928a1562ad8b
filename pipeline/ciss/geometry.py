"""Where CISS places documents and terms, and the labels that follow."""

from collections.abc import Callable
from functools import partial

import numpy as np

from semspace.pipeline.ciss.decisions import Rule
from semspace.pipeline.matrices.products import project
from semspace.pipeline.spaces.geometry import Geometry
from semspace.storage.rows import Array, Rows


def decision_values(weights: Array, biases: Array, rows: Rows) -> Array:
    values = project(weights, rows)
    values += biases
    return values


class CISSGeometry(Geometry):
    """Documents are at their decision values w·x + b, and terms at their weights."""

    def comparing(self) -> Callable[[Array], Array]:
        """Without b, which all documents share, and where one without terms sits."""
        return partial(np.add, -self.array("intercept"))

    def fold_in(self) -> Callable[[Rows], Array]:
        return partial(decision_values, self.array("components"), self.array("intercept"))

    def loadings(self) -> Array:
        return self.term_points()

    def sharing(self) -> Callable[[Array], Array]:
        """A document belongs wholly to each class that it is given."""
        return self.rule.choose

    def axis_names(self) -> list[str]:
        return list(self.entry.facts["classes"])

    @property
    def rule(self) -> Rule:
        sigmoids = self.array("sigmoids").T
        return Rule(self.array("thresholds"), sigmoids, self.entry.facts["multilabel"])

    def compared_terms(self) -> Array:
        return self.term_points()

    def term_points(self) -> Array:
        weights = self.array("components")
        return self.base.array("components") @ weights if self.base else weights

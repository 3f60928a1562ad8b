"""The space of a fitted CISS model."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from semspace.pipeline.changes import SAME_COSINE, Matching
from semspace.pipeline.ciss.decisions import Rule
from semspace.pipeline.ciss.labels import indicator_rows, label_lists
from semspace.pipeline.drift import Loss
from semspace.pipeline.latent import unit_rows
from semspace.pipeline.matrix import ShardedMatrix
from semspace.pipeline.neighbours import top
from semspace.pipeline.products import project
from semspace.pipeline.space import Space
from semspace.pipeline.text.analyser import Text
from semspace.storage.errors import (
    InputError,
    NotFoundError,
    SemspaceWarning,
    check_count,
    listing,
    suggestion,
)
from semspace.storage.rows import Array, Rows
from semspace.storage.shards import Shard, Where
from semspace.storage.tables import to_frame

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.ciss.evaluation import Evaluation
    from semspace.pipeline.estimator import Model
    from semspace.storage.inputs.streaming import Inputs

_EXPLAINED_TERMS = 2000  # of one text; a latent space folds it in once for each


def decision_values(weights: Array, biases: Array, rows: Rows) -> Array:
    values = project(weights, rows)
    values += biases
    return values


class CISSSpace(Space):
    """Documents are at their decision values w·x + b, and terms at their weights."""

    kind = "ciss"
    default_weighting = "tfidf"
    loss_name = "error"

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.ciss.model import CISS

        return CISS

    @cached_property
    def classes(self) -> list[str]:
        """The name of each axis."""
        return list(self.entry.facts["classes"])

    def comparing(self) -> Callable[[Array], Array]:
        """Without b, which all documents share, and where one without terms sits."""
        return partial(np.add, -self.array("intercept"))

    def _fold_in(self) -> Callable[[Rows], Array]:
        return partial(decision_values, self.array("components"), self.array("intercept"))

    def predict(self, texts: Iterable[Text]) -> list[list[str]]:
        """The labels of each text, best first. There is at least one."""
        return self._labels_of(self.transform(texts))

    def predict_proba(self, texts: Iterable[Text]) -> "pd.DataFrame":
        """Texts × classes. With one label to a document, a row sums to 1."""
        import pandas as pd

        return pd.DataFrame(self._probabilities(self.transform(texts)), columns=self.classes)

    def classify(
        self, inputs: "Inputs", probabilities: bool = False, **reading: Any
    ) -> "pd.DataFrame":
        """Label files or a table: id, labels, and each label's decision value or probability.

        Takes the inputs of `ingest`, and its options for reading them.
        """
        import pandas as pd

        return pd.concat(self.classify_batches(inputs, probabilities, **reading), ignore_index=True)

    def classify_batches(
        self, inputs: "Inputs", probabilities: bool = False, **reading: Any
    ) -> Iterator["pd.DataFrame"]:
        """The same in batches, for inputs of any size."""
        axes = {name: axis for axis, name in enumerate(self.classes)}
        for documents, values in self._placed(inputs, reading):
            labels = self._labels_of(values)
            scores = self._probabilities(values) if probabilities else values
            own = [[row[axes[n]] for n in names] for row, names in zip(scores, labels, strict=True)]
            column = "probabilities" if probabilities else "scores"
            yield to_frame(pa.table({"id": documents["id"], "labels": labels, column: own}))

    def evaluate(
        self, inputs: "Inputs | None" = None, where: Where | None = None, **reading: Any
    ) -> "Evaluation":
        """Compare predictions with the labels of files, a table, or the store's documents."""
        from semspace.pipeline.ciss.evaluation import evaluate, labelled_in_store

        if inputs is None and reading:
            raise InputError(f"The options {listing(reading)} are for reading inputs. Name some.")
        if inputs is None:
            scored = labelled_in_store(self._store, self.entry, where)
        elif where:
            raise InputError(
                "--where picks among the store's documents. Leave it or the inputs out."
            )
        else:
            scored = (
                (values, label_lists(table)) for table, values in self._placed(inputs, reading)
            )
        return evaluate(scored, self.classes, self.rule)

    def explain(self, text: Text, label: str | None = None, n: int = 10) -> "pd.DataFrame":
        """The n terms that move a text most along the axis of `label`, by default its best one.

        `contribution` is what the decision value would lose without the term's weight.
        """
        check_count("n", n)
        rows, fold_in = self._weigh([text])[0], self.fold_in()
        values = fold_in(rows)
        axis = self._axis_of(self._labels_of(values)[0][0] if label is None else label)
        if self.entry.base:
            held = top(rows.data, _EXPLAINED_TERMS)
            gains = np.array([values[0, axis] - fold_in(_without(rows, p))[0, axis] for p in held])
        else:
            held = np.arange(len(rows.data))
            gains = rows.data * self.array("components")[rows.indices, axis]
        best = top(np.abs(gains), n)
        table = {
            "label": pa.repeat(self.classes[axis], len(best)),
            "term": self.vocabulary.forms.take(rows.indices[held[best]]),
            "contribution": gains[best],
        }
        return to_frame(pa.table(table))

    def axes(self, n_terms: int = 10) -> "pd.DataFrame":
        """Each class's size, threshold and cross-validated F1, and the terms for and against it."""
        return self._signed_axes(
            n_terms,
            name=self.classes,
            documents=self.array("class_sizes"),
            threshold=self.array("thresholds"),
            f1=self.array("f1"),
        )

    def loadings(self) -> Array:
        return self.term_points()

    def sharing(self) -> Callable[[Array], Array]:
        """A document belongs wholly to each class that it is given."""
        return self.rule.choose

    def typical_documents(self, label: str, n: int = 10) -> "pd.DataFrame":
        """The documents that lie furthest along a class's axis."""
        return self._highest(label, n=n)

    def documents_between(self, first: str, second: str, n: int = 10) -> "pd.DataFrame":
        """The documents that belong most to both classes. The score is the lower of the two."""
        return self._highest(first, second, n=n)

    def doubtful_labels(self, n: int = 10) -> "pd.DataFrame":
        """The labelled documents that their labels fit worst, with the class that is suggested.

        The score is how far their best other class is ahead of their worst own one.
        """
        classes = pa.array(self.classes, pa.string())
        (hits,) = self.documents.highest(partial(_doubt, classes), n)
        documents, values = self.documents.frame(hits), self.documents.stored_vectors(hits)
        own = indicator_rows(classes, pa.array(documents["labels"], pa.list_(pa.string())))
        others = np.where(own.to_scipy().toarray(), -np.inf, values).argmax(axis=1)
        documents.insert(2, "suggested", classes.take(others).to_pylist())
        return documents

    def summary(self) -> str:
        facts, f1 = self.entry.facts, self.array("f1")
        inputs = f"{facts['n_features_in']:,} " + (
            f"axes of {self.entry.matrix['on']!r}" if self.entry.base else "terms"
        )
        return (
            f"CISS, {self.entry.n_axes} classes over {inputs}, {self.entry.matrix['weighting']}; "
            f"{'multi' if facts['multilabel'] else 'single'}-label, C {facts['C']:g}, "
            f"{facts['n_passes']} passes, objectives within {self.array('gaps').max():.0e}"
            + ("" if np.isnan(f1).all() else f", cross-validated macro F1 up to {f1.mean():.3f}")
        )

    def loss(self) -> Loss:
        classes = pa.array(self.classes, pa.string())
        return Loss(partial(_error_sums, self.fold_in(), classes, self.array("thresholds")))

    def expected_loss(self, matrix: ShardedMatrix, scales: Array) -> float | None:
        cross_validated: float | None = self.entry.facts["error"]
        return cross_validated

    def _matching(self, earlier: Self) -> Matching:
        """Classes are matched by name, and compared by their weights."""
        then = earlier._over(self.vocabulary, earlier.term_points())
        cosines = unit_rows(self.term_points().T) @ unit_rows(then.T).T
        axes = {name: axis for axis, name in enumerate(earlier.classes)}
        matches = np.array([axes.get(name, -1) for name in self.classes])
        return Matching.of_pairs(cosines, matches, SAME_COSINE)

    def _axis_names(self) -> list[str]:
        return self.classes

    @property
    def rule(self) -> Rule:
        sigmoids = self.array("sigmoids").T
        return Rule(self.array("thresholds"), sigmoids, self.entry.facts["multilabel"])

    def _highest(self, *labels: str, n: int) -> "pd.DataFrame":
        (hits,) = self.documents.highest(partial(_lowest_of, list(map(self._axis_of, labels))), n)
        return self.documents.frame(hits)

    def _probabilities(self, values: Array) -> Array:
        if not len(self.rule.sigmoids):
            raise InputError(
                "Probabilities come from cross-validation. Fit again without --folds 0."
            )
        return self.rule.probabilities(values)

    def _labels_of(self, values: Array) -> list[list[str]]:
        rows, axes = np.nonzero(self.rule.choose(values))
        order = np.lexsort((-self.rule.merits(values)[rows, axes], rows))
        if n_blank := np.count_nonzero(~self.comparing()(values).any(axis=1)):
            notice = f"{n_blank:,} of {len(values):,} texts hold no known term."
            warnings.warn(notice, SemspaceWarning, stacklevel=3)
        labels: list[list[str]] = [[] for _ in values]
        for row, axis in zip(rows[order].tolist(), axes[order].tolist(), strict=True):
            labels[row].append(self.classes[axis])
        return labels

    def _axis_of(self, label: str) -> int:
        if str(label) not in self.classes:
            raise NotFoundError(
                f"The space {self.name!r} has no class {label!r}. It has {listing(self.classes)}."
                f"{suggestion(str(label), self.classes)}"
            )
        return self.classes.index(str(label))

    def _compared_terms(self) -> Array:
        return self.term_points()

    def term_points(self) -> Array:
        weights = self.array("components")
        return self._base.array("components") @ weights if self._base else weights


def _error_sums(
    fold_in: Callable[[Rows], Array], classes: pa.Array, thresholds: Array, shard: Shard, rows: Rows
) -> Array:
    """Their ratio is 1 - micro F1 on the labelled rows. A label without a class is a miss."""
    lists = label_lists(shard.documents(["labels"]))
    given = indicator_rows(lists.flatten().unique(), lists)
    labelled = np.diff(given.indptr) > 0
    is_above = fold_in(rows.select(labelled)) > thresholds
    n_true = indicator_rows(classes, lists).select(labelled).to_scipy().multiply(is_above).sum()
    weight = len(given.data) + is_above.sum()
    return np.array([weight, weight - 2 * n_true], float)


def _without(rows: Rows, entry: int) -> Rows:
    return rows._replace(data=rows.data * (np.arange(len(rows.data)) != entry))


def _lowest_of(axes: list[int], shard: Shard, values: Array) -> Array:
    lowest: Array = values[:, axes].min(axis=1, keepdims=True)
    return lowest


def _doubt(classes: pa.Array, shard: Shard, values: Array) -> Array:
    lists = label_lists(shard.stored_documents(["labels"]))
    is_own = indicator_rows(classes, lists).to_scipy().toarray() > 0
    lead = values.max(axis=1, where=~is_own, initial=-np.inf)
    lead -= values.min(axis=1, where=is_own, initial=np.inf)
    return np.where(np.isfinite(lead), lead, np.nan)[:, None]

"""The space of a fitted CISS model."""

import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from semspace.pipeline.ciss.geometry import CISSGeometry
from semspace.pipeline.ciss.labels import indicator_rows, label_lists
from semspace.pipeline.ciss.succession import CISSSuccession
from semspace.pipeline.neighbours import top
from semspace.pipeline.spaces.space import Space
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
from semspace.storage.tables import LABELS, to_frame

if TYPE_CHECKING:
    import pandas as pd

    from semspace.pipeline.ciss.evaluation import Evaluation
    from semspace.pipeline.estimator import Model
    from semspace.storage.inputs.streaming import Inputs

_EXPLAINED_TERMS = 2000  # of one text; a latent space folds it in once for each


class CISSSpace(Space):
    """Documents are at their decision values w·x + b, and terms at their weights."""

    kind = "ciss"
    default_weighting = "tfidf"
    geometry: CISSGeometry
    _geometry_class, _succession_class = CISSGeometry, CISSSuccession

    @staticmethod
    def model_class() -> "type[Model]":
        from semspace.pipeline.ciss.model import CISS

        return CISS

    @cached_property
    def classes(self) -> list[str]:
        """The name of each axis."""
        return self.geometry.axis_names()

    def predict(self, texts: Iterable[Text]) -> list[list[str]]:
        """The labels of each text, best first. There is at least one."""
        labels: list[list[str]] = self._labelled(self.transform(texts))[0].to_pylist()
        return labels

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
        for documents, values in self.geometry.placed(inputs, reading):
            labels, rows, axes = self._labelled(values)
            scores = self._probabilities(values) if probabilities else values
            own = pa.ListArray.from_arrays(labels.offsets, scores[rows, axes])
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
            scored = labelled_in_store(self.geometry.store, self.entry, where)
        elif where:
            raise InputError(
                "--where picks among the store's documents. Leave it or the inputs out."
            )
        else:
            scored = (
                (values, label_lists(table))
                for table, values in self.geometry.placed(inputs, reading)
            )
        return evaluate(scored, self.classes, self.geometry.rule)

    def explain(self, text: Text, label: str | None = None, n: int = 10) -> "pd.DataFrame":
        """The n terms that move a text most along the axis of `label`, by default its best one.

        `contribution` is what the decision value would lose without the term's weight.
        """
        check_count("n", n)
        rows, fold_in = self.geometry.weigh([text])[0], self.geometry.placing()
        values = fold_in(rows)
        axis = self._labelled(values)[2][0] if label is None else self._axis_of(label)
        if self.entry.base:
            held = top(rows.data, _EXPLAINED_TERMS)
            gains = np.array([values[0, axis] - fold_in(_without(rows, p))[0, axis] for p in held])
        else:
            held = np.arange(len(rows.data))
            gains = rows.data * self.geometry.array("components")[rows.indices, axis]
        best = top(np.abs(gains), n)
        table = {
            "label": pa.repeat(self.classes[axis], len(best)),
            "term": self.geometry.vocabulary.forms.take(rows.indices[held[best]]),
            "contribution": gains[best],
        }
        return to_frame(pa.table(table))

    def axes(self, n_terms: int = 10) -> "pd.DataFrame":
        """Each class's size, threshold and cross-validated F1, and the terms for and against it."""
        return self._signed_axes(
            n_terms,
            name=self.classes,
            documents=self.geometry.array("class_sizes"),
            threshold=self.geometry.array("thresholds"),
            f1=self.geometry.array("f1"),
        )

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
        (hits,) = self.geometry.documents.highest(partial(_doubt, classes), n)
        documents, values = (
            self.geometry.documents.frame(hits),
            self.geometry.documents.stored_vectors(hits),
        )
        own = indicator_rows(classes, pa.array(documents["labels"], LABELS))
        others = np.where(own.to_scipy().toarray(), -np.inf, values).argmax(axis=1)
        documents.insert(2, "suggested", classes.take(others).to_pylist())
        return documents

    def summary(self) -> str:
        facts, f1 = self.entry.facts, self.geometry.array("f1")
        inputs = f"{facts['n_features_in']:,} " + (
            f"axes of {self.entry.matrix['on']!r}" if self.entry.base else "terms"
        )
        return (
            f"CISS, {self.entry.n_axes} classes over {inputs}, {self.entry.matrix['weighting']}; "
            f"{'multi' if facts['multilabel'] else 'single'}-label, C {facts['C']:g}, "
            f"{facts['n_passes']} passes, objectives within {self.geometry.array('gaps').max():.0e}"
            + ("" if np.isnan(f1).all() else f", cross-validated macro F1 up to {f1.mean():.3f}")
        )

    def _highest(self, *labels: str, n: int) -> "pd.DataFrame":
        (hits,) = self.geometry.documents.highest(
            partial(_lowest_of, list(map(self._axis_of, labels))), n
        )
        return self.geometry.documents.frame(hits)

    def _probabilities(self, values: Array) -> Array:
        if not len(self.geometry.rule.sigmoids):
            raise InputError(
                "Probabilities come from cross-validation. Fit again without --folds 0."
            )
        return self.geometry.rule.probabilities(values)

    def _labelled(self, values: Array) -> tuple[pa.Array, Array, Array]:
        """Each text's labels, and the row and the axis of each of those."""
        if n_blank := np.count_nonzero(~self.geometry.comparing()(values).any(axis=1)):
            notice = f"{n_blank:,} of {len(values):,} texts hold no known term."
            warnings.warn(notice, SemspaceWarning, stacklevel=3)
        return self.geometry.rule.labelled(values, self.classes)

    def _axis_of(self, label: str) -> int:
        if str(label) not in self.classes:
            raise NotFoundError(
                f"The space {self.name!r} has no class {label!r}. It has {listing(self.classes)}."
                f"{suggestion(str(label), self.classes)}"
            )
        return self.classes.index(str(label))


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

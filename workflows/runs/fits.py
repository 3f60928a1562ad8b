"""The stage that fits a space, and decides when to fit it again."""

import logging
from collections import Counter
from typing import TYPE_CHECKING, Any

from semspace.pipeline.matrices.vocabulary import MatrixOptions
from semspace.pipeline.spaces.drift import DRIFT_THRESHOLD
from semspace.pipeline.spaces.fit_options import fit_options
from semspace.pipeline.spaces.kinds import KINDS
from semspace.pipeline.spaces.space import Space
from semspace.storage.errors import InputError, check_choice, check_count, check_range
from semspace.storage.manifest import Manifest
from semspace.storage.store import Store
from semspace.workflows.corpus import Corpus
from semspace.workflows.runs.ledger import as_json
from semspace.workflows.runs.stage import Facts, Stage, stored_subject
from semspace.workflows.runs.tables import checked, keys_of, kind_in, optional

if TYPE_CHECKING:
    from semspace.pipeline.estimator import Model

log = logging.getLogger(__name__)


def _policy(kind: str, refit: str = "drift", max_drift: float = DRIFT_THRESHOLD) -> dict[str, Any]:
    check_choice("refit", refit, ("drift", "always", "never"))
    check_range("max_drift", max_drift, 0, 1)
    return {"kind": kind, "refit": refit, "max_drift": max_drift}


class Fit(Stage):
    is_slow_to_check = True  # a model needs scikit-learn, which takes a second to import

    @property
    def space(self) -> str:
        return self.name.partition(".")[2]

    @property
    def spaces(self) -> list[str]:
        return [on] if (on := self.settings["matrix"]["on"]) else []

    @property
    def may_refit(self) -> bool:
        """An index takes in new terms as they come, and so never drifts."""
        policy, kind = str(self.settings["refit"]), str(self.settings["kind"])
        return policy == "always" or (policy == "drift" and kind != "bm25")

    @property
    def outlook(self) -> str:
        """What new documents will do to it."""
        if not self.may_refit:
            return "it is kept"
        is_sure = self.settings["refit"] == "always"
        return "it is fitted again" + ("" if is_sure else " if it has drifted")

    def check(self) -> dict[str, Any]:
        kind = KINDS[kind_in(self.table, self.space, KINDS)]
        groups = (
            keys_of(_policy),
            keys_of(kind.model_class()),
            optional(keys_of(MatrixOptions)),
        )
        given = checked(self.table | {"kind": kind.kind}, groups[0] | groups[1] | groups[2])
        policy, parameters, matrix = ({k: given[k] for k in given if k in keys} for keys in groups)
        if "max_drift" in policy and policy.get("refit", "drift") != "drift":
            raise InputError('max_drift only applies with refit = "drift". Leave it out.')
        check_count("random_state", parameters.get("random_state", 0), least=0)
        model = kind.model_class()(**parameters)
        model.check_parameters()
        # With their defaults, so that a key that is taken out counts as a change.
        return _policy(**policy) | {
            "model": model.get_params(),
            "matrix": fit_options(kind, matrix),
        }

    def subject(self, store: Store) -> dict[str, object]:
        return stored_subject(store.manifest, [self.space, *self.spaces])

    def model(self) -> "Model":
        return KINDS[self.settings["kind"]].model_class()(**self.settings["model"])

    def fit(self, corpus: Corpus, warm_start: bool = False) -> Space:
        matrix = self.settings["matrix"]
        return corpus.fit(self.model(), name=self.space, warm_start=warm_start, **matrix)

    def run(self, store: Store) -> Facts:
        corpus, facts = Corpus(store), Facts()
        if why := self.why_anew(store.manifest):
            space = self.fit(corpus)
        else:
            space = corpus.spaces[self.space]
            facts["drift"] = drift = space.drift()
            if why := self._why_again(store.manifest, drift):
                log.info("Fitting %r again: %s.", self.space, why)
                del space  # and the model that it has loaded
                space = self.fit(corpus, warm_start=True)
            else:
                log.info("Keeping %r: its drift is %.3f.", self.space, drift["drift"])
        facts |= {"fitted": bool(why), "figures": _figures(space)}
        return facts | ({"reason": why, "changes": _changes(space)} if why else {})

    def why_anew(self, manifest: Manifest) -> str | None:
        """The store itself says how a space was fitted, whoever fitted it or rolled it back."""
        if not (entry := manifest.spaces.get(self.space)):
            return "it is new"
        if entry.kind != self.settings["kind"]:
            return "its kind changed"
        model, matrix = self.settings["model"], self.settings["matrix"]
        changed = [key for key in model if model[key] != entry.parameters.get(key)]
        changed += [
            key  # as text, since 1 and 1.0 are different limits
            for key in matrix.keys() - {"partitions"}  # the store has the number that was used
            if as_json(matrix[key], order="sorted")
            != as_json(entry.matrix.get(key), order="sorted")
        ]
        return f"{', '.join(sorted(changed))} changed" if changed else None

    def _why_again(self, manifest: Manifest, drift: dict[str, Any]) -> str | None:
        policy, limit = self.settings["refit"], self.settings["max_drift"]
        base = manifest.spaces[self.space].base
        if policy == "never":
            return None
        if base and base.arrays != manifest.spaces[self.spaces[0]].arrays:
            return f"{self.spaces[0]!r}, which it learns in, was fitted again"
        if policy == "always":
            is_stale = drift["new_documents"] or drift["gone_documents"]
            return "the documents changed" if is_stale else None
        if drift["drift"] > limit:
            return f"its drift of {drift['drift']:.3g} is above {limit:g}"
        return None


def _figures(space: Space) -> dict[str, Any]:
    numbers = {k: v for k, v in space.entry.facts.items() if isinstance(v, int | float)}
    return {"summary": space.summary(), "n_axes": space.entry.n_axes} | numbers


def _changes(space: Space) -> dict[str, Any]:
    """How many axes have each status, and those that are not the same."""
    axes = space.entry.lineage.get("changes", [])
    counts = Counter(axis["status"] for axis in axes)
    return counts | {"axes": [axis for axis in axes if axis["status"] != "same"]}

"""A whole PLSA fit: its starts, their passes, and a checkpoint after each."""

import logging
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from semspace.pipeline.execution.graphs import n_waiting
from semspace.pipeline.execution.progress import Report, stage
from semspace.pipeline.execution.resources import release_memory
from semspace.pipeline.matrices.matrix import ShardedMatrix
from semspace.pipeline.matrices.slices import slices_of
from semspace.pipeline.plsa import quality
from semspace.pipeline.plsa.em import EM
from semspace.pipeline.plsa.inference import padded, padded_width
from semspace.pipeline.plsa.renewal import Earlier, renewed_topics
from semspace.pipeline.plsa.schedule import Schedule
from semspace.pipeline.plsa.start import clustering_bytes, first_topics
from semspace.pipeline.plsa.survey import SURVEY_BYTES, held_out_share, sample_size, survey
from semspace.storage.rows import Array

log = logging.getLogger(__name__)

_MAX_STEPS = 16
_STEP_NNZ_PER_TERM, _STEP_DOCUMENTS = 2, 1000  # less is too noisy, and not worth an update
_BACKGROUND_SHARE = 0.01
_PRIOR_COUNT = 1e-3
_PARAMETERS_PER_NNZ = 2  # with fewer, tempering gains little


@dataclass(frozen=True)
class Settings:
    n_topics: int
    is_batch: bool
    beta: float | None
    held_out: float
    n_starts: int
    tolerance: float
    max_passes: int
    seed: int


class Trained(NamedTuple):
    counts: Array  # terms × topics
    schedule: Schedule  # of the best start
    held_out_perplexity: float | None
    n_held_out: int
    history: list[dict[str, Any]]


class _Progress(Struct):
    """With the counts, all that a rerun needs."""

    schedule: Schedule
    start: int = 0
    best: Schedule | None = None
    best_start: int = 0
    is_finished: bool = False
    history: list[dict[str, Any]] = []
    mixtures: dict[int, Any] = {}
    best_counts: Any = None


def train(matrix: ShardedMatrix, settings: Settings, topics: Array | Earlier | None) -> Trained:
    """Fit from the given p(w|z), terms × topics, an earlier fit, or a start of our own."""
    release_memory()
    with stage("PLSA") as report:
        return _Training(matrix, settings, topics, report).run()


class _Training:
    def __init__(
        self,
        matrix: ShardedMatrix,
        settings: Settings,
        topics: Array | Earlier | None,
        report: Report,
    ) -> None:
        self.settings, self.given_topics, self.report = settings, topics, report
        n_documents, n_terms = matrix.shape
        n_steps = min(matrix.nnz // (_STEP_NNZ_PER_TERM * n_terms), n_documents // _STEP_DOCUMENTS)
        self.n_steps = 1 if settings.is_batch else min(max(n_steps, 1), _MAX_STEPS)
        holds_out = not settings.is_batch and settings.max_passes > 1
        self.held_out = held_out_share(matrix, settings.held_out) if holds_out else 0.0
        n_parameters = settings.n_topics * (n_terms + n_documents)
        overfits = n_parameters > _PARAMETERS_PER_NNZ * matrix.nnz
        self.may_temper = settings.beta is None and overfits and self.held_out > 0
        self.matrix = self._with_memory(matrix)

        self.term_counts, held_out, self.sample = survey(self.matrix, self.held_out)
        unseen = np.bincount(held_out.indices, held_out.data, n_terms)
        self.training_counts = np.where(
            self.term_counts > unseen * (1 + 1e-9), self.term_counts - unseen, 0
        )
        # No choice of β or of passes can predict a term that training never sees.
        is_known = self.training_counts[held_out.indices] > 0
        self.halves = quality.halves(held_out._replace(data=held_out.data * is_known))
        if not self.halves[1].data.any():
            self.held_out, self.may_temper, self.training_counts = 0.0, False, self.term_counts

    def run(self) -> Trained:
        settings, checkpoints = self.settings, self.matrix.checkpoints
        self._resume_or_begin()
        progress = self.progress
        while not progress.is_finished:
            schedule = progress.schedule
            if not schedule.is_done and schedule.passes < settings.max_passes - bool(self.held_out):
                self._learn()
            elif progress.start + 1 < settings.n_starts:
                self._next_start()
            else:
                self._finish()
            checkpoints.save(self._key, self.em.counts, progress)
        return Trained(
            self.em.counts[:, : settings.n_topics],
            progress.schedule,
            progress.schedule.score if self.held_out else None,
            self.halves[0].n_rows if self.held_out else 0,
            progress.history,
        )

    @property
    def _key(self) -> str:
        return f"topics-{self.settings.seed}"

    def _resume_or_begin(self) -> None:
        checkpoints = self.matrix.checkpoints
        if saved := checkpoints.load(self._key):
            self.progress = progress = msgspec.convert(saved.facts, _Progress, str_keys=True)
            handles = filter(None, [*progress.mixtures.values(), progress.best_counts])
            if all(map(checkpoints.load, handles)):
                log.info("Resuming from the checkpoint of pass %d", len(progress.history))
                self._take_counts(padded(saved.array))
                return
        del saved
        self.progress = _Progress(self._begin(0))

    def _begin(self, start: int) -> Schedule:
        settings, given, beta = self.settings, self.given_topics, self.settings.beta
        shares = self.training_counts / self.training_counts.sum()
        rng = np.random.default_rng([settings.seed, start])
        if given is None:
            self._take_counts(first_topics(shares, self.sample, settings.n_topics, rng))
        elif isinstance(given, Earlier):
            self._take_counts(renewed_topics(given, shares, self.sample, settings.n_topics, rng))
            beta = given.beta if self.may_temper and given.beta < 1 else beta
        else:
            self._take_counts(padded(given / settings.n_topics))
        release_memory()
        return Schedule.first(beta, self.n_steps, self.may_temper and not beta, settings.tolerance)

    def _take_counts(self, counts: Array) -> None:
        self.em = EM(self.matrix, self.term_counts.sum(), counts, self.settings.n_topics)

    def _learn(self) -> None:
        progress, schedule = self.progress, self.progress.schedule
        if self.settings.is_batch:
            mean_log, progress.mixtures = self.em.batch_pass(
                progress.mixtures, len(progress.history), schedule.beta
            )
        else:
            mean_log = self._stepwise_pass(self.held_out, self.training_counts)
        held_out = self._held_out_perplexity() if self.held_out else None
        self._record(mean_log, held_out)
        schedule.advance(math.exp(-mean_log / schedule.beta), held_out)

    def _next_start(self) -> None:
        progress = self.progress
        if self._is_best():
            progress.best, progress.best_start = progress.schedule, progress.start
            key = f"start-{progress.start}"
            progress.best_counts = self.matrix.checkpoints.put(key, self.em.counts)
        del self.em
        progress.start, progress.mixtures = progress.start + 1, {}
        progress.schedule = self._begin(progress.start)

    def _finish(self) -> None:
        """Return to the best start, and let it learn from the held-out documents too."""
        progress = self.progress
        if progress.best and not self._is_best():
            progress.schedule, progress.start = progress.best, progress.best_start
            del self.em
            self._take_counts(padded(self.matrix.checkpoints.get(progress.best_counts)))
        if self.held_out:
            progress.schedule.shrink_steps()
            self._record(self._stepwise_pass(0.0, self.term_counts), None)
        progress.is_finished = True

    def _is_best(self) -> bool:
        best, score = self.progress.best, self.progress.schedule.score
        return not (best and best.score and score and best.score <= score)

    def _stepwise_pass(self, low: float, term_counts: Array) -> float:
        """A pass over the documents from `low` up. Every topic keeps a little of every term."""
        settings, schedule = self.settings, self.progress.schedule
        background = _BACKGROUND_SHARE / settings.n_topics * term_counts / term_counts.sum()
        return self.em.stepwise_pass(
            slices_of(self.matrix, low),
            self.n_steps,
            schedule.step_size,
            schedule.beta,
            background + _PRIOR_COUNT / self.matrix.nnz,
            np.random.default_rng([settings.seed, self.progress.start, 1 + schedule.passes]),
        )

    def _held_out_perplexity(self) -> float:
        em, beta = self.em, self.progress.schedule.beta
        shares = em.tokens_by_topic / em.tokens_by_topic.sum()
        return quality.perplexity(
            quality.completion(em.topics(beta), em.counts, em.sums, shares, self.halves)
        )

    def _record(self, mean_log: float, held_out: float | None) -> None:
        progress, schedule = self.progress, self.progress.schedule
        number = schedule.passes + 1
        schedule.shares = (self.em.tokens_by_topic / self.em.tokens_by_topic.sum()).tolist()
        progress.history.append(
            {
                "start": progress.start,
                "pass": number,
                "beta": schedule.beta,
                "step_size": schedule.step_size,
                # A tempered pass sums powers, and so does not meet the likelihood.
                "perplexity": math.exp(-mean_log) if schedule.beta == 1 else None,
                "held_out_perplexity": held_out,
            }
        )
        done = (progress.start + number / (number + 4)) / self.settings.n_starts
        self.report(
            done, f"pass {number}" + (f", held-out perplexity {held_out:,.0f}" if held_out else "")
        )

    def _with_memory(self, matrix: ShardedMatrix) -> ShardedMatrix:
        settings, (n_documents, n_terms) = self.settings, matrix.shape
        table_bytes = 4 * n_terms * padded_width(settings.n_topics)
        n_tasks = matrix.n_tasks(1 / self.n_steps)
        n_results, task_bytes = (2, 0) if n_tasks <= 2 else (n_waiting(n_tasks), table_bytes)
        is_tempered = self.may_temper or settings.beta not in (None, 1)
        start_bytes = clustering_bytes(sample_size(matrix), n_terms, settings.n_topics)
        model_bytes = SURVEY_BYTES + max((1 + is_tempered + n_results) * table_bytes, start_bytes)
        model_bytes += isinstance(self.given_topics, Earlier) * 2 * table_bytes
        if settings.is_batch:
            task_bytes += 4 * settings.n_topics * max(block.n_rows for block in matrix.blocks)
        if not matrix.checkpoints.folder:
            model_bytes += (settings.n_starts > 1) * table_bytes
            model_bytes += settings.is_batch * 8 * settings.n_topics * n_documents
        work = f"PLSA with {settings.n_topics:,} topics on {n_terms:,} terms"
        return matrix.reserving(model_bytes, task_bytes, work, ", or lower -k or --max-terms")

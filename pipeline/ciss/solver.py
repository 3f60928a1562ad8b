"""Solving panels of SVMs in rounds, with a task for each panel and each part of the examples.

Parts improve their own duals on their own copy of the weights, and the copies are averaged
(CoCoA+, Ma et al. 2015). That takes more passes the more parts there are. So with enough panels to
keep the workers busy there is one part, and a task solves its panel alone.
"""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from semspace.pipeline.ciss import examples
from semspace.pipeline.ciss.descent import Panel
from semspace.pipeline.ciss.labels import Labels
from semspace.pipeline.ciss.states import Solution, State
from semspace.pipeline.ciss.tasks import BLOCKS_AT_ONCE, Job, Outcome, Tasks, Work, gaps
from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.buffers import LANES
from semspace.pipeline.execution.progress import stage
from semspace.pipeline.execution.resources import Resources, release_memory
from semspace.pipeline.matrices.matrix import ShardedMatrix, add_arrays
from semspace.storage.checkpoints import Checkpoints, Handle

log = logging.getLogger(__name__)

_NNZ_FOR_TWO_PARTS = 2_000_000  # beyond two parts, passes grow as fast as tasks shrink
_PANELS_PER_WORKER = 8
_NNZ_PER_CHECKPOINT = 200_000_000  # about a second of passes; more often would slow a small fit
_REMEDY = ", or lower --max-terms"


@dataclass
class Solver:
    tasks: Tasks
    blocks: list[Handle]
    resources: Resources
    n_at_once: int
    checkpoints: Checkpoints
    has_resumed: bool = False

    def solve(self, panels: Sequence[tuple[Panel, float]]) -> Iterator[Solution]:
        """The solution of each panel, to its tolerance."""
        with stage("SVMs") as report:
            for first in range(0, len(panels), self.n_at_once):
                wave = enumerate(panels[first : first + self.n_at_once])
                states = [self._resumed(Job(*panel, first + slot, slot)) for slot, panel in wave]
                while unsolved := [state for state in states if not state.solution]:
                    done = first + len(states) - len(unsolved)
                    report(done / len(panels), f"{done} of {len(panels)} blocks of classes")
                    self._round(unsolved)
                yield from filter(None, (state.solution for state in states))

    def _resumed(self, job: Job) -> State:
        state = State(job)
        state.resume(self.checkpoints, bool(self.tasks.scratch.folder), self.resources)
        if state.passes and not self.has_resumed:
            log.info("Resuming from the checkpoints of an earlier run")
            self.has_resumed = True
        return state

    def _round(self, states: list[State]) -> None:
        work = [list(self._deal(state)) for state in states]
        outcomes = graphs.map_reduce_groups(self.tasks.run, work, _added, self.resources)
        for state, outcome in zip(states, outcomes, strict=True):
            self._take_in(state, outcome)
            # Duals on disk are overwritten in the round after the next, so no round is skipped.
            is_due = self.tasks.scratch.folder or state.passes % self.tasks.passes_at_once == 0
            if is_due or state.solution:
                state.save(self.checkpoints)

    def _deal(self, state: State) -> Iterator[Work]:
        """Blocks change parts in every round, or each part would keep a bias of its own."""
        order = np.random.default_rng([self.tasks.seed, state.passes]).permutation(len(self.blocks))
        for part in np.array_split(order, self.tasks.n_parts):
            blocks = {number: self.blocks[number] for number in sorted(part.tolist())}
            duals = {number: state.duals[number] for number in blocks if state.duals}
            yield Work(
                state.job,
                blocks,
                duals,
                state.weights,
                state.passes,
                state.generation,
                state.seems_done,
            )

    def _take_in(self, state: State, outcome: Outcome) -> None:
        total, sums, n_parts = outcome.array, outcome.sums, self.tasks.n_parts
        was_check, state.passes = state.seems_done, outcome.passes
        state.seems_done = self.tasks.seems_done(state.job, sums, state.passes)
        if not was_check:
            state.weights = total / np.float32(n_parts) if n_parts > 1 else total
            state.duals = outcome.duals
            state.generation = 1 - state.generation
        elif state.seems_done and state.weights is not None:
            weights = state.weights.reshape(-1, LANES)
            objectives = sums[:LANES] + np.einsum("tl,tl->l", weights, weights, dtype=float) / 2
            panel = state.job.panel
            weights = weights[:, (panel.folds == -1) & (panel.negative_costs > 0)]
            state.solution = Solution(weights, objectives, gaps(sums), total, state.passes)


def _added(outcomes: list[Outcome]) -> Outcome:
    arrays, duals, passes, sums = map(list, zip(*outcomes, strict=True))
    handles = {number: handle for part in duals for number, handle in part.items()}
    return Outcome(add_arrays(arrays), handles, passes[0], add_arrays(sums))


@contextmanager
def solver_for(
    matrix: ShardedMatrix, labels: Labels, n_panels: int, max_passes: int, seed: int
) -> Iterator[Solver]:
    """Mix the labelled rows, and keep them in memory if they fit there, or else on disk."""
    nnz, n_rows = examples.labelled_nnz(matrix, labels), sum(labels.n_labelled)
    n_tasks = 2 if nnz > _NNZ_FOR_TWO_PARTS else 1
    n_parts = min(math.ceil((matrix.chosen_partitions or n_tasks) / n_panels), n_rows)
    n_blocks = examples.count_blocks(matrix, labels, n_parts)

    weight_bytes, dual_bytes = 4 * LANES * (matrix.n_columns + 1), 4 * LANES * n_rows
    panel_bytes, example_bytes = (2 + n_parts) * weight_bytes, 8 * nnz + 16 * n_rows
    model_bytes = 4 * matrix.n_columns * len(labels.classes) + panel_bytes
    task_bytes = (example_bytes + 2 * dual_bytes) * min(BLOCKS_AT_ONCE, n_blocks) // n_blocks
    work = f"CISS with {len(labels.classes):,} classes on {matrix.n_columns:,} terms"
    resources = matrix.reserving(model_bytes, task_bytes, work, _REMEDY).resources

    # Mixing holds the examples twice. The duals of two rounds then take the place of one copy.
    room = resources.cache_bytes
    is_in_memory = not resources.client and room > example_bytes + max(
        example_bytes, 2 * dual_bytes
    )
    if is_in_memory:
        room, panel_bytes = room - example_bytes, panel_bytes + 2 * dual_bytes
    n_wanted = math.ceil(_PANELS_PER_WORKER * resources.threads / n_parts)
    n_at_once = min(n_panels, n_wanted, max(room // panel_bytes, 1))

    with ExitStack() as stack:
        stack.callback(release_memory)
        scratch = stack.enter_context(matrix.scratch(is_in_memory))
        owner = stack.enter_context(graphs.caching(resources))
        uncached = replace(matrix, resources=replace(resources, cache_bytes=0))
        blocks = examples.mix(uncached, labels, n_blocks, scratch, seed)
        cache_bytes = max(room - n_at_once * panel_bytes, 0)
        tasks = Tasks(
            scratch,
            owner,
            cache_bytes,
            matrix.n_columns,
            n_parts,
            max(_NNZ_PER_CHECKPOINT // (nnz + n_rows), 1),
            max_passes,
            seed,
        )
        yield Solver(tasks, blocks, resources, n_at_once, matrix.checkpoints)

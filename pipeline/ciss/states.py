"""Where the solver is with one panel, and its checkpoint."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from semspace.pipeline.ciss.tasks import Job
from semspace.pipeline.execution import graphs
from semspace.pipeline.execution.resources import Resources
from semspace.storage.checkpoints import Checkpoints, Handle
from semspace.storage.objects import checksum
from semspace.storage.rows import Array


class Solution(NamedTuple):
    """For each problem of a panel."""

    weights: Array  # the terms and then the bias × the problems that leave no row out
    objectives: Array
    gaps: Array
    histograms: Array
    passes: int


@dataclass
class State:
    job: Job
    weights: Array | None = None
    duals: dict[int, Handle] = field(default_factory=dict)
    passes: int = 0
    generation: int = 0
    seems_done: bool = False
    solution: Solution | None = None

    def save(self, checkpoints: Checkpoints) -> None:
        """Duals that are on disk are only named. Those in memory follow the weights."""
        if not checkpoints.folder:
            return
        if self.solution:
            weights, objectives, gaps, histograms, passes = self.solution
            checkpoints.save(f"{self._key}-histograms", histograms)
            facts = [objectives.tolist(), gaps.tolist(), passes]
            checkpoints.save(f"{self._key}-solution", weights, facts)
            checkpoints.folder.remove([self._key])
        elif self.weights is not None:
            held = [duals for duals in self.duals.values() if not isinstance(duals, str)]
            places = [[n, d if isinstance(d, str) else len(d)] for n, d in self.duals.items()]
            facts = [len(self.weights), places, self.passes, self.seems_done]
            checkpoints.save(self._key, np.concatenate([self.weights, *held]), facts)

    def resume(self, checkpoints: Checkpoints, is_on_disk: bool, resources: Resources) -> None:
        """Take up what an earlier run saved, if that is whole."""
        solved, histograms = (
            checkpoints.load(f"{self._key}-{n}") for n in ("solution", "histograms")
        )
        if solved and histograms:
            objectives, gaps, self.passes = solved.facts
            self.solution = Solution(
                solved.array, np.array(objectives), np.array(gaps), histograms.array, self.passes
            )
        elif saved := checkpoints.load(self._key):
            n_weights, places, passes, seems_done = saved.facts
            keys = [place for _, place in places if isinstance(place, str)]
            if all(graphs.map_items(checkpoints.has, keys, resources)):
                self.weights, rest = np.split(saved.array, [n_weights])
                self.passes, self.seems_done = passes, seems_done
                for number, place in places:
                    if isinstance(place, str):
                        self.duals[number] = place if is_on_disk else checkpoints.get(place)
                    else:
                        self.duals[number], rest = np.split(rest, [place])

    @property
    def _key(self) -> str:
        return f"panel-{self.job.number}-{checksum(b''.join(map(bytes, self.job.panel[:4])))}"

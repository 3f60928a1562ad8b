"""When to take smaller steps, when to temper, and when to stop."""

import math

from msgspec import Struct

_FIRST_STEP_SIZE, _LAST_STEP_SIZE = 0.7, 0.15
_SLOW_GAIN = 0.03
_COOLING, _LEAST_BETA = 0.9, 0.6


class Schedule(Struct):
    """The course of one start. It is plain data, so that a checkpoint can hold it.

    Steps shrink as the training perplexity levels off. Then passes go on until that stalls or the
    held-out perplexity rises. Tempering repeats this with a lower β for as long as it helps.
    """

    beta: float
    step_size: float
    last_step_size: float
    may_temper: bool
    tolerance: float
    passes: int = 0
    is_done: bool = False
    shares: list[float] = []  # p(z) in the last pass
    training: float | None = None  # these two are of the last pass, if it had the same β
    held_out: float | None = None
    score: float | None = None  # the perplexity that the start would end with now
    score_when_warmer: float | None = None

    @classmethod
    def first(
        cls, beta: float | None, n_steps: int, may_temper: bool, tolerance: float
    ) -> Schedule:
        step_sizes = (max(size, 1 / n_steps) for size in (_FIRST_STEP_SIZE, _LAST_STEP_SIZE))
        beta = beta or (_COOLING if may_temper else 1.0)
        return cls(beta, next(step_sizes), next(step_sizes), may_temper, tolerance)

    def advance(self, training: float, held_out: float | None) -> None:
        """Take in the perplexities of a pass."""
        gain = 1 - training / self.training if self.training else math.inf
        overfits = held_out and self.held_out and held_out > self.held_out * (1 + self.tolerance)
        self.passes += 1
        self.training, self.held_out, self.score = training, held_out, held_out or training
        if self.step_size > self.last_step_size:
            if gain < _SLOW_GAIN:
                self.shrink_steps()
        elif self.tolerance and (gain < self.tolerance or overfits):
            self._temper_or_stop(self.score)

    def shrink_steps(self) -> None:
        self.step_size = max(self.step_size / 2, self.last_step_size)

    def _temper_or_stop(self, score: float) -> None:
        if self.score_when_warmer and score > self.score_when_warmer * (1 - self.tolerance):
            self.beta, self.score = round(self.beta / _COOLING, 6), self.score_when_warmer
            self.is_done = True
        elif self.may_temper and self.beta * _COOLING >= _LEAST_BETA:
            self.beta, self.score_when_warmer = round(self.beta * _COOLING, 6), score
            self.training = self.held_out = None
        else:
            self.is_done = True

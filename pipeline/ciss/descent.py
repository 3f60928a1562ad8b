"""Dual coordinate descent (Hsieh et al. 2008) on LANES binary SVMs at once.

Each minimises ½(‖w‖² + b²) + Σ C·loss(y(w·x + b)), as liblinear does. Their weights lie side by
side, so a non-zero is one vector operation.
"""

from typing import NamedTuple

import numpy as np

from semspace.pipeline.ciss.examples import Examples
from semspace.pipeline.execution.buffers import LANES
from semspace.pipeline.execution.intrinsics import (
    add_scaled,
    load_lanes,
    prefetch,
    prefetch_lanes,
    store_lanes,
)
from semspace.pipeline.execution.jit import kernel
from semspace.storage.rows import Array


class Panel(NamedTuple):
    """LANES problems. Each is a class against the rest, less the rows of one fold."""

    classes: Array
    folds: Array  # -1 leaves no row out
    positive_costs: Array
    negative_costs: Array
    n_folds: int
    is_squared: bool


@kernel
def sweep(
    blocks: tuple[Examples, ...],
    owners: Array,
    order: Array,
    panel: Panel,
    coupling: np.float32,
    relaxation: np.float32,
    weights: Array,
    all_duals: tuple[Array, ...],
    sums: Array,
    scores: Array,
) -> None:
    """Update each row's duals in turn, and move the weights `coupling` times as far as they imply.

    `weights` is flat, with the bias as its last term. `sums` gains Σ loss, Σ α·margin and the
    duals' own part of their objective, as each row finds them. With `scores` to fill in, nothing
    is updated.
    """
    classes, folds, positive_costs, negative_costs, n_folds, is_squared = panel
    bias, final = len(weights) - LANES, len(order) - 1
    one, zero = np.float32(1), np.float32(0)
    values, signs = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    alphas, moves = np.empty(LANES, np.float32), np.empty(LANES, np.float32)
    totals = np.zeros(3 * LANES)

    for number in range(len(order)):
        # Rows come in random order, so memory is asked three rows ahead for what leads to what.
        ahead = min(number + 3, final)
        prefetch(blocks[owners[ahead]].rows.indptr, order[ahead])
        ahead = min(number + 2, final)
        rows, row = blocks[owners[ahead]].rows, order[ahead]
        prefetch_lanes(all_duals[owners[ahead]], row * LANES)
        for p in range(rows.indptr[row], rows.indptr[row + 1] + LANES // 2, LANES):
            prefetch_lanes(rows.indices, p)
            prefetch_lanes(rows.data, p)
        ahead = min(number + 1, final)
        rows, row = blocks[owners[ahead]].rows, order[ahead]
        for p in range(np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])):
            prefetch_lanes(weights, np.int64(rows.indices[p]) * LANES)

        (rows, labels, ranks), duals = blocks[owners[number]], all_duals[owners[number]]
        indices, data, row = rows.indices, rows.data, order[number]
        start, end = np.uint64(rows.indptr[row]), np.uint64(rows.indptr[row + 1])
        lanes, square = load_lanes(weights, bias), one
        for p in range(start, end):
            lanes = add_scaled(lanes, data[p], load_lanes(weights, np.int64(indices[p]) * LANES))
            square += data[p] * data[p]
        store_lanes(values, 0, lanes)
        store_lanes(alphas, 0, load_lanes(duals, row * LANES))
        for lane in range(LANES):
            signs[lane] = -one
        for p in range(labels.indptr[row], labels.indptr[row + 1]):
            label = labels.indices[p]
            for lane in range(LANES):
                signs[lane] = one if classes[lane] == label else signs[lane]

        fold, n_moved = np.int32(ranks[row] % n_folds), 0
        for lane in range(LANES):
            sign, alpha = signs[lane], alphas[lane]
            positive, negative = positive_costs[lane], negative_costs[lane]
            cost = zero if folds[lane] == fold else positive if sign > 0 else negative
            margin = sign * values[lane]
            slack = max(one - margin, zero)
            ridge = np.float32(0.5) / cost if is_squared and cost > 0 else zero
            step = relaxation * (one - margin - ridge * alpha) / (coupling * square + ridge)
            moved = min(max(alpha + step, zero), np.float32(np.inf) if ridge else cost)
            totals[lane] += cost * slack * (slack if is_squared else one)
            totals[LANES + lane] += alpha * margin
            totals[2 * LANES + lane] += alpha - np.float32(0.5) * ridge * alpha * alpha
            alphas[lane], moves[lane] = moved, coupling * sign * (moved - alpha)
            n_moved += moved != alpha

        if len(scores):
            store_lanes(scores, row * LANES, lanes)
        elif n_moved:
            store_lanes(duals, row * LANES, load_lanes(alphas, 0))
            move = load_lanes(moves, 0)
            store_lanes(weights, bias, add_scaled(load_lanes(weights, bias), one, move))
            for p in range(start, end):
                at = np.int64(indices[p]) * LANES
                store_lanes(weights, at, add_scaled(load_lanes(weights, at), data[p], move))
    for p in range(len(totals)):
        sums[p] += totals[p]

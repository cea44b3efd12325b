"""The least entropy in a box, by branch and bound on many inputs at once.

A node is a smaller box. Its relaxation gives a lower bound and a feasible point. If the bound
leaves room to beat the best point so far, the partly filled class's interval is split at its level.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from uqlib.measures._blocks import block_rows
from uqlib.measures._chords import Relaxation, relax, settle
from uqlib.measures._spread import row_entropy

# A node that can't improve on the best point by this many nats is closed.
TOLERANCE = 1e-12
# With so few classes, settling some of them costs more than it saves.
FEW_CLASSES = 16
FIRST_BUDGET = 15


class _Nodes(NamedTuple):
    """Boxes, each with the input that it belongs to, its bound, and where to split it."""

    row: Tensor
    lower: Tensor
    upper: Tensor
    bound: Tensor
    partial: Tensor
    level: Tensor

    def take(self, indices: Tensor) -> "_Nodes":
        return _Nodes(*(part.index_select(0, indices) for part in self))


@torch.no_grad()
def least_entropy(lower: Tensor, upper: Tensor, max_nodes: int) -> tuple[Tensor, Tensor]:
    """Each row's best distribution, and how far below its entropy the true minimum may lie."""
    if lower.shape[1] <= FEW_CLASSES:
        return _search(lower, upper, lower.new_ones(len(lower), 1), max_nodes)
    # The better the best point, the more classes it settles. So search briefly, settle, and repeat.
    budget = min(FIRST_BUDGET, max_nodes)
    points, gaps = _search(lower, upper, lower.new_ones(len(lower), 1), budget)
    rows = torch.arange(len(lower), device=lower.device)
    while (max_nodes := max_nodes - budget) and (unsolved := gaps[rows] > 0).any():
        budget = 8 * budget if 16 * budget < max_nodes else max_nodes
        rows, best = rows[unsolved], row_entropy(points[rows[unsolved]])
        lower, upper = settle(lower[unsolved], upper[unsolved], best)
        found, gap = _search_free_classes(lower, upper, budget)
        shortfall = row_entropy(found) - best
        points[rows[shortfall < 0]] = found[shortfall < 0]
        gap = torch.minimum(gap - shortfall.clamp_min(0), gaps[rows] + shortfall.clamp_max(0))
        gaps[rows] = torch.where(gap > TOLERANCE, gap, 0)
    return points, gaps


def _search_free_classes(lower: Tensor, upper: Tensor, max_nodes: int) -> tuple[Tensor, Tensor]:
    points, gaps, free = lower.clone(), lower.new_zeros(len(lower)), upper > lower
    # Rows are grouped by their own number of free classes, so no row's search depends on another.
    sizes = 2 ** free.sum(1).clamp_min(FEW_CLASSES).double().log2().ceil().long()
    for size in sizes.unique().tolist():
        rows = (sizes == size).nonzero()[:, 0]
        core = free[rows].byte().argsort(dim=1, descending=True, stable=True)[:, :size]
        mass = 1 - lower[rows].scatter_(1, core, 0).sum(1, keepdim=True)
        cells = rows[:, None], core
        points[cells], gaps[rows] = _search(lower[cells], upper[cells], mass, max_nodes)
    return points, gaps


def _search(lower: Tensor, upper: Tensor, mass: Tensor, max_nodes: int) -> tuple[Tensor, Tensor]:
    every = torch.arange(len(lower), device=lower.device)
    root = relax(lower, upper, mass)
    best, points = root.entropy, _point(lower, upper, root)
    abandoned, work = torch.full_like(best, torch.inf), torch.ones_like(every)
    capacity = max(2, block_rows(lower, lower.shape[1]))
    waiting = [_Nodes(every, lower, upper, root.bound, root.partial, root.level)]
    while waiting:
        nodes = waiting.pop()
        chosen = (nodes.bound < best[nodes.row] - TOLERANCE).nonzero()[:, 0]
        if len(chosen) > capacity:
            waiting += map(nodes.take, _halve(chosen, nodes))
            continue
        row = nodes.row[chosen]
        work += 2 * torch.bincount(row, minlength=len(work))
        spent = work[row] > max_nodes
        if spent.any():
            abandoned.scatter_reduce_(0, row[spent], nodes.bound[chosen[spent]], "amin")
            chosen = chosen[~spent]
        if len(chosen):
            row, low, high = _branch(nodes.take(chosen))
            relaxed = relax(low, high, mass[row])
            winners = _improve(best, row, relaxed.entropy)
            won = Relaxation(*(part[winners] for part in relaxed))
            points[row[winners]] = _point(low[winners], high[winners], won)
            waiting.append(_Nodes(row, low, high, relaxed.bound, relaxed.partial, relaxed.level))
    gap = best - abandoned
    return points, torch.where(gap > TOLERANCE, gap, 0)


def _branch(nodes: _Nodes) -> tuple[Tensor, Tensor, Tensor]:
    """Split each node at its partly filled class: first all the lower halves, then the upper.

    If both ends of one interval are at least those of another, some minimum fills the first
    completely before it gives the second anything. So a class that stops short of its upper bound
    empties the classes that it dominates, and one that leaves its lower bound fills its betters.
    One minimum obeys this for every pair: the lexicographically greatest, in order of upper bound.
    """
    row, lower, upper, _, partial, level = nodes
    low, high = lower.gather(1, partial), upper.gather(1, partial)
    earlier = torch.arange(lower.shape[1], device=lower.device) < partial
    ahead = (upper > high) | ((upper == high) & earlier)  # equals must not dominate each other
    capped = torch.where(~ahead & (lower <= low), lower, upper).scatter_(1, partial, level)
    raised = torch.where(ahead & (lower >= low), upper, lower).scatter_(1, partial, level)
    return row.repeat(2), torch.cat([lower, raised]), torch.cat([capped, upper])


def _improve(best: Tensor, row: Tensor, entropy: Tensor) -> Tensor:
    """Lower each row's best entropy in place, and return the first node that did it for each."""
    better = (entropy < best[row] - TOLERANCE / 100).nonzero()[:, 0]
    best.scatter_reduce_(0, row[better], entropy[better], "amin")
    better = better[entropy[better] == best[row[better]]]
    first = torch.full_like(best, len(row), dtype=torch.long)
    return first.scatter_reduce_(0, row[better], better, "amin")[first < len(row)]


def _point(lower: Tensor, upper: Tensor, relaxed: Relaxation) -> Tensor:
    return torch.where(relaxed.filled(), upper, lower).scatter_(1, relaxed.partial, relaxed.level)


def _halve(chosen: Tensor, nodes: _Nodes) -> tuple[Tensor, Tensor]:
    """Two parts to search one after the other, the second first.

    An input's nodes are parted only when they alone are too many, so that its search is the same in
    every batch.
    """
    rows = nodes.row[chosen]
    early = rows <= (rows.min() + rows.max()) // 2
    if not early.all():
        return chosen[~early], chosen[early]
    worse, better = chosen[nodes.bound[chosen].argsort(descending=True, stable=True)].chunk(2)
    return worse, better

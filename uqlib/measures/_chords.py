"""The linear relaxation of the least entropy in a box, and the classes that it settles.

Replacing each ``-p log p`` by its chord gives a linear problem, solved by filling the classes in
order of slope. Its value bounds the entropy from below, and its solution is a feasible point. The
two differ only through the one class that is partly filled. Chapter 10 derives this.
"""

from typing import NamedTuple

import torch
from torch import Tensor

_ROUNDING = 1e-14
_TINY = 1e-300


class Relaxation(NamedTuple):
    """For each box: the class that is partly filled and its level as columns, and two values."""

    partial: Tensor
    level: Tensor
    bound: Tensor
    entropy: Tensor
    slopes: Tensor

    def filled(self) -> Tensor:
        """Which classes come before the partly filled one."""
        slope = self.slopes.gather(1, self.partial)
        earlier = torch.arange(self.slopes.shape[1], device=slope.device) < self.partial
        return (self.slopes < slope) | ((self.slopes == slope) & earlier)


def relax(lower: Tensor, upper: Tensor, mass: Tensor) -> Relaxation:
    """Solve each box's linear problem for a total of ``mass``. An empty box gives infinity."""
    widths, start = upper - lower, _p_log_p(lower)
    rises = _p_log_p(upper).neg_().add_(start)
    slopes = rises / widths.clamp_min(_TINY)
    order = slopes.argsort(dim=1, stable=True)
    poured, spare = widths.gather(1, order).cumsum_(1), mass - lower.sum(1, keepdim=True)
    position = torch.searchsorted(poured, spare).clamp_max_(lower.shape[1] - 1)
    partial, unused = order.gather(1, position), poured.gather(1, position) - spare

    low, high, slope = (part.gather(1, partial) for part in (lower, upper, slopes))
    level = (high - unused).clamp_(low, high)
    full = rises.gather(1, order).cumsum_(1).gather(1, position) - start.sum(1, keepdim=True)
    full.masked_fill_(torch.minimum(unused, spare) < -_ROUNDING, torch.inf)
    bound, entropy = full - slope * (high - level), full + _p_log_p(high) - _p_log_p(level)
    return Relaxation(partial, level, bound[:, 0], entropy[:, 0], slopes)


def settle(lower: Tensor, upper: Tensor, best: Tensor) -> tuple[Tensor, Tensor]:
    """A smaller box, in which many classes have no width.

    It holds a minimum of the given box, if that has an entropy below ``best``.

    Moving a class from where the relaxation puts it costs at least the distance times its slope's
    difference from the partly filled class's. If the whole way costs more than the bound leaves,
    then at a better vertex it can only be the one class between its bounds. By concavity, the same
    move is cheaper for the emptied class that starts highest, or the filled one that ends lowest.
    """
    relaxed = relax(lower, upper, lower.new_ones(len(lower), 1))
    gap = (best - relaxed.bound).clamp_min(0)[:, None] + _ROUNDING
    excess = relaxed.slopes - relaxed.slopes.gather(1, relaxed.partial)
    reach, widths = gap / excess.abs(), upper - lower

    def outdone(side: Tensor, merit: Tensor) -> Tensor:
        stuck = side & (reach < widths)
        champion = merit.masked_fill(~stuck, -torch.inf).argmax(1, keepdim=True)
        return (stuck & (reach <= widths.gather(1, champion))).scatter_(1, champion, False)

    emptied, filled = outdone(excess > 0, lower), outdone(excess < 0, -upper)
    return torch.where(filled, upper, lower), torch.where(emptied, lower, upper)


def _p_log_p(p: Tensor) -> Tensor:
    return p.clamp_min(_TINY).log_().mul_(p)

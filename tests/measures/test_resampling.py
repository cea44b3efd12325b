import numpy as np
import pytest
import torch
from scipy.stats import entropy
from torch.testing import assert_close

from uqlib import measures


def test_the_split_is_the_chain_rule():
    grid = np.random.default_rng(0).dirichlet([0.3] * 4, size=(3, 5, 7))
    grid[0, :, 0] = [1, 0, 0, 0]
    split = measures.decompose_resampling(grid)
    pooled, rows, cells = (
        entropy(probs, axis=-1) for probs in (grid.mean((0, 1)), grid.mean(1), grid)
    )
    assert_close(split.resampling.numpy(), pooled - rows.mean(0))
    assert_close(split.seeds.numpy(), rows.mean(0) - cells.mean((0, 1)))


def test_identical_models_give_exact_zeros():
    grid = torch.rand(9, 4).softmax(-1).expand(3, 7, 9, 4)
    assert not torch.stack(measures.decompose_resampling(grid, debias=True)).any()


@pytest.mark.parametrize(("rows", "columns"), [(2, 2), (3, 6), (8, 2)])
@pytest.mark.parametrize("row_spread", [0.0, 0.02])
def test_the_correction_recovers_the_infinite_grid(rows, columns, row_spread):
    trials = 40_000
    p = 0.5 + row_spread * torch.randn(rows, 1, trials) + 0.01 * torch.randn(rows, columns, trials)
    split = measures.decompose_resampling(torch.stack([p, 1 - p], -1), debias=True)
    # Near one half, a variance v in p is an MI of 2 v.
    assert split.resampling.mean() == pytest.approx(2 * row_spread**2, rel=0.03, abs=4e-6)
    assert split.seeds.mean() == pytest.approx(2 * 0.01**2, rel=0.03)


@pytest.mark.parametrize(
    ("probs", "message"),
    [
        (torch.full((4, 5, 2), 0.5), "resamples, seeds, inputs, classes"),
        (torch.full((4, 1, 5, 2), 0.5), "the grid is 4 by 1"),
        (torch.ones(2, 2, 5, 2), r"probs\[0, 0, 0\].*softmax"),
    ],
)
def test_bad_grids_are_explained(probs, message):
    with pytest.raises(ValueError, match=message):
        measures.decompose_resampling(probs, debias=True)

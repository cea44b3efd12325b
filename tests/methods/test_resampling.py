from functools import partial

import pytest
import torch
from scipy import stats
from torch import nn
from torch.testing import assert_close

from uqlib import data, measures, methods, models

POINTS = data.blobs(30, spread=1.0)


@pytest.mark.parametrize("kind", ["dirichlet", "multinomial"])
def test_a_row_depends_only_on_the_seed_and_its_index(kind):
    draw = partial(methods.bootstrap_weights, examples=20, kind=kind)
    assert torch.equal(draw(5)[:2], draw(2))
    assert len(torch.cat([draw(5), draw(5, seed=1)]).unique(dim=0)) == 10
    assert_close(draw(5).mean(1), torch.ones(5, dtype=torch.float64))


def test_the_weights_follow_their_laws():
    shares = methods.bootstrap_weights(3000, 5)[:, 0] / 5
    assert stats.kstest(shares, stats.beta(1, 4).cdf).pvalue > 0.001
    counts = methods.bootstrap_weights(3000, 3, kind="multinomial")[:, 0].long().bincount()
    assert stats.chisquare(counts, 3000 * stats.binom.pmf(range(4), 3, 1 / 3)).pvalue > 0.001


def test_every_cell_has_its_own_seed():
    grid = methods.fit_grid(
        partial(models.mlp, [2, 4, 3]), POINTS, resamples=3, seeds=2, weights=None, epochs=1
    )
    assert len(grid.logits(POINTS.x).flatten(0, 1).unique(dim=0)) == 6


def test_a_convex_model_varies_with_the_row_alone():
    grid = methods.fit_grid(
        lambda: nn.Linear(2, 3).double(),
        POINTS,
        resamples=3,
        seeds=2,
        epochs=300,
        optimizer=partial(torch.optim.SGD, lr=0.5, momentum=0.8, weight_decay=0.05),
    )
    split = measures.decompose_resampling(grid.predict(POINTS.x))
    assert split.seeds.max() < 1e-15 < 1e-5 < split.resampling.min()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seeds": 0}, "seeds must be"),
        ({"members": 4}, "Leave out members"),
        ({"weights": "poisson"}, "not one of"),
        ({"weights": torch.ones(4, 30)}, r"\(resamples, examples\) = \(2, 30\)"),
    ],
)
def test_bad_grids_are_explained(change, message):
    with pytest.raises(ValueError, match=message):
        methods.fit_grid(lambda: nn.Linear(2, 3), POINTS, **{"resamples": 2, "seeds": 2} | change)


def test_members_must_fill_the_rows():
    with pytest.raises(ValueError, match="3 members"):
        methods.EnsembleGrid(methods.Ensemble([nn.Linear(2, 3)] * 3), resamples=2)

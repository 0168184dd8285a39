import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.model_selection import KFold

import regtune
from regtune import assess, stability

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")

RANDOM = np.random.default_rng(0)
X, EXPOSURE = RANDOM.normal(size=(120, 20)), RANDOM.uniform(1, 9, 120)
COUNTS = RANDOM.poisson(EXPOSURE * np.exp(X[:, 3]))
SIZES = RANDOM.gamma(5, np.exp(X[:, 3]))


def test_counts_are_scored_and_predicted_with_their_exposure():
    found = assess(regtune.PoissonRegressor(), X, COUNTS, offset=np.log(EXPOSURE), grid=[0.1])
    for k, (train, test) in enumerate(KFold(5).split(X)):
        constant = EXPOSURE[test] * COUNTS[train].sum() / EXPOSURE[train].sum()
        fit = regtune.PoissonRegressor(alpha=0.1)
        fit.fit(X[train], COUNTS[train], offset=np.log(EXPOSURE[train]))
        expected = fit.predict(X[test], offset=np.log(EXPOSURE[test]))
        np.testing.assert_allclose(found.predicted[test], expected, rtol=1e-3)
        for scores, mean in [(found.scores, expected), (found.baseline_scores, constant)]:
            deviance = metrics.mean_poisson_deviance(COUNTS[test], mean)
            assert -scores[k] == pytest.approx(deviance, rel=1e-3)


@pytest.mark.parametrize(
    ("model", "y", "label"),
    [
        (regtune.GammaRegressor(l1_ratio=1), SIZES, "mean Gamma deviance"),
        (regtune.TweedieRegressor(power=1.5, l1_ratio=1), COUNTS, "mean Tweedie deviance"),
        (regtune.QuantileRegressor(quantile=0.7), np.log(SIZES), "mean pinball loss"),
        (regtune.LinearSVR(l1_ratio=1), np.log(SIZES), "mean squared error"),
    ],
)
def test_every_family_beats_its_baseline_and_finds_its_column(model, y, label):
    found = assess(model, X, y, outer=2, cv=2, grid=6)
    assert found.baseline < found.mean < 0
    assert found.plot(Figure().subplots()).get_ylabel() == label
    assert stability(model, X, y, n_subsamples=10, grid=20).frequency[3] == 1
    ax = regtune.fit_path(model, X, y, grid=6).plot(Figure().subplots())
    assert ax.get_legend().get_texts()[0].get_text() == "x3"


def test_strata_follow_their_rows():
    strata = np.arange(120) % 2
    y = np.column_stack([SIZES * 100**strata, np.arange(120) % 5 > 0])
    model = regtune.CoxRegression(alpha=0.1, l1_ratio=1)
    found = assess(model, X, y, strata=strata, outer=2, cv=2, grid=[0.1], scoring="concordance")
    for score, (train, test) in zip(found.scores, KFold(2).split(X), strict=True):
        model.fit(X[train], y[train], strata=strata[train])
        assert score == pytest.approx(model.score(X[test], y[test], strata=strata[test]), abs=2e-3)
    assert found.baseline == 0.5
    assert stability(model, X, y, strata=strata, n_subsamples=10, grid=20).frequency[3] == 1


def test_targets_that_share_their_columns():
    model, y = regtune.MultiTaskLasso(), np.log(np.column_stack([SIZES, 1 + COUNTS]))
    found = assess(model, X, y, outer=2, cv=2, grid=6)
    assert found.mean == pytest.approx(-metrics.mean_squared_error(y, found.predicted))
    assert stability(model, X, y, n_subsamples=10, grid=20).frequency[3] == 1
    panels = regtune.plot.class_paths(regtune.fit_path(model, X, y, grid=6), figure=Figure())
    assert [ax.get_legend().get_texts()[0].get_text() for ax in panels] == ["x3", "x3"]


def test_groups_of_columns_are_selected_and_counted_whole():
    model = regtune.Lasso(feature_groups=np.arange(20) // 2)
    found = stability(model, X, np.log(SIZES), n_subsamples=20, max_selected=1)
    assert (list(found.selected), found.mean_selected) == ([2, 3], 1)

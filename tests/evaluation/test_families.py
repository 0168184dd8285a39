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

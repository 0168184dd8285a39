import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.model_selection import KFold

from benchmarks.evaluation import Design, coverage
from regtune import Lasso, LinearSVC, LogisticRegression, Ridge, assess, compare

pytestmark = pytest.mark.filterwarnings("ignore::regtune.GridEdgeWarning")

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(100, 60))
Y = 3 * X[:, 0] + RANDOM.normal(size=100)
MODELS = {"ridge": Ridge(), "<lasso>": Lasso()}


@pytest.fixture(scope="module")
def found():
    return compare(MODELS, X, Y, cv=3, grid=15)


def test_the_interval_is_the_corrected_t_interval(found):
    ridge, lasso = (assess(model, X, Y, cv=3, grid=15).scores for model in MODELS.values())
    paired = ridge - lasso
    expected = stats.t(4, paired.mean(), paired.std(ddof=1) * np.sqrt(1 / 5 + 20 / 80))
    assert (found.names, found.best) == (("ridge", "<lasso>"), "<lasso>")
    np.testing.assert_allclose(found.difference, [paired.mean(), 0])
    np.testing.assert_allclose(found.interval, [expected.interval(0.95), (0, 0)])


def test_the_interval_covers_at_about_its_rate():
    covered, _, called_worse = coverage(MODELS, Design(60, 20, 2, 1.0), runs=30)
    assert covered >= 0.85
    assert called_worse > 0


def test_it_says_which_differences_are_within_noise(found):
    assert repr(found).splitlines()[3].endswith("worse")
    close = compare({"a": Ridge(), "b": Ridge(standardize=True)}, X, Y, cv=3, grid=15)
    assert repr(close).splitlines()[3].endswith("within noise")


def test_one_split_gives_no_verdict():
    single = compare(MODELS, X, Y, outer=[(np.arange(80), np.arange(80, 100))], grid=5)
    assert "too few splits to tell" in repr(single)


def test_unseeded_splitters_are_drawn_once_for_all_models():
    splitter = KFold(3, shuffle=True)
    twins = compare({"a": Ridge(), "b": Ridge()}, X, Y, outer=splitter, cv=3, grid=[1.0])
    assert (twins.best, twins.interval.tolist()) == ("a", [[0, 0], [0, 0]])


def test_different_losses_share_a_score_and_may_have_their_own_grids():
    models = {"logistic": LogisticRegression(), "svm": LinearSVC()}
    found = compare(models, X, Y > 0, outer=2, cv=2, grid={"logistic": [1.0], "svm": [0.1]})
    assert found.scoring == "accuracy"
    assert [each.chosen[0] for each in found.assessments.values()] == [1.0, 0.1]


def test_the_result_shows_itself(found):
    assert "&lt;lasso&gt;" in found._repr_html_()
    assert found.to_frame()["within_noise"].to_list() == [False, True]
    ax = found.plot(Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["<lasso>", "ridge"]
    np.testing.assert_array_equal(ax.lines[3].get_xdata(), -found.interval[0])


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([Ridge()], {}, "must be a dict"),
        ({"a": Ridge(), "b": LinearSVC()}, {}, "all classifiers or all regressions"),
        (
            {"a": LogisticRegression(), "b": LinearSVC()},
            {"scoring": "neg_mean_deviance"},
            "own loss",
        ),
        (MODELS, {"grid": {"rige": 5}}, "grid names .'rige'"),
    ],
)
def test_bad_input_is_named(models, options, message):
    with pytest.raises(ValueError, match=message):
        compare(models, X, 1 * (Y > 0), **options)

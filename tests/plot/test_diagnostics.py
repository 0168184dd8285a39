import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from regtune import plot

RANDOM = np.random.default_rng(0)
CHANCE = RANDOM.random(500)
Y = np.where(RANDOM.random(500) < CHANCE, "yes", "no")
WEIGHT = RANDOM.integers(3, size=500)


def test_residuals_are_actual_minus_predicted(ax):
    points = plot.residuals([1, 5], [2, 3], ax=ax).collections[0].get_offsets()
    assert sorted(points.tolist()) == [[2, -1], [3, 2]]


def test_the_confusion_matrix_counts_weight(ax):
    predicted = np.where(CHANCE > 0.5, "yes", "no")
    plot.confusion_matrix(Y, predicted, sample_weight=WEIGHT, ax=ax)
    expected = metrics.confusion_matrix(Y, predicted, sample_weight=WEIGHT)
    assert [int(text.get_text()) for text in ax.texts] == expected.ravel().tolist()


def test_the_roc_curve_takes_the_second_class_as_positive(ax):
    area = metrics.roc_auc_score(Y == "yes", CHANCE, sample_weight=WEIGHT)
    assert f"{area:.3f}" in plot.roc_curve(Y, CHANCE, sample_weight=WEIGHT, ax=ax).get_title()


def test_calibration_agrees_with_scikit_learn(ax):
    expected = calibration_curve(Y == "yes", CHANCE, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(
        plot.calibration(Y, CHANCE, ax=ax).lines[1].get_data()[::-1], expected
    )


def test_names_on_an_axis_are_literal_text(ax, legend):
    names = [r"$\nonsense{$", "from $5 to $10"]
    legend(plot.importance(names, [2, 1], ax=ax))
    assert [label.get_text() for label in ax.get_yticklabels()] == names


@pytest.mark.parametrize(
    ("draw", "y", "values", "message"),
    [
        (plot.residuals, [1, 2], [[1], [2]], "vectors of one length"),
        (plot.roc_curve, [0, 1, 2], [1, 2, 3], "two classes, got 3"),
        (plot.calibration, [0, 1], [-1, 2], "between 0 and 1"),
    ],
)
def test_bad_input_is_named(draw, y, values, message, ax):
    with pytest.raises(ValueError, match=message):
        draw(y, values, ax=ax)

import dataclasses

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_iris

from regtune import Lasso, LinearSVC, Ridge, plot, scaling_study, tune


@pytest.fixture(scope="module")
def tuning():
    return tune(Ridge(), *load_diabetes(return_X_y=True), grid=np.logspace(-4, 1, 20), rule="1se")


@pytest.fixture(scope="module")
def study():
    X, y = load_iris(return_X_y=True)
    return scaling_study(LinearSVC(), X, y, grid=[0.01, 1, 10], n_splits=4, random_state=0)


def test_the_curve_marks_the_best_and_the_one_se_value(tuning, ax, legend):
    curve, best, one_se, level = plot.cv_curve(tuning, ax=ax).lines
    np.testing.assert_array_equal(curve.get_xydata().T, [tuning.grid, -tuning.mean])
    assert (best.get_xdata()[0], one_se.get_xdata()[0]) == (tuning.best, tuning.one_se)
    assert tuning.grid[-tuning.mean <= level.get_ydata()[0]][0] == tuning.one_se
    assert [label.endswith("(chosen)") for label in legend(ax)] == [False, False, True]
    assert ax.get_ylabel() == "mean squared error"


def test_a_score_that_is_no_error_keeps_its_sign(tuning, ax):
    r2 = dataclasses.replace(tuning, scoring="r2", mean=np.linspace(-0.1, 0.5, 20))
    np.testing.assert_array_equal(plot.cv_curve(r2, ax=ax).lines[0].get_ydata(), r2.mean)
    assert ax.get_ylabel() == "R²"


def test_the_top_axis_counts_the_active_columns(ax, legend):
    X, y = load_diabetes(return_X_y=True)
    legend(plot.cv_curve(tune(Lasso(), X, y), ax=ax))
    labels = ax.child_axes[0].get_xticklabels()
    refits = [Lasso(alpha=label.get_position()[0]).fit(X, y) for label in labels]
    counts = [np.count_nonzero(fit.coef_) for fit in refits]
    assert [int(label.get_text()) for label in labels] == counts
    assert {0, 10} < set(counts)


def test_a_value_chosen_by_another_rule_is_marked(tuning, ax, legend):
    smooth = dataclasses.replace(tuning, rule="smooth", chosen=10.0)
    assert legend(plot.cv_curve(smooth, ax=ax))[-1] == "smooth: alpha = 10 (chosen)"


def test_the_band_is_one_standard_error_wide(tuning, ax):
    outline = plot.cv_curve(tuning, ax=ax).collections[0].get_paths()[0].vertices[:, 1]
    assert outline.min() == min(-tuning.mean - tuning.se)
    assert outline.max() == max(-tuning.mean + tuning.se)


def test_an_undefined_standard_error_is_not_shown(tuning, ax, legend):
    pooled = dataclasses.replace(tuning, se=np.full_like(tuning.se, np.nan), one_se=np.nan)
    assert "SE" not in " ".join(legend(plot.cv_curve(pooled, ax=ax)))


def test_a_best_value_of_zero_is_marked_at_the_curves_end(tuning, ax, legend):
    unpenalized = dataclasses.replace(tuning, grid=np.append(tuning.grid[:-1], 0), best=0.0)
    curve, best, *_ = plot.cv_curve(unpenalized, ax=ax).lines
    assert legend(ax)[1] == "best: alpha = 0"
    assert best.get_xdata()[0] == curve.get_xdata()[-1] > ax.get_xlim()[0]


def test_the_study_is_drawn_against_c_and_against_c_times_n(study, axes, legend):
    left, right = plot.study_panels(study, axes=axes)
    assert legend(left) == ["45 (30%)", "75 (50%)", "105 (70%)"]
    for k, n_train in enumerate(study.n_train):
        np.testing.assert_array_equal(left.lines[2 * k].get_ydata(), study.mean[k])
        np.testing.assert_allclose(right.lines[2 * k].get_xdata(), study.grid * n_train)
        dot = right.lines[2 * k + 1].get_xydata()[0]
        np.testing.assert_allclose(dot, [study.best_scaled[k], study.best_score[k]])


@pytest.mark.parametrize("identified", [True, False])
def test_the_study_says_when_its_best_is_not_identified(study, axes, identified):
    left, _ = plot.study_panels(dataclasses.replace(study, identified=identified), axes=axes)
    assert ("not identified" in left.get_title()) != identified


def test_the_study_needs_two_axes(study, ax):
    with pytest.raises(ValueError, match="axes must hold two"):
        plot.study_panels(study, axes=ax)

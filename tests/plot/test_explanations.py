import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

from regtune import plot, ridge_spectrum


def penalized_point(ax):
    return next(line for line in ax.lines if line.get_label() == "penalized").get_xydata()[0]


def held_out(ax):
    return (ax.images[0].get_array() == ax.get_legend().get_patches()[-1].get_facecolor()).all(-1)


def test_the_spectrum_of_a_singular_matrix_appears_once_shifted(ax, legend):
    before, after, alpha = plot.spectrum(ridge_spectrum(np.diag([3.0, 0.0]), 1.0), ax=ax).lines
    assert list(alpha.get_ydata()) == [1, 1]
    np.testing.assert_allclose(before.get_ydata(), [9, np.nan])
    np.testing.assert_allclose(after.get_ydata(), [10, 1])
    assert legend(ax)[1].endswith("condition number 10")


def test_uncorrelated_columns_are_soft_thresholded_by_l1_and_rescaled_by_l2(axes):
    lasso, ridge = plot.penalty_geometry((-3, 4), correlation=0, radius=2, axes=axes)
    np.testing.assert_allclose(penalized_point(lasso), [-0.5, 1.5], atol=3e-3)
    np.testing.assert_allclose(penalized_point(ridge), [-1.2, 1.6], atol=3e-3)


def test_the_outer_contour_passes_through_the_solution(axes):
    for ax in plot.penalty_geometry(correlation=-0.6, axes=axes):
        distances = np.linalg.norm(ax.lines[3].get_xydata() - penalized_point(ax), axis=1)
        assert distances.min() < 0.01


def test_both_penalties_are_drawn_to_one_scale(axes):
    lasso, ridge = plot.penalty_geometry(axes=axes)
    assert (lasso.get_xlim(), lasso.get_ylim()) == (ridge.get_xlim(), ridge.get_ylim())


def test_a_loose_bound_leaves_least_squares_alone(axes):
    for ax in plot.penalty_geometry((1, 2), radius=5, axes=axes):
        np.testing.assert_array_equal(penalized_point(ax), [1, 2])


@pytest.mark.parametrize("bad", [{"least_squares": (1, 2, 3)}, {"correlation": 1}, {"radius": 0}])
def test_a_bad_geometry_names_its_argument(axes, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        plot.penalty_geometry(**bad, axes=axes)


def test_time_ordered_folds_leave_the_future_unused(ax, legend):
    plot.folds(TimeSeriesSplit(2), np.zeros((6, 1)), ax=ax)
    assert legend(ax) == ["unused", "training", "held out"]
    assert [np.flatnonzero(strip).tolist() for strip in held_out(ax)] == [[2, 3], [4, 5]]


def test_a_count_keeps_groups_together(ax):
    groups = np.arange(12) % 3
    strips = held_out(plot.folds(3, np.zeros((12, 1)), groups=groups, ax=ax))
    assert sorted(groups[strip].tolist() for strip in strips) == [[0] * 4, [1] * 4, [2] * 4]

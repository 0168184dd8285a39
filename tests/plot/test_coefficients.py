import dataclasses
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regtune import Lasso, Ridge, RidgeClassifier, fit_path, plot, tune
from regtune.plot._text import _cjk_fallback


@pytest.fixture(scope="module")
def path():
    return fit_path(Ridge(), *load_diabetes(return_X_y=True, as_frame=True), grid=[0.01, 1, 100])


def path_over(names):
    X = pd.DataFrame(np.eye(len(names) + 1, len(names)), columns=names)
    return fit_path(Ridge(), X, np.arange(len(X)) ** 2, grid=[1, 10])


def test_each_named_line_is_that_columns_coefficient(path, ax, legend):
    assert plot.coefficient_path(path, ax=ax) is ax
    assert sorted(legend(ax)) == sorted(path.feature_names)
    for name, line in zip(legend(ax), ax.lines[1:], strict=True):
        np.testing.assert_array_equal(line.get_xdata(), path.grid)
        np.testing.assert_array_equal(
            line.get_ydata(), path.coef[:, path.feature_names.index(name)]
        )


@pytest.mark.parametrize("layout", [None, "constrained", "tight"])
def test_the_legend_stays_in_the_figure_and_leaves_the_curves_where_it_can(path, legend, layout):
    ax = plot.coefficient_path(path, ax=Figure(layout=layout).subplots())
    legend(ax)
    box = ax.get_legend().get_window_extent()
    assert box.x1 <= ax.figure.bbox.x1
    assert box.overlaps(ax.bbox) == (layout is None)


def test_zero_and_infinity_get_their_own_ticks(path, ax, legend):
    plot.coefficient_path(dataclasses.replace(path, grid=np.array([np.inf, 1, 0])), ax=ax)
    legend(ax)
    ticks = {label.get_text(): label.get_position()[0] for label in ax.get_xticklabels()}
    assert list(ax.lines[1].get_xdata()) == [ticks["∞"], ticks["1"], ticks["0"]]
    assert 0 < ticks["0"] < 1 < ticks["∞"] < np.inf


def test_a_wide_path_names_its_largest_coefficients_and_says_what_it_left_out(ax, legend):
    X = np.outer([1, -1], np.arange(1, 100_001) / 100_000)  # so coefficient j grows with j
    plot.coefficient_path(fit_path(Ridge(), X, [1, 0], grid=[1, 10]), ax=ax)
    assert legend(ax)[:2] == ["x99999", "x99998"]
    assert ax.get_title().endswith("the 300 largest of 100,000")


def test_lines_are_named_by_class_or_target(axes, legend):
    iris = load_iris()
    X = iris.data[:, :1]
    classes = fit_path(RidgeClassifier(), X, iris.target_names[iris.target], grid=[1, 10])
    targets = fit_path(Ridge(), X, iris.data[:, 2:], grid=[1, 10])
    by_class = legend(plot.coefficient_path(classes, ax=axes[0]))
    assert sorted(by_class) == [f"x0 ({name})" for name in iris.target_names]
    assert legend(plot.coefficient_path(targets, ax=axes[1])) == ["x0 (y0)", "x0 (y1)"]


@pytest.fixture(scope="module")
def houses():
    """A main driver in large units, and a rare indicator with a large coefficient."""
    random = np.random.default_rng(0)
    X = pd.DataFrame({"pool": 1.0 * (np.arange(200) < 3), "area": random.normal(0, 500, 200)})
    return X, 2 * X["pool"] + X["area"] / 500 + random.normal(0, 0.1, 200)


def test_a_standardized_path_is_drawn_per_standard_deviation(houses, axes, legend):
    path = fit_path(Lasso(standardize=True), *houses)
    assert legend(path.plot(axes[0])) == ["area", "pool"]
    expected = path.coef[:, 1] * houses[0]["area"].std(ddof=0)
    np.testing.assert_allclose(axes[0].lines[1].get_ydata(), expected)
    assert legend(path.plot(axes[1], per_sd=False)) == ["pool", "area"]
    assert [ax.get_ylabel() for ax in axes] == ["coefficient per standard deviation", "coefficient"]


def test_so_is_one_whose_numbers_a_pipeline_standardizes(houses, ax, legend):
    scaler = make_column_transformer((StandardScaler(), ["area"]), remainder="passthrough")
    path = fit_path(make_pipeline(scaler, Lasso()), *houses)
    assert legend(path.plot(ax)) == ["standardscaler__area", "remainder__pool"]


def test_a_tuning_is_marked_and_ranked_at_its_chosen_value(ax, legend):
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    tuning = tune(Lasso(), X, y, rule="1se")
    used = np.argsort(-np.abs(tuning.estimator.coef_))[: np.count_nonzero(tuning.estimator.coef_)]
    labels = legend(plot.coefficient_path(tuning, ax=ax))
    assert labels[: len(used)] == list(X.columns[used])
    assert (labels[-1], ax.lines[-1].get_xdata()[0]) == ("chosen alpha", tuning.chosen)


def test_each_class_gets_a_panel(ax, legend):
    iris = load_iris()
    path = fit_path(RidgeClassifier(), iris.data, iris.target_names[iris.target], grid=[1, 10])
    panels = plot.class_paths(path, figure=Figure(), names=list("abcd"))
    assert [panel.get_title() for panel in panels] == list(iris.target_names)
    for k, panel in enumerate(panels):
        first = "abcd".index(legend(panel)[0])
        np.testing.assert_array_equal(panel.lines[1].get_ydata(), path.coef[:, k, first])
    assert len(path.plot().figure.axes) == 3
    pyplot.close()
    assert path.plot(ax, output="virginica").get_title() == "Coefficient path of virginica"
    with pytest.raises(ValueError, match=r"output must be one of .*'setosa'"):
        path.plot(ax, output="rose")


def test_an_empty_path_has_no_legend(ax, legend):
    empty = fit_path(Lasso(), *load_diabetes(return_X_y=True), grid=[1e6])
    assert legend(plot.coefficient_path(empty, ax=ax)) == []


def test_names_are_literal_text(ax, legend):
    names = ["_hidden", r"$\nonsense{$", "from $5 to $10"]
    assert sorted(legend(plot.coefficient_path(path_over(names), ax=ax))) == sorted(names)


def test_long_names_stay_distinct(ax, legend):
    names = [f"{'a long question ' * 5}={level}" for level in ("yes", "no")]
    shown = legend(plot.coefficient_path(path_over(names), ax=ax))
    assert {name.split("=")[1] for name in shown} == {"yes", "no"}
    assert max(map(len, shown)) <= 32


@pytest.mark.skipif(not _cjk_fallback(), reason="no CJK font is installed")
def test_japanese_names_have_glyphs(ax, legend):
    assert legend(plot.coefficient_path(path_over(["世帯人員"]), ax=ax)) == ["世帯人員"]


def test_drawing_on_given_axes_leaves_pyplot_unimported():
    script = (
        "import sys; from matplotlib.figure import Figure; from regtune import plot;"
        "plot.penalty_geometry(axes=Figure().subplots(1, 2));"
        "sys.exit('matplotlib.pyplot' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0

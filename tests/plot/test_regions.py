import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_rgba
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regtune import LinearSVC, Ridge, RidgeClassifier, plot, scaling_study

X, y = load_iris(return_X_y=True)
X = X[:, :2]


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_each_corner_has_the_colour_of_its_prediction(ax, storage):
    model = RidgeClassifier().fit(X, y)
    image = plot.decision_regions(model, storage(X), y, ax=ax).images[0]
    left, right, bottom, top = image.get_extent()
    predicted = model.predict([[left, top], [right, top], [right, bottom]])
    corners = np.asarray(image.get_array())[[-1, -1, 0], [0, -1, -1]]
    np.testing.assert_allclose(corners, [to_rgba(f"C{k}") for k in predicted])
    assert [len(dots.get_offsets()) for dots in ax.collections] == [50, 50, 50]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_column_names_and_labels_are_literal(ax, legend, frame):
    table = frame({r"$\a$": X[:, 0], "_b": X[:, 1]})
    labels = np.array([r"$\x$", "_y", "z"])[y]
    plot.decision_regions(RidgeClassifier().fit(table, labels), table, labels, ax=ax)
    assert legend(ax) == [r"$\x$", "_y", "z"]
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"$\a$", "_b")


def test_the_comparison_refits_a_copy_of_a_pipeline_at_one(axes):
    def pipeline(C):
        return make_pipeline(StandardScaler(), LinearSVC(C=C))

    study = scaling_study(pipeline(1e-4), X, y, grid=[1e-3], n_splits=3, random_state=0)
    left, right = plot.compare_regions(study, X, y, axes=axes)
    assert left.get_title().endswith(f"{pipeline(1).fit(X, y).score(X, y):.3f}")
    assert right.get_title().endswith(f"{study.estimator.score(X, y):.3f}")
    assert study.recommended == study.estimator[-1].C


@pytest.mark.parametrize(
    ("model", "points", "labels", "message"),
    [
        (RidgeClassifier(), np.ones((150, 3)), y, "X must have exactly two columns"),
        (RidgeClassifier(), X, y[:10], "y has 10 labels for the 150 rows"),
        (Ridge(), X, y, "estimator must be a fitted classifier"),
    ],
)
def test_what_cannot_be_drawn_is_refused(ax, model, points, labels, message):
    with pytest.raises(ValueError, match=message):
        plot.decision_regions(model.fit(X, y), points, labels, ax=ax)

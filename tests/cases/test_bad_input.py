"""Bad input gets a ValueError that names the argument and the cause, before any fitting."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regtune
from regtune.estimators.base import PenalizedClassifier
from tests.estimators.catalog import ESTIMATORS, KINDS

pytestmark = pytest.mark.usefixtures("forbid_fitting")

X, Y = KINDS["logistic_l2"].data(20)
FUNCTIONS = [regtune.fit_path, regtune.tune, regtune.scaling_study]


def having(values, entry, dtype=float):
    values = np.array(values, dtype=dtype)
    values.flat[3] = entry
    return values


def ways_to_fit(classifiers_only=False):
    models = [kind() for kind in ESTIMATORS if is_classifier(kind()) or not classifiers_only]
    tunable = [model for model in models if hasattr(model, "warm_start")]
    calls = [partial(function, model) for function in FUNCTIONS for model in tunable]
    return [model.fit for model in models] + calls


def test_good_input_does_reach_the_solvers_that_are_forbidden_here():
    for fit in ways_to_fit():
        with pytest.raises(pytest.fail.Exception, match="The fit started"):
            fit(X, Y)


BAD_DATA = [
    ({"X": having(X, np.nan)}, "X contains NaN"),
    ({"X": having(X, -np.inf)}, "X contains infinity"),
    ({"X": sparse.csr_array(having(X, np.nan))}, "X contains NaN"),
    ({"X": sparse.csc_array(having(X, np.inf))}, "X contains infinity"),
    ({"X": having(X, 1e200)}, "X holds 1e.200, too large"),
    ({"X": having(X, "word", object)}, "Invalid X.*'word'"),
    ({"X": having(X, {}, object)}, "Invalid X.*dict"),
    ({"X": pl.DataFrame({"a": [1.0, None] * 10})}, "X contains NaN"),
    ({"X": pd.DataFrame({"a": pd.array([1, None] * 10)})}, "X contains NaN"),
    ({"X": X + 1j}, "Invalid X: Complex"),
    ({"X": X[:0], "y": Y[:0]}, "Invalid X.*0 sample"),
    ({"X": X[:, :0]}, "Invalid X.*0 feature"),
    ({"X": X[:, 0]}, "Invalid X.*2D"),
    ({"y": None}, "y is None"),
    ({"y": 3}, "Invalid y.*dimension"),
    ({"y": having(Y, np.nan)}, "y contains NaN"),
    ({"y": having(Y, np.inf)}, "y contains infinity"),
    ({"y": sparse.csr_array(Y[:, None])}, "Invalid y.*[Ss]parse"),
    ({"y": Y[1:]}, "X and y have inconsistent numbers of samples: 20 and 19"),
    ({"sample_weight": np.ones(19)}, r"sample_weight must have shape \(20,\)"),
    ({"sample_weight": having(np.ones(20), -1)}, "sample_weight must not be negative"),
    ({"sample_weight": having(np.ones(20), np.nan)}, "sample_weight contains NaN"),
    ({"sample_weight": np.zeros(20)}, "sample_weight must not be zero"),
    ({"sample_weight": "balanced"}, "Invalid sample_weight.*'balanced'"),
]


@pytest.mark.parametrize(("change", "message"), BAD_DATA, ids=[row[1] for row in BAD_DATA])
def test_bad_data(change, message):
    for fit in ways_to_fit():
        with pytest.raises(ValueError, match=message):
            fit(**{"X": X, "y": Y} | change)


BAD_LABELS = [
    ({"y": ["ash"] * 20}, "y has only one class.*'ash'"),
    ({"y": X[:, 0]}, "Invalid y.*continuous"),
    ({"y": np.column_stack([Y, Y + 1])}, "Invalid y.*1d"),
    ({"y": ["ash", "birch", None, "ash"] * 5}, "Invalid y.*missing label"),
    ({"y": pl.Series(["ash", "birch", None, "ash"] * 5)}, "Invalid y.*missing label"),
    ({"y": pd.Series(["ash", "birch", None, "ash"] * 5, dtype="string")}, "y.*missing label"),
    ({"y": pd.Series(["ash", "birch", None, "ash"] * 5, dtype="category")}, "y.*missing label"),
    ({"y": np.array(["ash", 1] * 10, dtype=object)}, "Invalid y.*mixes"),
]


@pytest.mark.parametrize(("change", "message"), BAD_LABELS, ids=[row[1] for row in BAD_LABELS])
def test_bad_labels(change, message):
    for fit in ways_to_fit(classifiers_only=True):
        with pytest.raises(ValueError, match=message):
            fit(**{"X": X, "y": Y} | change)


def test_one_class_with_weight_is_refused_by_all_but_a_plain_fit():
    """That one goes on, as bagging needs."""
    for fit in ways_to_fit(classifiers_only=True):
        if not isinstance(getattr(fit, "__self__", None), PenalizedClassifier):
            with pytest.raises(ValueError, match="y has only one class with any weight"):
                fit(X=X, y=Y, sample_weight=Y)


def test_a_pipeline_is_refused_bad_labels_and_weights_too():
    pipeline = make_pipeline(StandardScaler(), regtune.LinearSVC())
    for function in FUNCTIONS:
        with pytest.raises(ValueError, match="X and y have inconsistent"):
            function(pipeline, X, Y[1:])
        with pytest.raises(ValueError, match="sample_weight must not be negative"):
            function(pipeline, X, Y, sample_weight=-np.ones(20))


BAD_PARAMETERS = {
    "C": [0, -1, np.nan, "l2", None, [1, 2], True],
    "alpha": [-1, np.nan, np.inf, "auto", None, [1, 2, 3]],
    "Cs": [0, [1, 0], [], [[1, 2]], "auto", [np.nan], 0.5],
    "alphas": [0, [1, -1], [], "auto", [np.inf]],
    "l1_ratio": [-0.1, 1.1, np.nan, "half"],
    "l1_ratios": [[], [0.5, 2]],
    "penalty": ["l3", 1],
    "loss": ["log"],
    "multi_class": ["crammer_singer"],
    "tol": [-1, np.nan, None],
    "max_iter": [0, 2.5],
    "eps": [0, 2],
    "penalty_factors": [[1, 1], [1, 1, 1, 1, -1], [1, 1, 1, 1, np.nan]],
    "class_weight": ["even", {0: -1}, {7: 2}, {0: 0, 1: 0}, [1, 2]],
    "cv": [1, 21, 2.5, "five", [], [(np.arange(10), [20])], [([], [0])], [1, 2, 3]],
    "scoring": ["acuracy", 3, [], ["r2", 3]],
    "rule": ["2se", 1],
    "size_exponent": [np.nan, "one"],
    "subsample": [0, 1.5, 21, "half"],
    "n_jobs": [0, 1.5],
    "random_state": [-1, "seed"],
    "refit": ["no"],
} | dict.fromkeys(
    [
        *("fit_intercept", "standardize", "positive", "warm_start", "penalize_intercept"),
        *("alpha_per_target", "store_cv_results", "use_legacy_attributes", "progress"),
    ],
    ("no",),
)


@pytest.mark.parametrize("name", BAD_PARAMETERS)
def test_bad_parameter(name):
    kinds = [kind for kind in ESTIMATORS if name in kind().get_params()]
    if name in ("n_jobs", "random_state"):  # The plain estimators make no use of them.
        kinds = [kind for kind in kinds if hasattr(kind, "cv")]
    assert kinds
    for kind in kinds:
        is_optional = kind().get_params()[name] is None
        for value in (each for each in BAD_PARAMETERS[name] if not (each is None and is_optional)):
            with pytest.raises(ValueError, match=rf"\b{name}\b"):
                kind(**{name: value}).fit(X, Y)


def test_more_folds_than_rows_says_how_many_there_are():
    with pytest.raises(ValueError, match=r"cv=21 asks for more folds than there are rows.*20"):
        regtune.tune(regtune.Lasso(), X, Y, cv=21)
    with pytest.raises(ValueError, match=r"cv=5 asks for more folds than there are groups.*2"):
        regtune.tune(regtune.Lasso(), X, Y, groups=Y)


BAD_OPTIONS = {
    "grid": [0, 2.5, [], [1, -1], "auto", None, [[1], [2, 3]]],
    "groups": [np.arange(19), np.ones((20, 2)), having(np.arange(20), np.nan), [1, None] * 10],
    "fractions": [(), 0.5, (0.5, 1.0), (0.95,), (0.01,), ("a",), [[0.1], [0.2, 0.3]]],
    "n_splits": [0, 2.5],
    "test_size": [0, 0.9, 1.5, "tenth", np.nan],
}


@pytest.mark.parametrize("name", BAD_OPTIONS)
def test_bad_option_of_a_function(name):
    functions = [function for function in FUNCTIONS if name in function.__kwdefaults__]
    assert functions
    for function in functions:
        is_optional = function.__kwdefaults__[name] is None
        for value in (each for each in BAD_OPTIONS[name] if not (each is None and is_optional)):
            with pytest.raises(ValueError, match=rf"\b{name}\b"):
                function(regtune.LinearSVC(), X, Y, **{name: value})


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.Lasso(),
        regtune.LinearRegression(),
        regtune.LassoCV(),
        regtune.Lasso,
        regtune.LogisticRegression(penalty=None),
        make_pipeline(StandardScaler()),
        None,
    ],
    ids=repr,
)
def test_an_estimator_with_nothing_to_tune(estimator):
    for function in FUNCTIONS:
        with pytest.raises(ValueError, match=r"^estimator "):
            function(estimator, X, Y)


def malformed(form, attribute, change):
    matrix = sparse.csr_array(X).asformat(form)
    setattr(matrix, attribute, change(getattr(matrix, attribute)))
    return matrix


@pytest.mark.parametrize(
    ("form", "attribute", "change"),
    [
        ("csr", "indices", lambda indices: indices + 1),
        ("csc", "indices", lambda indices: indices - 1),
        ("csr", "indices", lambda indices: indices[:-1]),
        ("csr", "indices", lambda indices: indices / 2),
        ("csc", "indptr", lambda pointers: pointers[:-1]),
        ("csr", "indptr", lambda pointers: pointers * 2),
        ("csr", "indptr", lambda pointers: having(pointers, 0, int)),
        ("csr", "data", lambda data: data[:-1]),
        ("coo", "row", lambda rows: rows + 1),
        ("coo", "data", lambda data: data[:-1]),
        ("bsr", "indices", lambda indices: indices + 5),
        ("lil", "rows", lambda rows: sparse.lil_array(np.pad(X, ((0, 0), (1, 0)))).rows),
    ],
)
def test_malformed_sparse_structure(form, attribute, change):
    for fit in ways_to_fit():
        with pytest.raises(ValueError, match=r"Invalid X.*sparse"):
            fit(malformed(form, attribute, change), Y)

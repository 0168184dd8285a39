import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import optimize, sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import lars_path
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from benchmarks.evaluation import Design, selections
from regtune import Lasso, LogisticRegression, Ridge, stability
from regtune.evaluation.false_selections import Bound, chance_of_passing
from regtune.selection.dependence import Dependence
from regtune.selection.splits import Splits

X, Y = Design(80, 40, 3, 1.0).draw(0)
TRUE = [0, 19, 39]
ROWS = np.arange(80)


def test_frequencies_equal_those_of_scikit_learns_paths():
    grid, counts = np.geomspace(3, 0.05, 35), np.zeros(40)
    for train, _ in Dependence(seed=3).halves(ROWS, None, 5):
        centred = X[train] - X[train].mean(axis=0), Y[train] - Y[train].mean()
        # The exact path says in which order the columns enter.
        entered = np.cumsum(lars_path(*centred, method="lasso")[2] != 0, axis=1) > 0
        counts += entered[:, entered.sum(axis=0) <= 6][:, -1]
    options = {"n_subsamples": 10, "max_selected": 6, "grid": grid, "random_state": 3}
    for matrix, n_jobs in [(X, None), (sparse.csr_matrix(X), 2)]:
        found = stability(Lasso(tol=1e-12), matrix, Y, n_jobs=n_jobs, **options)
        np.testing.assert_array_equal(found.frequency, counts / 10)
        assert found.mean_selected == counts.sum() / 10


@pytest.mark.parametrize("share", [0.02, 0.2, 0.5])
def test_no_distribution_with_one_mode_breaks_the_bound(share):
    n_pairs = 12
    both, steps = np.arange(n_pairs + 1) / n_pairs, np.diff(np.eye(n_pairs + 1), axis=0)
    for count in range(n_pairs + 1, 2 * n_pairs + 1):
        threshold, bound = (
            count / (2 * n_pairs),
            chance_of_passing(np.array([share]), count, n_pairs),
        )
        # A column with this frequency is in both halves of at least 2 × threshold − 1 of the pairs.
        tail = 1.0 * (both >= 2 * threshold - 1 - 1e-9)
        for mode in range(n_pairs + 1):
            shape = np.vstack([-steps[:mode], steps[mode:], both])
            limits = np.append(np.zeros(n_pairs), share**2)
            worst = optimize.linprog(-tail, shape, limits, [np.ones(n_pairs + 1)], [1])
            assert not worst.success or -worst.fun <= bound[0] + 1e-9


def test_chances_are_those_of_the_largest_of_normal_draws():
    scales = np.geomspace(1, 3, 200)
    draws = np.abs(np.random.default_rng(0).normal(size=(10_000, 200))) * scales
    is_among_largest = (-draws).argsort().argsort() < 20
    chances = Bound(scales, 50, 1).chances(20)
    np.testing.assert_allclose(chances, is_among_largest.mean(axis=0), atol=0.025)


def test_the_bound_holds_where_a_few_columns_are_in_larger_units():
    scales = np.where(np.arange(400) < 20, 100, 1)
    draws = (Design(80, 400, 0, 0.0).draw(seed) for seed in range(5))
    found = [stability(Lasso(), X * scales, y, n_subsamples=20) for X, y in draws]
    assert np.mean([len(each.selected) for each in found]) <= 1
    assert re.search("in effect (19|20) of them compete", repr(found[0]))


def test_it_keeps_its_bound_and_finds_true_columns():
    options = {"n_subsamples": 40, "grid": 50}
    true, false = selections(Lasso(), Design(100, 200, 4, 0.8, 0.5), 8, **options)
    assert true >= 3.5
    assert false <= 1
    assert selections(Lasso(), Design(60, 200, 0, 0.0), 8, **options)[1] <= 1


def test_permuted_labels_give_few_stable_genes(shared):
    genes = np.load(shared / "data/wide/NCI60data.npy")
    melanoma = pd.read_csv(shared / "data/wide/NCI60labs.csv").iloc[:, -1] == "MELANOMA"
    model, random = LogisticRegression(l1_ratio=1, standardize=True), np.random.default_rng(0)
    labels = [random.permutation(melanoma) for _ in range(3)]
    counts = [len(stability(model, genes, y, n_subsamples=20, grid=30).selected) for y in labels]
    assert np.mean(counts) <= 1


def test_halves_are_complementary_and_keep_groups_and_classes():
    classes, groups = 1 * (np.arange(80) < 16), np.arange(80) // 4
    halves = list(Dependence(groups).halves(ROWS, classes, 3))
    assert len({tuple(train) for train, _ in halves}) == 6
    for (first, _), (second, _) in zip(halves[::2], halves[1::2], strict=True):
        assert sorted([*first, *second]) == list(range(80))
        assert not set(groups[first]) & set(groups[second])
        assert classes[first].sum() == 8


def test_columns_that_enter_between_two_values_of_the_grid_are_taken_in_their_order():
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 20))
    y = X[:, :5] @ [1, 1.5, 2, 2.5, 3] + random.normal(size=5000)
    found = stability(Lasso(), X, y, grid=[10, 0.5], max_selected=3, n_subsamples=20)
    assert found.frequency.tolist() == [0, 0, 1, 1, 1] + [0] * 15


def test_given_folds_stay_whole_in_the_halves():
    with pytest.raises(ValueError, match="at least 4 folds; there are 3"):
        stability(Lasso(), X, Y, cv=ROWS % 3)
    for train, _ in Dependence(folds=ROWS % 8).halves(ROWS, None, 3):
        assert set(np.bincount(train % 8)) == {0, 10}


def test_time_order_makes_blocks():
    forward = Dependence().revealed_by(Splits(TimeSeriesSplit(3).split(X), np.ones(80)), False)
    for train, _ in forward.halves(ROWS, None, 3):
        assert set(np.bincount(train // 10)) == {0, 10}
    assert list(stability(Lasso(), X, Y, cv=TimeSeriesSplit(3)).selected) == TRUE


def test_a_way_of_choosing_ends_the_grid():
    noise = np.random.default_rng(1).normal(size=80)
    free, tuned = (stability(Lasso(), X, noise, **each) for each in ({}, {"rule": "1se"}))
    assert tuned.mean_selected < free.mean_selected


def test_offsets_and_weights_follow_their_rows():
    assert list(stability(Lasso(), X, Y, offset=X[:, 0]).selected) == TRUE[1:]
    spoiled, weight = np.append(Y, 50 * X[:, 5]), np.repeat([1, 0], 80)
    found = stability(Lasso(), np.vstack([X, X]), spoiled, sample_weight=weight)
    np.testing.assert_array_equal(found.frequency, stability(Lasso(), X, Y).frequency)


def test_columns_that_do_not_compete_neither_count_nor_pass():
    padded = np.column_stack([X, np.ones((80, 500))])
    assert stability(Lasso(), padded, Y).threshold == stability(Lasso(), X, Y).threshold
    found = stability(Lasso(penalty_factors=1.0 * (np.arange(40) != 7)), X, Y)
    assert (found.frequency[7], list(found.selected)) == (1, TRUE)


def test_a_vectorizers_columns_are_matched_by_name():
    random, y = np.random.default_rng(0), np.arange(60) % 2
    texts = [" ".join(f"w{j}" for j in random.integers(150, size=4)) + " zest" * k for k in y]
    found = stability(make_pipeline(CountVectorizer(), Lasso()), texts, y, n_subsamples=10, grid=20)
    assert found.selected_names == ("zest",)


def test_the_result_shows_itself():
    found = stability(Lasso(), pd.DataFrame(X).add_prefix("gene "), Y)
    assert found.selected_names == ("gene 0", "gene 19", "gene 39")
    assert repr(found).count("selected") == found._repr_html_().count("selected") == 3
    assert found.to_frame().query("selected")["feature"].to_list() == list(found.selected_names)
    ax = found.plot(Figure().subplots(), top=3)
    assert {label.get_text() for label in ax.get_yticklabels()} == set(found.selected_names)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Ridge(), {}, "an L2 penalty keeps them all"),
        (Lasso(), {"n_subsamples": 7}, "must be even"),
        (Lasso(), {"false_selections": 0}, "no threshold keeps"),
        (Lasso(), {"max_selected": 30}, "lower max_selected"),
        (Lasso(), {"groups": np.arange(80) % 3}, "at least 4 groups"),
    ],
)
def test_bad_input_is_named(model, options, message):
    with pytest.raises(ValueError, match=message):
        stability(model, X, Y, **options)

"""Whether `compare` and `stability` keep their promises, on data where the truth is known.

python -m benchmarks.evaluation coverage [--runs 200]
python -m benchmarks.evaluation stability [--runs 30]
python -m benchmarks.evaluation permuted --data FOLDER [--runs 30]
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import RepeatedKFold, TimeSeriesSplit

from benchmarks.datasets import sentences
from regtune import (
    ElasticNet,
    GridEdgeWarning,
    Lasso,
    LinearSVC,
    LogisticRegression,
    Ridge,
    compare,
    stability,
)


class Design(NamedTuple):
    """Standard normal AR(1) columns, of which evenly spaced ones share a coefficient."""

    n_rows: int
    n_columns: int
    n_true: int
    coefficient: float
    correlation: float = 0.0
    has_classes: bool = False

    @property
    def true(self):
        return np.linspace(0, self.n_columns - 1, self.n_true).astype(int)

    def draw(self, seed):
        random = np.random.default_rng(seed)
        X = random.normal(size=(self.n_rows, self.n_columns))
        for j in range(1, self.n_columns):
            X[:, j] = np.sqrt(1 - self.correlation**2) * X[:, j] + self.correlation * X[:, j - 1]
        y = self.coefficient * X[:, self.true].sum(axis=1) + random.normal(size=self.n_rows)
        return X, y > 0 if self.has_classes else y

    def cells(self):
        true = f"{self.n_true} of {self.coefficient:g}" if self.n_true else "none"
        return f"{self.n_rows} × {self.n_columns:,}", true, f"{self.correlation:g}"


def coverage(models, design, runs, **options):
    """The shares of intervals that hold the truth: ours, and a plain paired t; and of "worse".

    The truth is each model's mean over all the runs, which is unbiased for its expected score.
    """
    found = [compare(models, *design.draw(run), cv=3, grid=20, **options) for run in range(runs)]
    truth, outcomes = np.mean([each.mean for each in found], axis=0), []
    for each in found:
        best = each.names.index(each.best)
        for k in set(range(len(models))) - {best}:
            paired = each.assessments[each.names[k]].scores - each.assessments[each.best].scores
            plain = stats.t.ppf(0.975, len(paired) - 1) * stats.sem(paired)
            (low, high), target = each.interval[k], truth[k] - truth[best]
            outcomes.append((low <= target <= high, abs(paired.mean() - target) <= plain, high < 0))
    return np.mean(outcomes, axis=0)


def selections(model, design, runs, **options):
    """The mean numbers of true and of false columns selected."""
    counts = []
    for run in range(runs):
        selected = stability(model, *design.draw(run), random_state=run, **options).selected
        is_true = np.isin(selected, design.true)
        counts.append((is_true.sum(), (~is_true).sum()))
    return np.mean(counts, axis=0)


def permuted(model, X, y, runs):
    """The mean number of columns selected when the labels are shuffled."""
    shuffled = (np.random.default_rng(run).permutation(y) for run in range(runs))
    found = (stability(model, X, labels, random_state=run) for run, labels in enumerate(shuffled))
    return np.mean([len(each.selected) for each in found])


def coverage_rows(runs, _):
    yield "Models", "Outer splits", "Size", "True", "ρ", "Covered", "Plain t", "Called worse"
    two, sparse = {"Ridge": Ridge(), "lasso": Lasso()}, Design(100, 60, 3, 1.0)
    even, folds = Design(100, 30, 10, 0.3, 0.5), ("5 folds", 5)
    classifiers = {"Logistic": LogisticRegression(), "SVM": LinearSVC()}
    for models, (name, outer), design in [
        (two, folds, even),
        (two, folds, sparse),
        (two, folds, Design(100, 30, 0, 0.0)),
        (two, ("5 folds, 3 times", RepeatedKFold(n_repeats=3, random_state=0)), even),
        (two, ("5 forward", TimeSeriesSplit(5)), even),
        (two | {"elastic net": ElasticNet()}, folds, even),
        (classifiers, folds, Design(150, 20, 5, 0.5, 0.5, has_classes=True)),
    ]:
        shares = coverage(models, design, runs, outer=outer)
        yield ", ".join(models), name, *design.cells(), *(f"{share:.1%}" for share in shares)


def stability_rows(runs, _):
    yield "Model", "Size", "True", "ρ", "Allowed", "False", "True found"
    logistic = LogisticRegression(l1_ratio=1)
    for name, model, design, allowed in [
        ("Lasso", Lasso(), Design(100, 1000, 0, 0.0), 1),
        ("Lasso", Lasso(), Design(100, 1000, 5, 1.0), 1),
        ("Lasso", Lasso(), Design(200, 200, 10, 0.4, 0.5), 1),
        ("Lasso", Lasso(), Design(200, 200, 10, 0.4, 0.5), 5),
        ("Lasso", Lasso(), Design(100, 500, 5, 0.6, 0.9), 1),
        ("Lasso", Lasso(), Design(200, 20, 3, 0.5), 1),
        ("L1 logistic", logistic, Design(200, 500, 5, 1.0, has_classes=True), 1),
    ]:
        true, false = selections(model, design, runs, false_selections=allowed)
        yield name, *design.cells(), allowed, f"{false:.2f}", f"{true:.1f}"


def permuted_rows(runs, folder):
    yield "Data", "Standardized", "Runs", "Permuted labels", "True labels"
    labels = (folder / "wide" / "NCI60labs.csv").read_text().split()[1:]
    genes = np.load(folder / "wide" / "NCI60data.npy"), np.array(["MELANOMA" in s for s in labels])
    texts, mood = sentences(folder)
    words = TfidfVectorizer(min_df=2).fit_transform(texts[::10]), mood[::10]
    for name, (X, y), count in [
        ("NCI60, melanoma", genes, runs),
        ("Film reviews, TF-IDF", words, max(runs // 3, 1)),
    ]:
        for standardize in (True, False):
            model = LogisticRegression(l1_ratio=1, standardize=standardize)
            false, found = permuted(model, X, y, count), len(stability(model, X, y).selected)
            size = f"{name}, {X.shape[0]:,} × {X.shape[1]:,}"
            yield size, "yes" if standardize else "no", count, f"{false:.2f}", found


def main():
    tables = {"coverage": coverage_rows, "stability": stability_rows, "permuted": permuted_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--data", type=Path, help="the folder of public data sets")
    arguments = parser.parse_args()
    if arguments.table == "permuted" and arguments.data is None:
        parser.error("permuted needs --data")
    runs = arguments.runs or (200 if arguments.table == "coverage" else 30)
    warnings.simplefilter("ignore", GridEdgeWarning)
    for k, row in enumerate(tables[arguments.table](runs, arguments.data)):
        print("|", " | ".join(map(str, row)), "|", flush=True)
        if k == 0:
            print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()

"""Draw the pictures of the manual, and print the numbers quoted beside them.

python docs/figures/make.py [regularization] [study] [false-peak] [terms] [report]
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image
from sklearn import svm
from sklearn.datasets import load_diabetes, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit

import regtune
from regtune import plot

FOLDER = Path(__file__).parent
IRIS_MODEL = regtune.LinearSVC(loss="hinge", penalize_intercept=True)
IRIS_GRID = np.logspace(-1, 2, 30)


@contextmanager
def panels(name: str, count: int = 2, **options: Any) -> Iterator[Any]:
    """Yield the axes of a figure, and then save it."""
    figure = Figure(figsize=(9.5 if count > 1 else 6, 4.1), layout="constrained")
    yield figure.subplots(1, count, **options)
    file = FOLDER / f"{name}.png"
    figure.savefig(file, dpi=110)
    reduce_colours(file)


def reduce_colours(file: Path) -> None:
    """A palette makes the file far smaller."""
    image = Image.open(file).convert("RGB").quantize(256, kmeans=1, dither=Image.Dither.NONE)
    image.save(file, optimize=True)


def draw_projection(ax: Any) -> None:
    """With two rows and one column, the whole space fits on the page."""
    column, y = np.array([2.0, 1.0]), np.array([2.0, 3.0])
    fitted = regtune.hat_matrix(column[:, None]) @ y
    ax.axline((0, 0), column, color="0.7", label="every Xβ")
    for tip, color, label in [(y, "C0", "y"), (fitted, "C2", "the fit, Hy")]:
        ax.plot([0, tip[0]], [0, tip[1]], "-o", markevery=[1], color=color, label=label)
    ax.plot(*np.transpose([fitted, y]), "--", color="C3", zorder=1, label="the residual")
    along, up = (0.25 * side / np.linalg.norm(side) for side in (-fitted, y - fitted))
    ax.plot(*(fitted + np.array([along, along + up, up])).T, color="0.3", linewidth=0.8)
    ax.set(aspect="equal", xlim=(-0.4, 4.6), ylim=(-0.4, 3.4), xlabel="row 0", ylabel="row 1")
    ax.set_title("Two rows and one column")
    ax.legend(loc="lower right", fontsize="small")


def regularization() -> None:
    X, y = load_diabetes(return_X_y=True, as_frame=True)
    with panels("projection") as (left, right):
        draw_projection(left)
        leverage = regtune.hat_matrix(np.column_stack([np.ones(len(y)), X])).diagonal()
        right.plot(leverage, ".", markersize=4)
        right.set(xlabel="row", ylabel="diagonal of H")
        right.set_title(f"Diabetes: the leverages sum to {leverage.sum():.0f}")
    with panels("spectrum", 1) as ax:
        plot.spectrum(regtune.ridge_spectrum(X, alpha=0.5), ax=ax)
    with panels("paths", sharey=True) as (left, right):
        ridge = regtune.fit_path(regtune.Ridge(), X, y, grid=np.geomspace(1e-4, 1e3, 100))
        lasso = regtune.fit_path(regtune.Lasso(), X, y, grid=np.geomspace(1e-4, 10, 200))
        ridge.plot(left).set_title("Ridge")
        lasso.plot(right).set(title="Lasso", ylabel="")
    with panels("geometry") as axes:
        plot.penalty_geometry(axes=axes)
    with panels("cross-validation") as (left, right):
        plot.folds(5, X, ax=left)
        regtune.tune(regtune.Lasso(), X, y, cv=5, rule="1se").plot(right)
    with panels("tuning") as (left, right):
        unscaled = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        tuning = regtune.tune(regtune.Lasso(standardize=True), *unscaled)
        tuning.plot(left)
        plot.coefficient_path(tuning, ax=right)


def iris_sepals() -> tuple[Any, np.ndarray]:
    iris = load_iris(as_frame=True)
    return iris.data.iloc[:, :2], iris.target_names[iris.target]


def iris_study(**options: Any) -> regtune.ScalingStudy:
    X, y = iris_sepals()
    return regtune.scaling_study(IRIS_MODEL, X, y, grid=IRIS_GRID, random_state=1, **options)


def study() -> None:
    result = iris_study()
    print(result, f"se at the best: {result.se[range(3), result.mean.argmax(axis=1)]}", sep="\n")
    with panels("study", sharey=True) as axes:
        result.plot(axes)
    with panels("regions", sharey=True) as axes:
        plot.compare_regions(result, *iris_sepals(), axes=axes)


def objective(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """What both libraries minimize, summed over the one-vs-rest problems."""
    margins = np.where(y[:, None] == model.classes_, 1, -1) * model.decision_function(X)
    penalty = (np.sum(model.coef_**2) + np.sum(model.intercept_**2)) / 2
    return model.C * np.maximum(1 - margins, 0).sum() + penalty


def liblinear_fits(grid: np.ndarray, fraction: float, max_iter: int) -> np.ndarray:
    """Accuracy, passes and the objective's relative excess, each of shape (splits, grid)."""
    X, y = map(np.asarray, iris_sepals())
    splits = ShuffleSplit(250, train_size=fraction, test_size=0.1, random_state=1)
    records = []
    for train, test in splits.split(X):
        rows = X[train], y[train]
        optima = regtune.fit_path(IRIS_MODEL, *rows, grid=grid)
        for k, C in enumerate(optima.grid):
            model = svm.LinearSVC(C=C, loss="hinge", tol=1e-3, max_iter=max_iter, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(*rows)
            excess = objective(model, *rows) / objective(optima.estimator(k), *rows) - 1
            records.append([model.score(X[test], y[test]), model.n_iter_, excess])
    return np.transpose(records).reshape(3, -1, len(grid))


def false_peak(fraction: float = 0.7, max_iter: int = 1000) -> None:
    accuracy, passes, excess = liblinear_fits(IRIS_GRID, fraction, max_iter)
    curves = {
        "regtune, converged": iris_study(fractions=[fraction]).mean[0],
        f"scikit-learn, at most {max_iter:,} passes": accuracy.mean(axis=0),
    }
    with panels("false-peak", sharex=True) as (left, right):
        for label, mean in curves.items():
            best = int(mean.argmax())
            left.semilogx(IRIS_GRID, mean, "-o", markevery=[best], label=label)
            print(f"{label}: {mean[best]:.3f} at C = {IRIS_GRID[best]:.3g}, last {mean[-1]:.3f}")
        left.set(xlabel="C", ylabel="tuning score (accuracy)", title="The same model and splits")
        left.legend(loc="lower right", fontsize="small")
        right.plot(IRIS_GRID, np.median(excess, axis=0), color="C1")
        right.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        right.set(xlabel="C", ylabel="objective above its minimum (median)")
        right.set_title("How far short the stopped fits fall")
    print(f"{np.sum(passes >= max_iter):,} of {passes.size:,} fits reach max_iter")
    print(f"median excess at the last C: {np.median(excess[:, -1]):.1%}")

    # The control: if stopping early is the cause, the same solver must recover when it runs on.
    accuracy, passes, excess = liblinear_fits(IRIS_GRID[-1:], fraction, max_iter=10_000_000)
    print(f"left to run at the last C: {accuracy.mean():.3f}, median excess", end=" ")
    print(f"{np.median(excess):.2%}, median {np.median(passes):,.0f} passes")


def terms() -> None:
    figure = Figure(figsize=(11, 3.3), layout="constrained")
    plot.terms(regtune.fit("sample:deliveries"), ["hour", "day", "hour × day"], figure)
    figure.savefig(FOLDER / "terms.png", dpi=100)
    reduce_colours(FOLDER / "terms.png")


def report() -> None:
    """The three answers and the terms, as Chromium shows them."""
    file = FOLDER / "report.png"
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        regtune.fit("sample:deliveries", report=page)
        # The chapter between the two is hidden, to keep the picture short.
        hidden = "<style>main > :nth-child(2), main > :nth-child(3) { display: none }</style>"
        page.write_text(page.read_text("utf-8") + hidden, "utf-8")
        flags = ["--headless", "--disable-gpu", "--disable-background-networking"]
        flags += ["--hide-scrollbars", "--window-size=1200,846", f"--user-data-dir={folder}"]
        if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium refuses root otherwise.
            flags.append("--no-sandbox")
        subprocess.run(["chromium", *flags, f"--screenshot={file}", page.as_uri()], check=True)
    reduce_colours(file)


if __name__ == "__main__":
    parts = {"regularization": regularization, "study": study, "false-peak": false_peak}
    parts |= {"terms": terms, "report": report}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        parts[name]()

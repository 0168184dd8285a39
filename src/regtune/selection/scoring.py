"""Scoring a path on held-out rows, with a built-in metric or any scikit-learn scorer."""

import warnings
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from regtune.arrays import Floats
from regtune.data.rows import Data, Rows
from regtune.model import Model
from regtune.selection import metrics
from regtune.selection.metrics import Metric, average
from regtune.selection.splits import Splits
from regtune.solvers.solution import Solution

_BINARY = ("roc_auc", "f1", "precision", "recall", "jaccard")
#: Each also comes averaged over the classes, as in "f1_macro".
_CLASS_FAMILIES = (*_BINARY, "average_precision", "matthews_corrcoef", "top_k_accuracy")
_BLOCK_ENTRIES = 2**22


class StandIns(Protocol):
    """What a scikit-learn scorer needs from the layer that knows about estimators."""

    def stand_in(self, coef: Floats, intercept: Floats) -> Any:
        """One that predicts with these (outputs, features) coefficients."""

    def labels(self, y: Any) -> Any:
        """y as the user gave it."""


@dataclass(frozen=True)
class Scorer:
    name: str
    metric: Metric | None
    function: Any
    stand_ins: StandIns
    #: Whether the truth is the solver's own targets, as for a ridge classifier's squared error.
    on_targets: bool
    #: Whether the score may move in steps, as one that counts rows does.
    is_stepped: bool = False

    @property
    def is_rowwise(self) -> bool:
        """Whether the score is a mean over rows, and so defined on a single one."""
        return self.metric is not None and self.metric.by_row is not None

    def check_test_sets(self, splits: Splits, data: Data, advice: str) -> None:
        """Refuse, before any fit, a test set on which a ranking of the classes is undefined."""
        if self.name.startswith("roc_auc"):
            self.require_every_class(splits, data, advice)

    def require_every_class(self, splits: Splits, data: Data, advice: str) -> None:
        for number, test in enumerate(splits.tests if data.n_classes else ()):
            weights = np.bincount(data.y[test], data.weight[test], data.n_classes)
            if not weights.all():
                absent = self.stand_ins.labels(np.flatnonzero(weights == 0)).tolist()[0]
                raise ValueError(
                    f"scoring={self.name!r} is undefined where the test rows lack class "
                    f"{absent!r}, as in split {number}. {advice}."
                )

    def truth(self, test: Rows) -> Any:
        return test.data.targets(test.rows) if self.on_targets else test.data.y[test.rows]

    def of_solution(self, solution: Solution, test: Rows, by_target: bool = False) -> Floats:
        """(grid, targets), or (grid, 1). A scorer averages the targets unless `by_target`."""
        if self.metric is None and by_target:
            return self._replay(self.truth(test), decide(solution, test), test.weight, by_target)
        if self.metric is None:
            X, y = test.data.X[test.rows], self.truth(test)
            everything = np.arange(X.shape[1])
            coefs = (solution[k : k + 1].coef_for(everything)[0] for k in range(len(solution)))
            fits = zip(coefs, solution.intercept, strict=True)
            return np.array([[self._call(*fit, X, y, test.weight)] for fit in fits])
        # A few grid values at a time, so that many targets need no more memory than they take.
        moments = test.known_moments if self.metric.from_squares else None
        height = len(test.rows) if moments is None else test.data.n_features
        count = max(_BLOCK_ENTRIES // (height * test.data.n_outputs), 1)
        parts = (solution[k : k + count] for k in range(0, len(solution), count))
        if moments is not None and self.metric.from_squares:
            columns = np.arange(test.data.n_features)
            errors = [moments.mean_squared_error(p.coef_for(columns), p.intercept) for p in parts]
            return self.metric.from_squares(np.vstack(errors), moments.yy / moments.total_weight)
        truth = self.truth(test)
        return np.concatenate(
            [self.of_predictions(truth, decide(part, test), test.weight) for part in parts]
        )

    def of_predictions(
        self, truth: Any, f: Floats, weight: Floats, by_target: bool = False
    ) -> Floats:
        if self.metric is None:
            return self._replay(truth, f, weight, by_target)
        if self.metric.by_row is not None:
            return average(self.metric.by_row(truth, f), weight)
        assert self.metric.overall is not None
        return self.metric.overall(truth, f, weight)

    def _replay(self, truth: Any, f: Floats, weight: Floats, by_target: bool) -> Floats:
        """Score stored predictions, by handing them as X to a model that returns its input."""
        if by_target:
            targets = (slice(t, t + 1) for t in range(f.shape[2]))
            return np.hstack(
                [self._replay(truth[:, t], f[:, :, t], weight, False) for t in targets]
            )
        identity, zeros = np.eye(f.shape[2]), np.zeros(f.shape[2])
        columns = f.transpose(1, 0, 2)
        return np.array([[self._call(identity, zeros, X, truth, weight)] for X in columns])

    def _call(self, coef: Floats, intercept: Floats, X: Any, y: Any, weight: Floats) -> float:
        arguments = self.stand_ins.stand_in(coef, intercept), X, self.stand_ins.labels(y)
        if (weight != 1).any():
            try:
                return float(self.function(*arguments, sample_weight=weight))
            except TypeError as error:
                if "sample_weight" not in str(error):
                    raise
                message = f"scoring={self.name} takes no sample_weight, so its scores ignore it."
                warnings.warn(message, UserWarning, stacklevel=1)
        return float(self.function(*arguments))


def decide(solution: Solution, test: Rows) -> Floats:
    """(rows, grid, outputs), without copying more than a block of X."""
    if test.data.is_sparse:
        return solution.decide(test.data.X[test.rows])
    return np.concatenate([solution.decide(test.data.X[test.rows[part]]) for part in test.slices()])


def make_scorer(scoring: Any, model: Model, n_classes: int, stand_ins: StandIns) -> Scorer:
    if scoring is None:
        scoring = model.family.default_scoring
    if callable(scoring):
        name = getattr(scoring, "__name__", "score")
        return Scorer(name, None, scoring, stand_ins, False, is_stepped=n_classes > 0)
    if not isinstance(scoring, str) or scoring not in get_scorer_names():
        raise ValueError(
            "scoring must be a scorer or one of sklearn.metrics.get_scorer_names(); "
            f"got {scoring!r}."
        )
    if model.family.is_quadratic and scoring in metrics.REGRESSION_METRICS:
        return Scorer(scoring, metrics.REGRESSION_METRICS[scoring], None, stand_ins, True)
    for_classes = (
        metrics.CLASSIFICATION_METRICS | metrics.PROBABILITY_METRICS | metrics.BINARY_METRICS
    )
    if (scoring in for_classes or scoring.startswith(_CLASS_FAMILIES)) and not n_classes:
        raise ValueError(f"scoring={scoring!r} is for classifiers, and this is a regression.")
    needs_probability = scoring in metrics.PROBABILITY_METRICS or "roc_auc_ov" in scoring
    if needs_probability and not model.family.has_probabilities:
        raise ValueError(
            f"scoring={scoring!r} needs probabilities; only logistic regression has them."
        )
    if scoring in _BINARY and n_classes > 2:
        raise ValueError(f"scoring={scoring!r} is for two classes, and y has {n_classes}.")
    is_stepped = n_classes > 0 and scoring not in metrics.PROBABILITY_METRICS
    return Scorer(
        scoring, for_classes.get(scoring), get_scorer(scoring), stand_ins, False, is_stepped
    )

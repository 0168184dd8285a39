"""Scoring a path on held-out rows, with a built-in metric or any scikit-learn scorer."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names

from regtune.arrays import Floats
from regtune.data.inputs import take_rows
from regtune.data.rows import Data, Rows
from regtune.model import Model
from regtune.selection import metrics
from regtune.selection.folds import Fold
from regtune.selection.metrics import Metric
from regtune.selection.splits import Splits
from regtune.solvers.solution import Solution

_BINARY = ("roc_auc", "f1", "precision", "recall", "jaccard")
#: Each also comes averaged over the classes, as in "f1_macro".
_CLASS_FAMILIES = (*_BINARY, "average_precision", "matthews_corrcoef", "top_k_accuracy")
_BLOCK_ENTRIES = 2**22


class StandIns(Protocol):
    """What a scikit-learn scorer needs from the layer that knows about estimators."""

    @property
    def is_classifier(self) -> bool: ...

    def stand_in(self, coef: Floats, intercept: Floats) -> Any:
        """One that predicts with these (outputs, features) coefficients."""

    def labels(self, y: Any) -> Any:
        """y as the user gave it."""


@dataclass(frozen=True)
class Scorer:
    name: str
    metric: Metric
    stand_ins: StandIns
    #: A scorer of the user's own, which is shown the model and X wherever there is one fit.
    function: Any = None
    #: Whether the truth is the solver's own targets, as for a ridge classifier's squared error.
    on_targets: bool = False
    #: Whether the score may move in steps, as one that counts rows does.
    is_stepped: bool = False
    #: Whether test sets of one row are scored together, because it means nothing on each.
    is_pooled: bool = False
    #: Whether a scorer that would average the targets is given one at a time.
    by_target: bool = False

    @property
    def is_rowwise(self) -> bool:
        """Whether the score is a mean over rows, and so defined on a single one."""
        return self.metric.by_row is not None

    def for_test_sets_of(self, smallest: int) -> Self:
        return replace(self, is_pooled=smallest == 1 and not self.is_rowwise)

    def check_test_sets(self, splits: Splits, data: Data, advice: str) -> None:
        """Refuse, before any fit, a test set on which a ranking of the classes is undefined."""
        if self.name.startswith("roc_auc"):
            self.require_every_class(splits, data, advice)

    def require_every_class(self, splits: Splits, data: Data, advice: str) -> None:
        for number, test in enumerate(
            splits.tests if data.n_classes and not self.is_pooled else ()
        ):
            weights = np.bincount(data.y[test], data.weight[test], data.n_classes)
            if not weights.all():
                absent = self.stand_ins.labels(np.flatnonzero(weights == 0)).tolist()[0]
                raise ValueError(
                    f"scoring={self.name!r} is undefined where the test rows lack class "
                    f"{absent!r}, as in split {number}. {advice}."
                )

    def truth(self, test: Rows) -> Any:
        return test.data.targets(test.rows) if self.on_targets else test.data.y[test.rows]

    def of_fit(self, path: Solution, fold: Fold) -> Floats:
        """(grid, targets), or (grid, 1) where the targets are not scored apart."""
        test, data = fold.test, fold.test.data
        if self.function is not None and not self.by_target and data.offset is None:
            X = data.X[test.rows] if fold.frame is None else take_rows(fold.frame, test.rows)
            everything, y = np.arange(data.n_features), self.truth(test)
            coefs = (path[k : k + 1].coef_for(everything)[0] for k in range(len(path)))
            call = partial(_call, self.function, self.stand_ins, X, y, test.weight)
            return np.array(list(map(call, coefs, path.intercept)))[:, None]
        if self.metric.from_squares and (moments := test.known_moments) is not None:
            errors = metrics.error_from_moments(moments, path)
            if errors is not None:
                return self.metric.from_squares(errors, moments.yy / moments.total_weight)
        # A few grid values at a time, so that many targets need no more memory than they take.
        count, truth = max(_BLOCK_ENTRIES // (len(test.rows) * data.n_outputs), 1), self.truth(test)
        parts = (
            path[k : k + count] if count < len(path) else path for k in range(0, len(path), count)
        )
        return np.concatenate(
            [self.of_predictions(truth, decide(part, test), test.weight) for part in parts]
        )

    def of_predictions(self, truth: Any, f: Floats, weight: Floats) -> Floats:
        if not self.by_target:
            return self.metric.of(truth, f, weight)
        targets = (slice(t, t + 1) for t in range(f.shape[2]))
        return np.hstack([self.metric.of(truth[:, t], f[:, :, t], weight) for t in targets])


def decide(path: Solution, test: Rows) -> Floats:
    """f as (rows, grid, outputs), without copying more than a block of X."""
    data = test.data
    parts = [slice(None)] if data.is_sparse else test.slices()
    blocks = [path.decide(data.X[test.rows[part]]) for part in parts]
    f = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
    if data.offset is not None:
        f += data.offset[test.rows, None]
    return f


def make_scorer(scoring: Any, model: Model, n_classes: int, stand_ins: StandIns) -> Scorer:
    if scoring is None:
        scoring = model.family.default_scoring
    if callable(scoring):
        name, metric = getattr(scoring, "__name__", "score"), _replaying(scoring, stand_ins)
        return Scorer(name, metric, stand_ins, scoring, is_stepped=n_classes > 0)
    if not isinstance(scoring, str) or scoring not in get_scorer_names():
        raise ValueError(
            "scoring must be a scorer or one of sklearn.metrics.get_scorer_names(); "
            f"got {scoring!r}."
        )
    if model.family.is_quadratic and scoring in metrics.REGRESSION_METRICS:
        return Scorer(scoring, metrics.REGRESSION_METRICS[scoring], stand_ins, on_targets=True)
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
    metric = for_classes.get(scoring) or _replaying(get_scorer(scoring), stand_ins)
    is_stepped = n_classes > 0 and scoring not in metrics.PROBABILITY_METRICS
    return Scorer(scoring, metric, stand_ins, is_stepped=is_stepped)


def _replaying(function: Any, stand_ins: StandIns) -> Metric:
    return Metric(overall=partial(_replay, function, stand_ins))


def _replay(function: Any, stand_ins: StandIns, truth: Any, f: Floats, weight: Floats) -> Floats:
    """Score stored predictions, by handing them as X to a model that returns its input."""
    identity = np.eye(f.shape[2]), np.zeros(f.shape[2])
    columns = f.transpose(1, 0, 2)
    return np.array([[_call(function, stand_ins, X, truth, weight, *identity)] for X in columns])


def _call(
    function: Any, stand_ins: StandIns, X: Any, y: Any, weight: Floats, *fit: Floats
) -> float:
    arguments = stand_ins.stand_in(*fit), X, stand_ins.labels(y)
    if (weight != 1).any():
        try:
            return float(function(*arguments, sample_weight=weight))
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            name = getattr(function, "__name__", function)
            message = f"scoring={name} takes no sample_weight, so its scores ignore it."
            warnings.warn(message, UserWarning, stacklevel=1)
    return float(function(*arguments))

"""Scoring a path on held-out rows, with a built-in metric or any scikit-learn scorer."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Protocol, Self

import numpy as np
import sklearn.metrics
from sklearn.metrics import get_scorer, get_scorer_names

from regtune.common.arrays import Floats
from regtune.common.notices import warn
from regtune.common.wording import listed
from regtune.data.inputs import take_rows
from regtune.data.rows import Data, Rows
from regtune.families.family import Family
from regtune.model import Model
from regtune.selection import metrics
from regtune.selection.metrics import Metric
from regtune.selection.splits import Fold, Splits
from regtune.solvers.solution import Solution

#: The family's own deviance, whichever it is.
DEVIANCE = "neg_mean_deviance"
NEG_BRIER = "neg_brier_score"

_FOR_PROBABILITIES = metrics.PROBABILITY_METRICS | metrics.SKILL_METRICS
_FOR_CLASSES = metrics.CLASSIFICATION_METRICS | metrics.BINARY_METRICS | _FOR_PROBABILITIES
_BINARY = ("roc_auc", *metrics.HIT_RATES)
#: Each also comes averaged over the classes, as in "f1_macro".
_CLASS_FAMILIES = (*_BINARY, "average_precision", "matthews_corrcoef", "top_k_accuracy")
_BLOCK_ENTRIES = 2**22
_scorer_names = cache(get_scorer_names)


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
    #: Further arguments of `function`. Those with an entry for each row follow the test rows.
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_rowwise(self) -> bool:
        """Whether the score is defined on a single row, as a mean over rows is."""
        return self.metric.by_row is not None or self.metric.is_joint

    @property
    def is_ranking(self) -> bool:
        """Whether it sees only the order of the predictions, and not their size."""
        return self.name in ("roc_auc", "average_precision")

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
        test = fold.test
        data = fold.test.data
        if self.function is not None and not self.by_target and data.offset is None:
            X = data.X[test.rows] if fold.frame is None else take_rows(fold.frame, test.rows)
            everything = np.arange(data.n_features)
            y = self.truth(test)
            coefs = (path[k : k + 1].coef_for(everything)[0] for k in range(len(path)))
            named = {
                name: take_rows(given, test.rows)
                if np.shape(given)[:1] == data.weight.shape
                else given
                for name, given in self.metadata.items()
            }
            weight = np.ones(1) if "sample_weight" in named else test.weight
            call = partial(_call, self.function, self.stand_ins, X, y, weight, **named)
            return np.array(list(map(call, coefs, path.intercept)))[:, None]
        if self.metric.from_squares and (moments := test.known_moments) is not None:
            errors = metrics.error_from_moments(moments, path)
            if errors is not None:
                return self.metric.from_squares(errors, moments.yy / moments.total_weight)
        # A few grid values at a time, so that many targets need no more memory than they take.
        height = len(test.rows) + self.metric.is_joint * len(fold.train.rows)
        count = max(_BLOCK_ENTRIES // (height * data.n_outputs), 1)
        if count < len(path):
            parts = (path[k : k + count] for k in range(0, len(path), count))
            return np.concatenate([self.of_fit(part, fold) for part in parts])
        if self.metric.is_joint:
            return metrics.without_overflow(self._added_by_test, path, fold)
        return self.of_predictions(self.truth(test), decide(path, test), test.weight)

    def _added_by_test(self, path: Solution, fold: Fold) -> Floats:
        assert self.metric.added is not None
        train, test = fold.train, fold.test
        truth = np.concatenate([self.truth(train), self.truth(test)])
        f = np.concatenate([decide(path, train), decide(path, test)])
        weight = np.concatenate([train.weight, test.weight])
        before = np.concatenate([train.weight, np.zeros(len(test.weight))])
        return self.metric.added(truth, weight, before, f) / test.total_weight

    def of_predictions(self, truth: Any, f: Floats, weight: Floats) -> Floats:
        if not self.by_target or self.name in metrics.REGRESSION_METRICS:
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
    family = model.family
    is_classifier = stand_ins.is_classifier
    scoring = family.default_scoring if scoring is None else scoring
    counts_trials = family.has_probabilities and not n_classes
    if callable(scoring):
        _refuse_metric(scoring)
        name = getattr(scoring, "__name__", "score")
        metric = _replaying(scoring, stand_ins)
        if counts_trials:
            return Scorer(name, metrics.on_shares(metric), stand_ins, is_stepped=True)
        return Scorer(name, metric, stand_ins, scoring, is_stepped=is_classifier)
    if isinstance(scoring, str) and scoring in family.rankings():
        metric = metrics.ranking(family.rankings()[scoring])
        return Scorer(scoring, metric, stand_ins, on_targets=True, is_stepped=True)
    if family.couples_rows and scoring == NEG_BRIER:
        return Scorer(NEG_BRIER, metrics.CENSORED_BRIER, stand_ins, on_targets=True)
    if not isinstance(scoring, str) or not (
        scoring in (DEVIANCE, family.default_scoring) or scoring in _scorer_names()
    ):
        raise ValueError(
            f"scoring must be a scorer, {DEVIANCE!r}, one of sklearn.metrics.get_scorer_names(), "
            f"or a list of those; got {scoring!r}."
        )
    if family.is_quadratic and scoring in metrics.REGRESSION_METRICS:
        return Scorer(scoring, metrics.REGRESSION_METRICS[scoring], stand_ins, on_targets=True)
    if not is_classifier or scoring == DEVIANCE:
        return Scorer(scoring, _for_numbers(scoring, family, stand_ins), stand_ins, on_targets=True)
    is_probable = scoring in _FOR_PROBABILITIES
    if (is_probable or "roc_auc_ov" in scoring) and not family.has_probabilities:
        raise ValueError(
            f"scoring={scoring!r} needs probabilities; only logistic regression has them."
        )
    metric = _for_classes(scoring, 2 if counts_trials else n_classes, stand_ins)
    metric = metrics.on_shares(metric) if counts_trials else metric
    return Scorer(scoring, metric, stand_ins, is_stepped=not is_probable)


def check_comparable(scoring: Any, families: set[Family]) -> None:
    """Refuse a score that would mean something else for each of these families."""
    if len(families) == 1 or callable(scoring):
        return
    names = {scoring or family.default_scoring for family in families}
    own = {DEVIANCE, *(family.default_scoring for family in families)} - {*_scorer_names()}
    if len(names) > 1 or names & own:
        raise ValueError(
            "vary changes the loss, and each variant would be scored by its own, so their scores "
            "cannot be compared. Pass one scoring for all, such as 'neg_mean_absolute_error'."
        )


def _for_numbers(scoring: str, family: Family, stand_ins: StandIns) -> Metric:
    is_known = scoring in metrics.REGRESSION_METRICS
    if scoring == DEVIANCE or (scoring == family.default_scoring and not is_known):
        return metrics.deviance(family)
    if scoring in _FOR_CLASSES or scoring.startswith(_CLASS_FAMILIES):
        raise ValueError(f"scoring={scoring!r} is for classifiers, and this is a regression.")
    if family.couples_rows:
        raise ValueError(
            f"scoring={scoring!r} needs a prediction of y, and this model only ranks the rows. "
            f"Leave scoring out, or pass {listed([*family.rankings(), NEG_BRIER])} or a scorer."
        )
    if is_known:
        return metrics.on_means(metrics.REGRESSION_METRICS[scoring], family)
    return _replaying(get_scorer(scoring), stand_ins)


def _for_classes(scoring: str, n_classes: int, stand_ins: StandIns) -> Metric:
    """`n_classes` is 0 where each row has several labels."""
    if scoring in _BINARY and n_classes > 2:
        raise ValueError(f"scoring={scoring!r} is for two classes, and y has {n_classes}.")
    if n_classes and scoring in _FOR_CLASSES:
        return _FOR_CLASSES[scoring]
    labels = stand_ins.labels(np.arange(n_classes)) if n_classes else []
    if n_classes == 2 and scoring in metrics.HIT_RATES:
        return metrics.of_positive_class(scoring, _positive(labels))
    return _replaying(named_scorer(scoring, labels), stand_ins)


def named_scorer(scoring: Any, classes: Any) -> Any:
    """scikit-learn's, told which class is positive where it must know."""
    if len(classes) != 2 or scoring not in (*metrics.HIT_RATES, "average_precision"):
        return get_scorer(scoring)
    return sklearn.metrics.make_scorer(
        getattr(sklearn.metrics, f"{scoring}_score"),
        response_method="predict" if scoring in metrics.HIT_RATES else "decision_function",
        pos_label=classes[_positive(classes)],
    )


def _positive(classes: Any) -> int:
    """The second, unless the first is the 1 that scikit-learn looks for."""
    return int(classes.tolist()[0] != 1)


def _refuse_metric(function: Any) -> None:
    parameters = list(inspect.signature(function).parameters.values())
    positional = [each for each in parameters if each.kind < each.KEYWORD_ONLY]
    is_short = len(positional) < 3 and all(each.kind != each.VAR_POSITIONAL for each in positional)
    if is_short or positional[0].name.startswith("y_"):
        raise ValueError(
            "scoring must be a scorer, which takes (estimator, X, y), and "
            f"{getattr(function, '__name__', function)} looks like a metric of (y_true, y_pred). "
            "Wrap it in sklearn.metrics.make_scorer, or pass the score's name."
        )


def _replaying(function: Any, stand_ins: StandIns) -> Metric:
    return Metric(overall=partial(_replay, function, stand_ins))


def _replay(function: Any, stand_ins: StandIns, truth: Any, f: Floats, weight: Floats) -> Floats:
    """Score stored predictions, by handing them as X to a model that returns its input."""
    identity = np.eye(f.shape[2]), np.zeros(f.shape[2])
    columns = f.transpose(1, 0, 2)
    return np.array([[_call(function, stand_ins, X, truth, weight, *identity)] for X in columns])


def _call(
    function: Any, stand_ins: StandIns, X: Any, y: Any, weight: Floats, *fit: Floats, **named: Any
) -> float:
    arguments = stand_ins.stand_in(*fit), X, stand_ins.labels(y)
    if (weight != 1).any():
        try:
            return float(function(*arguments, sample_weight=weight, **named))
        except TypeError as error:
            if "sample_weight" not in str(error):
                raise
            name = getattr(function, "__name__", function)
            warn(f"scoring={name} takes no sample_weight, so its scores ignore it.", UserWarning)
    return float(function(*arguments, **named))

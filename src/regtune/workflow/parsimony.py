"""The simplest of some tuned models that the best of them does not clearly beat."""

from collections.abc import Sequence

import numpy as np

from regtune.common.arrays import Floats
from regtune.common.score_names import perfect_score
from regtune.selection import rules
from regtune.selection.validation import CrossValidation
from regtune.tuning.candidate import Candidate

#: Of the error. On many rows a smaller gain is clear, and still not worth a harder model.
LEAST_SHARE = 0.005


def simplest_unbeaten(winners: Sequence[Candidate], without: int | None = None) -> int:
    """They run from the simplest up, and have the same folds. One fold may be denied a say."""
    simplest = winners[0]
    assert isinstance(simplest.validation, CrossValidation)
    splits = simplest.validation.folds.splits
    curves = [winner.curve for winner in winners]
    voting = np.arange(len(splits))
    if without is not None:
        splits = splits.first_round()  # A repeat would test its rows again.
        curves = [curve.without(without, splits) for curve in curves]
        voting = np.delete(np.arange(len(splits)), without)
    if not len(voting):
        return 0
    points = [curve.index(simplest.options.rule) for curve in curves]
    scores = np.array([w.curve.scores[voting, k] for w, k in zip(winners, points, strict=True)])
    weights = splits.test_weight[voting]
    means = scores @ weights / weights.sum()
    best = int(np.argmax(np.nan_to_num(means, nan=-np.inf)))
    least = _least_gain(simplest, means[best])

    def is_beaten(own: Floats) -> bool:
        gain, se = map(float, rules.mean_and_se(scores[best] - own, weights, splits.overlap))
        return bool(np.isnan(gain) or (rules.is_clear(gain, se) and gain > least))

    return next((k for k in range(best) if not is_beaten(scores[k])), best)


def _least_gain(simplest: Candidate, best: float) -> float:
    """Cox's deviance is mostly beyond any model, so what can be explained bounds the error."""
    perfect = perfect_score(simplest.validation.procedure.scorers[0].name)
    return LEAST_SHARE * max(min(perfect - best, best - simplest.curve.mean[0]), 0.0)

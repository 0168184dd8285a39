"""``--scoring``."""

import difflib
from typing import Any

from sklearn import metrics

from regtune.tables.wording import listed, quoted

# By name, these take the label 1 for the positive class, and fail on labels such as yes and no.
_OF_THE_POSITIVE_CLASS: dict[str, dict[str, Any]] = {
    "f1": {"score_func": metrics.f1_score},
    "jaccard": {"score_func": metrics.jaccard_score},
    "precision": {"score_func": metrics.precision_score},
    "recall": {"score_func": metrics.recall_score},
    "average_precision": {
        "score_func": metrics.average_precision_score,
        "response_method": ("decision_function", "predict_proba"),
    },
    "neg_brier_score": {
        "score_func": metrics.brier_score_loss,
        "response_method": "predict_proba",
        "greater_is_better": False,
    },
}


def choose_scoring(scoring: str | None, model: str, has_classes: bool) -> str:
    usual = "accuracy" if has_classes else "neg_mean_squared_error"
    if scoring is None:
        return "neg_log_loss" if model == "logistic" else usual
    if scoring not in metrics.get_scorer_names():
        close = difflib.get_close_matches(scoring, metrics.get_scorer_names())
        advice = f"closest: {listed(close)}" if close else f"try {usual}"
        raise ValueError(f"--scoring {quoted(scoring)} is not a scikit-learn score; {advice}")
    is_for_numbers = scoring in ("r2", "explained_variance") or scoring.endswith(
        ("_error", "_deviance", "_error_score")
    )
    if is_for_numbers and has_classes:
        raise ValueError(f"--scoring {scoring} is for numbers, not classes; try {usual}")
    if not is_for_numbers and not has_classes:
        raise ValueError(
            f"--scoring {scoring} is for classes, but {model} predicts numbers here; try {usual}, "
            "or name the target in --categorical"
        )
    return scoring


def positive_class_scorer(scoring: str, classes: list[Any], notes: list[str]) -> Any | None:
    """Return a scorer of the second of two classes, if `scoring` needs a positive one."""
    if scoring not in _OF_THE_POSITIVE_CLASS or len(classes) != 2:
        return None
    if classes[1] != 1:
        notes.append(f"For {scoring}, the positive class is {quoted(classes[1])}.")
    return metrics.make_scorer(**_OF_THE_POSITIVE_CLASS[scoring], pos_label=classes[1])

"""Scores as people read them: an error is a positive number, under its usual name."""

_NAMES = {
    "r2": "R²",
    "roc_auc": "AUC",
    "roc_auc_ovr": "AUC, one against the rest",
    "roc_auc_ovo": "AUC, one against one",
    "brier_score": "Brier score",
    "matthews_corrcoef": "Matthews correlation",
    "mean_poisson_deviance": "mean Poisson deviance",
    "mean_gamma_deviance": "mean Gamma deviance",
    "mean_tweedie_deviance": "mean Tweedie deviance",
    "partial_likelihood_deviance": "partial-likelihood deviance",
    "concordance": "concordance index",
}


def readable(scoring: str) -> tuple[str, int]:
    """The name to show, and the sign to multiply the scores by.

    >>> readable("neg_mean_squared_error"), readable("f1_macro")
    (('mean squared error', -1), ('F1 macro', 1))
    """
    stem = scoring.removeprefix("neg_")
    words = stem.replace("_", " ").replace("d2 ", "D² of ").replace("f1", "F1")
    return _NAMES.get(stem, words), 1 if stem == scoring else -1


def perfect_score(scoring: str) -> float:
    """An error is negated, so that 0 is its best. Any other score ends at 1."""
    return 0.0 if scoring.startswith("neg_") else 1.0

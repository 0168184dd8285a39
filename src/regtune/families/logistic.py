"""The logistic loss."""

from regtune.families.family import Family


class Logistic(Family):
    default_scoring = "neg_log_loss"
    has_probabilities = True

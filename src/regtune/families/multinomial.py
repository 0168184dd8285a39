"""The multinomial loss."""

from regtune.families.family import Family


class Multinomial(Family):
    default_scoring = "neg_log_loss"
    has_probabilities = couples_outputs = True

"""The squared loss, (y − f)² / 2."""

from regtune.families.family import Family


class Squared(Family):
    default_scoring = "neg_mean_squared_error"
    is_quadratic = True

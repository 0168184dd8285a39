"""The hinge and its square."""

from regtune.families.family import Family


class Hinge(Family):
    default_scoring = "accuracy"
    is_smooth = False


class SquaredHinge(Hinge):
    is_smooth = True

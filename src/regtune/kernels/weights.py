"""The record in which a penalty hands its arrays to a kernel."""

from typing import NamedTuple

from regtune.common.arrays import Floats


class Weights(NamedTuple):
    """Each has a row for every lane or one for all, so a lane's is `lane % len(array)`."""

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats

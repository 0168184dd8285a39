"""How a kernel asks for a penalty's norm on groups of coefficients, whichever norm that is.

The penalty hands over a `norm`: a named tuple with the three methods below, which are compiled into
the kernel. They get arrays in the order of the groups, and a group's run in them, `first:stop`.
"""

from typing import Any, NamedTuple

from regtune.common.arrays import Floats, Indices
from regtune.kernels.compiler import exact_callee, exact_kernel, polymorphic


class Blocks(NamedTuple):
    """Unsigned, which spares the check for negative indices."""

    #: It brings the coefficients of each group together.
    order: Indices
    #: Where each group then begins, and where the last ends.
    starts: Indices


class Subproblem(NamedTuple):
    """Minimize N(l1 · β) + Σⱼ curvatureⱼ βⱼ² / 2 − target · β."""

    l1: Floats
    curvature: Floats
    target: Floats
    #: A first guess, and then the solution.
    coef: Floats


@polymorphic
def value(norm: Any, l1: Floats, coef: Floats, first: int, stop: int) -> float:
    """N(l1 · β)."""
    return norm.value(l1, coef, first, stop)


@polymorphic
def slack(norm: Any, l1: Floats, target: Floats, first: int, stop: int) -> float:
    """How far target / l1 may surely move, in Euclidean length, before the group leaves 0."""
    return norm.slack(l1, target, first, stop)


@polymorphic
def prox(norm: Any, problem: Subproblem, first: int, stop: int) -> float:
    """Solve the subproblem, and return N(l1 · β)."""
    return norm.prox(problem, first, stop)


@exact_callee
def solve_block(norm: Any, problem: Subproblem, first: int, stop: int) -> float:
    """`prox`, also for an unpenalized coefficient, which is a group of its own."""
    if problem.l1[first] > 0.0:
        return prox(norm, problem, first, stop)
    problem.coef[first] = problem.target[first] / problem.curvature[first]
    return 0.0


@exact_kernel
def prox_of_all(norm: Any, starts: Indices, problem: Subproblem) -> None:
    for group in range(len(starts) - 1):
        solve_block(norm, problem, starts[group], starts[group + 1])

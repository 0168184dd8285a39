"""The hinge under L1, which is a linear program, by the interior-point method of HiGHS.

    maximize Σᵢ aᵢ   over 0 ≤ a ≤ w,   with |Σᵢ aᵢ yᵢ xᵢⱼ| ≤ λ l1ⱼ for each column j

The coefficients are the constraints' multipliers. It cannot start from an earlier solution, so it
is chosen only where too many columns are active to factor. The gap is checked like any other.
"""

import numpy as np
from scipy import optimize, sparse

from regtune.arrays import Floats
from regtune.kernels.gap import certify
from regtune.solvers.problem import Problem, State, Trace


def linear_program_path(
    problem: Problem, strengths: Floats, start: State, keep_duals: bool
) -> Trace:
    trace, objective = Trace.blank(len(strengths), start, keep_duals), problem.objective()
    y, weight, (l1, _, positive) = problem.loss.y, problem.loss.weight, problem.penalty
    pulls = problem.X.as_sparse().transposed(y)
    reach = abs(pulls) @ weight
    for k, strength in enumerate(strengths.tolist()):
        if problem.control.halt[0]:
            break
        up = np.flatnonzero(reach > strength * l1)  # No other bound can be reached.
        down = up[~positive[up]]
        result = optimize.linprog(
            -np.ones(len(y)),
            A_ub=sparse.vstack([pulls[up], -pulls[down]]),
            b_ub=strength * l1[np.append(up, down)],
            bounds=np.column_stack([0 * weight, weight]),
            method="highs-ipm",
        )
        trace.n_iter[k], coef, dual = 1, trace.coefs[k], trace.duals[k * keep_duals]
        if result.success:
            coef[up] -= result.ineqlin.marginals[: len(up)]
            coef[down] += result.ineqlin.marginals[len(up) :]
            coef[positive], dual[:] = coef[positive].clip(0), y * result.x
        trace.gaps[k] = certify(objective, strength, coef, dual)[0]
    return trace

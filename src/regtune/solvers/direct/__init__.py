"""The squared loss by factorization, and what else follows from a factored Hessian."""

"""Methods on the dual problem, for losses that are linear or quadratic in pieces."""

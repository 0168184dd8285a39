"""Compiled leaf loops. Python drives them, and BLAS does the dense products."""

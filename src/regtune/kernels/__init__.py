"""Compiled leaf loops. Python drives them, and BLAS does most dense products."""

"""Rows that stay on Dask. Dask is optional, so nothing imports this until a collection turns up.

Partitioned rows are never gathered. Each *pass* reduces them to sums of a size that depends on the
columns alone, and the in-memory solvers and selection rules work from those.
"""

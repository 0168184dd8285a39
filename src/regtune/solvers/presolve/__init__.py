"""Exact reductions of a problem to a smaller one with the same objective, dual and gap."""

"""Curves and pairs, as blocks of features.

A term is a function of one or two columns that is linear between knots, or has a value for each
level. `axes` places rows among the knots or levels, `term` makes features of that, and `priors`
chooses the features so that a ridge on them favours smooth functions. A `basis` is the terms of
one model, and `names` finds the columns that a user wants in it. Nothing here looks at the target:
that is left to `regtune.tables.search`.
"""

"""A table in, an `Analysis` and its report out.

`options` declares the settings, for Python and the command alike. `models` turns them into an
estimator, and `plan` (or `cluster`) reads the rows for it. `related` finds the rows that must share
a fold, with `copies` and `pilots`. `fitting`, `comparison` and `study` hand a plan to the library.

Where the `request` or the `prospects` call for curves and pairs, a `learner` finds them in each
fold, and a `contest` with straight lines is decided by `parsimony`.

`analysis` is the result of a fit: `scores`, `holdout_file`, `held_out`, `coefficients` and `advice`
are its parts, `summary` and `drivers` put it in words, and `report` and `figures` make the page.
"""

"""A table in, an `Analysis` and its report out.

`options` declares the settings, for Python and the command alike. `models` turns them into an
estimator, and `plan` (or `cluster`) reads the rows for it. `fitting`, `comparison` and `study` hand
a plan to the library. `analysis` is the result of a fit: `scores`, `held_out`, `coefficients` and
`advice` are its parts, `summary` puts it in words, and `report` and `figures` make the page.
"""

"""Learning from training rows which terms a model needs, and how much to shrink each.

Each term is a random effect with a variance of its own. `working` approximates any loss by least
squares, `variances` estimates the variances in that approximation, `screening` finds the terms that
its residuals call for, and `stages` alternates the two, starting from the `plain` features and
without the `outliers`. The result is only a `Basis`, scaled so that one ridge shrinks each term as
much as it should be. The model on it is tuned and certified like any other.
"""

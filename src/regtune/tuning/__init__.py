"""`fit_path`, `tune`, the scaling study and the tuned twins: the search, in a user's terms."""

from regtune.tuning.result import Tuning

__all__ = ["Tuning"]  # Pickles of 0.1 and 0.2 look for it here.

"""Cox's loss term by term, for a y of event, stop, start and stratum."""

import numpy as np
from scipy.special import logsumexp


def terms(y, weight, is_efron):
    """For each event: the mean weight of its ties, the rows in its sum, and the least sum."""
    event, stop, start, stratum = y.T
    for label, time in sorted({*zip(stratum, stop, strict=True)}):
        at_risk = (stratum == label) & (start < time) & (time <= stop)
        tied = at_risk & (stop == time) & (event * weight > 0)
        for k in range(tied.sum()):
            parts = weight * (at_risk - is_efron * k / tied.sum() * tied)
            yield weight[tied].mean(), parts, parts[tied].sum()


def written_out(y, weight, is_efron, f, log_sum=logsumexp):
    logs = (
        mean * log_sum(f[parts > 0] + np.log(parts[parts > 0] / least))
        for mean, parts, least in terms(y, weight, is_efron)
    )
    return sum(logs) - (weight * y[:, 0]) @ f

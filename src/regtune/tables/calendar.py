"""A date as a feature: a number of days since 1970, and its weekday, month and hour."""

from collections.abc import Sequence

import numpy as np

from regtune.common.arrays import Floats, Indices
from regtune.tables.values import GAP

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
PARTS = {
    "weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    "month": tuple(_MONTHS.split()),
    "hour": tuple(map(str, range(24))),
}
SECONDS_A_DAY = 86_400
#: Day 0 was a Thursday.
_FIRST_WEEKDAY = 3
#: Over fewer days, a month is only a step of the trend, and says nothing of next year's.
_FEWEST_DAYS_FOR_MONTHS = 400


def as_times(days: Floats) -> np.ndarray:
    """To the second, with NaT for NaN."""
    return np.round(days * SECONDS_A_DAY).astype("M8[s]")


def as_text(days: Sequence[float]) -> list[str]:
    """As in ISO 8601.

    >>> as_text([19_727, 19_727.75])
    ['2024-01-05', '2024-01-05T18:00']
    """
    return np.datetime_as_string(as_times(np.array(days)), "auto").tolist()


def codes_of(days: Floats, part: str) -> Indices:
    """Return each date's position among the levels of that part.

    >>> [PARTS[part][codes_of(np.array([19_727.75]), part)[0]] for part in PARTS]
    ['Fri', 'Jan', '18']
    """
    unit = {"weekday": "D", "month": "M", "hour": "h"}[part]
    count = as_times(days).astype(f"M8[{unit}]").astype(np.int64)
    if part == "weekday":
        count += _FIRST_WEEKDAY
    return np.where(np.isnan(days), GAP, count % len(PARTS[part]))


def parts_shown_by(days: Floats) -> list[str]:
    """Return the parts that these dates can tell anything about."""
    times = as_times(days[~np.isnan(days)])
    if not len(times):
        return []
    is_shown = {
        "weekday": (times.astype("M8[D]") != times.astype("M8[M]")).any(),
        "month": np.ptp(times) >= np.timedelta64(_FEWEST_DAYS_FOR_MONTHS, "D"),
        "hour": (times != times.astype("M8[D]")).any(),
    }
    return [part for part in PARTS if is_shown[part]]

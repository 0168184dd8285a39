"""Stability selection: the columns that independent halves of the rows agree on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regtune.common.arrays import Floats, Indices, numbered
from regtune.common.results import Result, Summary, Table, column_names
from regtune.estimators.arguments import check_count, check_flag, check_number
from regtune.estimators.binding import Binding, Grid, GridRequest
from regtune.evaluation.false_selections import Bound
from regtune.evaluation.halves import first_to_enter
from regtune.evaluation.nesting import Task
from regtune.selection.cv import is_count, numbers_folds, read_once
from regtune.selection.runner import Runner
from regtune.tuning.tune import BY_ROW, tune

_MOST_SHOWN = 30
_RUNNERS_UP = 3


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Result):
    """How often halves of the rows select each column, and which columns pass the threshold.

    Attributes
    ----------
    frequency : ndarray of shape (n_features,)
        The share of halves that select each of the columns that reach the estimator.
    selected : ndarray of int
        The penalized columns with a frequency of at least `threshold`, in rising order.
    selected_names : tuple of str
    threshold : float
    false_selections : float
        The bound on the expected number of false ones among `selected`.
    mean_selected : float
        How many columns a half selects, on average.
    n_subsamples : int
    feature_names : tuple of str, or None
    notes : tuple of str
        Advice, in plain sentences.
    """

    frequency: Floats
    selected: Indices
    threshold: float
    false_selections: float
    mean_selected: float
    n_subsamples: int
    feature_names: tuple[str, ...] | None
    notes: tuple[str, ...]
    #: The columns that compete to be selected, the most frequent first.
    _ranking: Indices
    _library: str = "polars"

    @property
    def selected_names(self) -> tuple[str, ...]:
        return tuple(self._names[self.selected])

    @property
    def _names(self) -> np.ndarray:
        return column_names(self.feature_names, len(self.frequency))

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw the highest frequencies against the threshold, and return the Matplotlib axes."""
        from regtune.plot import frequencies

        return frequencies(self, ax=ax, **options)

    def _columns(self) -> Table:
        is_selected = np.isin(np.arange(len(self.frequency)), self.selected)
        return {"feature": self._names, "frequency": self.frequency, "selected": is_selected}

    def _summary(self) -> Summary:
        count = len(self.selected)
        shown = self._ranking[: min(count + _RUNNERS_UP, _MOST_SHOWN)]
        columns: Table = {
            "feature": self._names[shown],
            "frequency": self.frequency[shown],
            "": ["selected" if k < count else "" for k in range(len(shown))],
        }
        title = (
            f"Stability selection: {count:,} of {len(self.frequency):,} columns, of which at most "
            f"{self.false_selections:g} expected to be false"
        )
        note = (
            f"Threshold {self.threshold:.2f}, for {self.n_subsamples:,} halves that select "
            f"{self.mean_selected:.1f} on average"
        )
        return Summary(title, columns, [note, *self.notes])


def stability(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    *,
    n_subsamples: int = 100,
    false_selections: float = 1,
    max_selected: int | None = None,
    grid: int | ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Stability:
    """Find the columns that matter, with a bound on how many are found by chance.

    The rows are cut into two halves, many times. Each half selects the first columns to enter its
    path, and a column is kept if enough halves select it (Meinshausen and Bühlmann 2010; Shah and
    Samworth 2013). Columns in larger units enter sooner. The bound allows for that, but such
    columns crowd out the others, so standardize.

    Parameters
    ----------
    estimator : estimator with an L1 penalty, or a Pipeline that ends in one
        With ``feature_groups``, all counts are of groups.
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        Or whatever the pipeline accepts. Its steps are fitted on each half.
    y : array-like with n_samples rows
    n_subsamples : int, default=100
        The number of halves. It is even, since they come in pairs.
    false_selections : float, default=1
        The expected number of false selections to allow.
    max_selected : int, optional
        How many columns a half may select. By default, up to √(false_selections × columns), and
        at most a quarter of the rows. More need a higher threshold.
    grid : int or sequence of float, optional
        By default 100 values. A half stops where it would select too many, or at their end.
    groups : array-like of shape (n_samples,), optional
        Rows of one group stay in one half.
    random_state : int or generator, optional
        It draws the halves. The default is a fixed seed.
    n_jobs, progress
        As in `tune`.
    **options
        Any other argument of `tune` but ``vary``. ``sample_weight``, ``offset``, ``trials`` and
        ``strata`` follow their rows. With ``cv``, ``scoring``, ``rule`` or another way of choosing,
        the grid ends at the value that `tune` chooses. If ``cv`` runs forward in time, halves are
        made of blocks of √n consecutive rows; if it numbers the folds, of whole folds.

    Returns
    -------
    Stability

    Examples
    --------
    >>> from sklearn.datasets import make_regression
    >>> from regtune import Lasso
    >>> X, y = make_regression(100, 500, n_informative=3, noise=5, shuffle=False, random_state=0)
    >>> stability(Lasso(), X, y).selected
    array([0, 1, 2])
    """
    n_pairs, is_odd = divmod(check_count(n_subsamples, "n_subsamples"), 2)
    if is_odd:
        raise ValueError(f"n_subsamples must be even, as halves come in pairs; got {n_subsamples}.")
    allowed = check_number(false_selections, "false_selections", low=0)
    if options.get("vary"):
        raise ValueError(
            "stability counts the selections of one model, and takes no vary. Tune first, and set "
            "the estimator's parameters to the tuning's settings."
        )
    binding = Task.of(estimator, X, y, options).binding
    units, scales = _competitors(binding)
    bound = Bound(scales, n_pairs, allowed)
    limit = _limit(max_selected, bound, len(binding.whole.rows))
    dependence = binding.dependence(groups, random_state)
    runner = Runner(n_jobs, check_flag(progress, "progress"), "Fitting halves")

    strengths = _strengths(binding, binding.check_request(grid))
    if options.keys() - set(BY_ROW):
        options["cv"] = cv = read_once(options.get("cv"))
        options |= {"grid": grid, "groups": dependence, "n_jobs": n_jobs}
        tuning = tune(estimator, X, y, **options)
        weakest = binding.strengths_of(tuning.chosen)
        strengths = np.append(strengths[strengths > weakest], weakest)
        if not (is_count(cv) or isinstance(cv, str)):
            splits = binding.splits(cv, X, dependence)
            dependence = dependence.revealed_by(splits, as_folds=numbers_folds(cv))
    data = binding.rows
    halves = dependence.halves(data.sample().rows, data.class_indices, n_pairs)
    found = list(map(list, first_to_enter(binding, halves, strengths, units, limit, runner)))

    counts = np.bincount(np.concatenate(found).astype(int), minlength=len(units))
    frequency = counts / len(found)
    mean_selected = float(np.mean([len(set(units[each].tolist()) - {-1}) for each in found]))
    threshold = bound.threshold(mean_selected)
    ranking = np.argsort(-frequency, kind="stable")
    names = binding.feature_names
    return Stability(
        frequency=frequency,
        selected=np.flatnonzero((frequency >= threshold) & (units >= 0)),
        threshold=threshold,
        false_selections=allowed,
        mean_selected=mean_selected,
        n_subsamples=len(found),
        feature_names=None if names is None else tuple(map(str, names)),
        notes=_notes(bound, limit),
        _ranking=ranking[units[ranking] >= 0],
        _library=binding.library,
    )


def _competitors(binding: Binding) -> tuple[Indices, Floats]:
    """What is selected as one: each column's unit, or −1 if it is always in or never.

    Also each unit's standard deviation, as the penalty sees it.
    """
    model = binding.model
    variance = binding.whole.mean_and_variance()[1]
    if model.l1_ratio == 0:
        raise ValueError(
            "stability needs a model that leaves columns out, and an L2 penalty keeps them all. "
            "Use Lasso or ElasticNet, or set l1_ratio=1 or penalty='l1'."
        )
    factors = np.ones(len(variance)) if model.penalty_factors is None else model.penalty_factors
    columns = np.flatnonzero((variance > 0) & (factors > 0) & (factors < np.inf))
    if not len(columns):
        raise ValueError("There is nothing to select: no penalized column varies.")
    labels = columns if model.groups is None else model.groups[columns]
    units = np.full(len(variance), -1)
    units[columns] = member = numbered(labels)
    spread = np.sqrt(variance) / binding.whole.scales(model)
    squares = spread[columns] ** 2 / factors[columns] ** 2
    if binding.final._is_adaptive:  # Each half finds its own factors, which undo the units.
        squares = np.ones(len(columns))
    return units, np.sqrt(np.bincount(member, squares) / np.bincount(member))


def _limit(given: Any, bound: Bound, n_rows: int) -> int:
    """How many units a half may select."""
    count = len(bound.scales)
    if given is None:
        limit = bound.best_size(min(count // 2, n_rows // 4))
    else:
        limit = min(check_count(given, "max_selected"), count)
    if bound.threshold(limit) > 1:
        raise ValueError(
            f"If each half selects {limit:,} of {count:,} columns, no threshold keeps the false "
            f"ones to {bound.allowed:g}. Raise false_selections or n_subsamples"
            + (", or lower max_selected." if limit > 1 else ".")
        )
    return limit


def _notes(bound: Bound, limit: int) -> tuple[str, ...]:
    effective = limit**2 / np.square(bound.chances(limit)).sum()
    if effective > len(bound.scales) / 4:
        return ()
    return (
        f"The columns differ so much in scale or penalty that in effect {effective:,.0f} of them "
        "compete. Unless that is meant, use standardize=True.",
    )


def _strengths(binding: Binding, grid: GridRequest) -> Floats:
    strengths = binding.make_grid(grid).strengths
    if isinstance(grid, Grid):
        return strengths
    # Half the rows have larger chance correlations, so their paths start earlier.
    return np.geomspace(2 * strengths[0], strengths[-1], len(strengths))

"""All the training sets of one tuning, the full data among them, and their test sets."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Self

import numpy as np

from regtune.common import routes
from regtune.common.arrays import Floats, Mask
from regtune.data.moments import Moments, fold_moments
from regtune.data.rows import Data, Rows
from regtune.data.spread import Spread, all_but_each
from regtune.model import Model
from regtune.selection.metrics import Metric
from regtune.selection.runner import Runner
from regtune.selection.scoring import Scorer
from regtune.selection.splits import Fold, Split, Splits
from regtune.solvers import dispatch, plan
from regtune.solvers.solution import Solution

#: The number of the fold that trains on all the data, and is not tested.
WHOLE = -1
#: Folds that took work to make are kept, up to this many bytes, for the next part of the grid.
_KEPT_BYTES = 2**27
#: The solvers keep a copy of each entry, and a sparse entry has an index too.
_BYTES_PER_ENTRY = 16

#: A fold's own model, from its training rows, its columns' names and their sources.
ModelOf = Callable[[Rows, Any, Any], Model]


def solvers_for(rows: Any) -> Any:
    """The module that fits these rows. Dask is optional, so it is loaded only for rows on it."""
    return dispatch if isinstance(rows, Rows) else import_module("regtune.distributed.dispatch")


@dataclass(eq=False)
class Folds:
    """The splits refer to `data`. Without a `transform`, every fold is a view of it."""

    whole: Rows
    data: Data
    splits: Splits
    #: Fits a pipeline's earlier steps to the training rows of a split.
    transform: Callable[[Split], Fold] | None = None
    model_of: ModelOf | None = None
    frame: Any = None
    #: Whether the folds may be asked for more than once.
    is_revisited: bool = False
    _moments: list[tuple[Sequence[Moments], Sequence[Moments]]] = field(default_factory=list)
    _spreads: list[Spread] = field(default_factory=list)
    _kept: dict[int, Fold] = field(default_factory=dict)
    _models: dict[int, Model] = field(default_factory=dict)
    _null_scores: dict[Metric, Floats] = field(default_factory=dict)

    def __getitem__(self, number: int) -> Fold:
        if number == WHOLE:
            return Fold(self.whole, self.whole)
        fold = self._kept.get(number) or self._make(number)
        if self.model_of is None:
            return fold
        if number in self._models:
            return fold._replace(model=self._models[number])
        model = self.model_of(fold.train, fold.names, fold.sources)
        if self.is_revisited:
            self._models[number] = model
        return fold._replace(model=model)

    def for_variant(self, model_of: ModelOf | None) -> Self:
        """The same rows, with the work done on them, for another model."""
        if model_of is None and self.model_of is None:
            return self  # A cluster is sent each object once.
        folds = copy.copy(self)
        folds.model_of = model_of
        folds._models = {}
        return folds

    @property
    def are_alike(self) -> bool:
        """Whether all have one X and one model, and so can advance in lockstep."""
        return self.transform is None and self.model_of is None

    @property
    def are_at_hand(self) -> bool:
        """Whether asking for them again is no work."""
        if self.transform is None:
            return True
        size = _BYTES_PER_ENTRY * self.whole.data.X.size * len(self.splits)
        return self.is_revisited and size <= _KEPT_BYTES

    def batches(self, numbers: range, model: Model, n_workers: int) -> list[range]:
        """As few runs of the numbers as keep every worker busy, for `solve` to take at once."""
        size = plan.count_sets_in_lockstep(model, self.whole) if self.are_alike else 1
        if size > 1 and routes.INSTANT.admits(self.data.X.size):
            n_workers = 1  # Threads would only divide the lanes that share the cost of each call.
        count = min(-(-len(numbers) // (size * n_workers)) * n_workers, len(numbers))
        edges = [len(numbers) * k // count for k in range(count + 1)]
        return [numbers[edges[k] : edges[k + 1]] for k in range(count)]

    def solve(
        self, model: Model, folds: Sequence[Fold], strengths: Floats, halt: Mask, starts: Any
    ) -> list[Solution]:
        """A path for each fold of a batch, along its own row of `strengths`."""
        return dispatch.solve_paths(model, [fold.train for fold in folds], strengths, halt, starts)

    def score(
        self, scorer: Scorer, folds: Sequence[Fold], paths: Sequence[Solution]
    ) -> list[Floats]:
        return list(map(scorer.of_fit, paths, folds))

    def null_scores(self, scorer: Scorer) -> Floats:
        """Each split's, with no column, as (splits, 1).

        Cox's deviance mostly counts a fold's events, so only differences from these show any doubt.
        """
        if scorer.metric not in self._null_scores:
            null = Solution.exact(np.zeros((1, 1, 0)), np.zeros((1, 1)))
            folds = (Fold(*self.splits.rows_of(k, self.data)) for k in range(len(self.splits)))
            scores = [scorer.of_fit(null, fold) for fold in folds]
            self._null_scores[scorer.metric] = np.concatenate(scores)
        return self._null_scores[scorer.metric]

    def held_out(self) -> Rows:
        """The test sets, one after another. A row may come more than once."""
        tests = [self.data.sample(test) for test in self.splits.tests]
        rows, weight = zip(*((test.rows, test.weight) for test in tests), strict=True)
        return Rows(self.data, np.concatenate(rows), np.concatenate(weight))

    def share_sums(self, model: Model, runner: Runner) -> None:
        """Get every training set's XᵀX, or its scales, from one pass over the test sets."""
        splits = self.splits
        size = self.splits.round_size
        whole = self.whole
        if size < 2 or self.transform or self._moments:
            return
        n_train = len(whole.rows) - max(map(len, splits.tests))
        jobs = ((self.data.sample(test),) for test in splits.tests)
        spreads_to_data = len(splits) * self.data.n_features / max(self.data.X.size, 1)
        needs_spreads = model.standardize and not self._spreads
        if not model.class_weight and plan.shares_moments(model, n_train, whole, len(splits)):
            tests = list(runner.map(Rows.moments, jobs, is_local=True))
            for start in range(0, len(tests), size):
                trains, whole.known_moments = fold_moments(tests[start : start + size])
                self._moments.append((trains, tests[start : start + size]))
        elif needs_spreads and routes.SHARED_SPREADS.admits(spreads_to_data):
            tests = list(runner.map(Rows.spread, jobs, is_local=True))
            for start in range(0, len(tests), size):
                self._spreads += all_but_each(tests[start : start + size])
            whole.known_spread = tests[0] + self._spreads[0]

    def _make(self, number: int) -> Fold:
        if self.transform is None:
            return self._view(number)
        fold = self.transform(self.splits[number])
        entries = fold.train.data.X.size + fold.test.data.X.size
        # All folds are about the same size.
        if self.is_revisited and _BYTES_PER_ENTRY * entries * (len(self._kept) + 1) <= _KEPT_BYTES:
            self._kept[number] = fold
        return fold

    def _view(self, number: int) -> Fold:
        train, test = self.splits.rows_of(number, self.data)
        if self._spreads:
            train.known_spread = self._spreads[number]
        if self._moments:
            repeat, k = divmod(number, self.splits.round_size)
            trains, tests = self._moments[repeat]
            train.known_moments = trains[k]
            n_stored = self.data.X.size / self.splits.round_size
            is_quick = routes.SCORED_MOMENTS.admits(self.data.n_features**2 / max(n_stored, 1))
            # An offset is taken out of them, and a score may need the variance of y itself.
            test.known_moments = tests[k] if is_quick and self.data.offset is None else None
        return Fold(train, test, frame=self.frame)

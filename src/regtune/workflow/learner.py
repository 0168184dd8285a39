"""Pipelines that learn their terms from the training rows of each fold."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from regtune.common.arrays import Indices, numbered
from regtune.common.notices import silenced
from regtune.estimators.binding import Binding
from regtune.estimators.classification import LogisticRegression
from regtune.estimators.regression import Ridge
from regtune.tables import Dataset, TableEncoder
from regtune.tables.columns import LEFT_OUT
from regtune.tables.search.outliers import find_outliers
from regtune.tables.search.stages import Request, Search
from regtune.tables.search.variances import Criterion
from regtune.tables.search.working import QuantileWorkingModel, SmoothWorkingModel, WorkingModel
from regtune.tables.statistics import column_spread
from regtune.tables.terms.basis import Basis
from regtune.tables.values import Values
from regtune.workflow.options import CURVES, LINEAR, PAIRS
from regtune.workflow.plan import Plan, column_settings
from regtune.workflow.recipe import Recipe


class TermRows(NamedTuple):
    """A plan with the features of its rows, and the dates that may become terms."""

    plan: Plan
    values: Values
    dates: Values

    def sample(self, size: int) -> "TermRows":
        """At most so many rows: whole groups, or each class in proportion."""
        plan = self.plan
        if plan.n_rows <= size:
            return self
        weights = np.ones(plan.n_rows) if plan.data.weights is None else plan.data.weights
        classes = numbered(plan.data.y) if plan.classes else None
        rows = plan.dependence.subsample(size, weights, classes)
        plan = replace(plan, data=plan.data.take(rows), n_rows=len(rows), matrix=plan.matrix[rows])
        return TermRows(plan, self.values[rows], self.dates[rows])

    def values_for(self, basis: Basis, rows: Any = slice(None)) -> Values:
        return self.values[rows].with_dates(self.dates[rows], basis.columns)

    def fit_encoder(self, basis: Basis, rows: Any = slice(None)) -> TableEncoder:
        data = self.plan.data
        values = self.values_for(basis, rows)
        missing = data.schema.missing
        encoder = TableEncoder(values.features, missing=missing, scale="continuous", basis=basis)
        return encoder.fit(values, sample_weight=_part(data.weights, rows))

    def encoded(self, basis: Basis, like: Plan, request: Request) -> Plan:
        """Return the plan of these rows on a basis, with the recipe and the estimator of `like`."""
        data = self.plan.data
        encoder = self.fit_encoder(basis)
        values = self.values_for(basis)
        matrix = encoder.transform(values)
        others = [
            c for c in data.schema.others if c.role != LEFT_OUT or c.name not in values.columns
        ]
        schema = replace(data.schema, features=values.features, others=tuple(others))
        settings = column_settings(encoder, like.options, request.directions, by_name=False)
        return replace(
            like,
            data=replace(data, schema=schema),
            n_rows=self.plan.n_rows,
            estimator=clone(like.estimator[-1]).set_params(**settings),
            X=matrix,
            encoder=encoder,
            matrix=matrix,
            spread=column_spread(matrix, data.weights),
        )


class Stage(NamedTuple):
    basis: Basis
    #: How well it fits its training rows.
    fit: Criterion

    def gains_on(self, simpler: "Stage", least: float, least_share: float) -> bool:
        """Whether it gains so much scaled deviance, and that share of what is left."""
        return self.fit.gain_on(simpler.fit) > max(least, least_share * self.fit.deviance)


@dataclass(eq=False)
class Learner:
    """Learns the terms of a training set once, for every stage and every fit that asks."""

    table: TermRows
    request: Request
    last_stage: str
    most_pairs: int
    _known: dict[bytes, dict[str, Stage]] = field(default_factory=dict)

    def stages(self, rows: Indices | None = None) -> dict[str, Stage]:
        """Of some rows, or of all that have weight."""
        if rows is None:
            rows = self.table.plan.rows_with_weight
        if (key := rows.tobytes()) not in self._known:
            self._known[key] = self._learn(rows)
        return self._known[key]

    def _learn(self, rows: Indices) -> dict[str, Stage]:
        plan, values, dates = self.table
        data = plan.data.take(rows)
        working = _working_model(plan.recipe, data)
        outliers = find_outliers(values[rows], data.weights, working)
        if len(outliers) and np.ptp(np.delete(data.y, outliers)):  # They may be all that varies.
            rows = np.delete(rows, outliers)
            data = plan.data.take(rows)
            working = _working_model(plan.recipe, data)
        search = Search(values[rows], dates[rows], data.weights, working, self.request)
        stages = {LINEAR: Stage(search.basis(), search.criterion())}
        if self.last_stage != LINEAR:
            search.add_curves()
            stages[CURVES] = Stage(search.basis(), search.criterion())
        if self.last_stage == PAIRS:
            search.add_pairs(self.most_pairs)
            stages[PAIRS] = Stage(search.basis(), search.criterion())
        return stages

    def plan_for(self, stage: str | None) -> Plan:
        """Return the plan that tunes the terms of a stage, or for None plain straight lines."""
        plan, values, dates = self.table
        assert plan.encoder is not None
        recipe = plan.recipe if stage is None else plan.recipe.for_terms()
        is_scaled = stage is not None or plan.encoder.scale
        spread = recipe.target_spread(plan.data)
        estimator, unit = recipe.estimator(spread, standardize=not is_scaled and recipe.scaling)
        directions = {} if stage is None else self.request.directions
        estimator.set_params(
            **column_settings(plan.encoder, plan.options, directions, by_name=True)
        )
        return replace(
            plan,
            recipe=recipe,
            estimator=Pipeline([("table", LearnedTerms(self, stage)), ("model", estimator)]),
            X=RowNumbers([*values.columns, *dates.columns], np.arange(plan.n_rows)),
            unit=unit,
        )

    def __sklearn_clone__(self) -> Self:
        return self


def bind_targets(recipe: Recipe, data: Dataset) -> Binding:
    """Check them, and bind them to the recipe's loss or else to a smooth one like it."""
    estimator = LogisticRegression() if recipe.has_classes else recipe.constant(None)
    if recipe.kind.is_robust:
        estimator = Ridge()
    with silenced():
        return Binding.of(estimator, np.zeros((len(data.y), 1)), data.targets, **data.row_keywords)


def _working_model(recipe: Recipe, data: Dataset) -> WorkingModel:
    binding = bind_targets(recipe, data)
    if recipe.kind.is_robust and not recipe.constant(None)._family.is_smooth:
        return QuantileWorkingModel(recipe.parameters.get("quantile", 0.5), binding.whole)
    return SmoothWorkingModel(binding.model.family, binding.whole)


@dataclass(frozen=True, eq=False)
class RowNumbers:
    """What the pipelines take as X, so that their step can find the rows' offsets and strata."""

    columns: list[str]
    rows: Indices

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.columns)

    def __getitem__(self, rows: Any) -> Self:
        return replace(self, rows=self.rows[rows])


class LearnedTerms(BaseEstimator):
    """A pipeline's step. Without a `stage`, it encodes the table as straight lines need it."""

    def __init__(self, learner: Learner, stage: str | None) -> None:
        self.learner = learner
        self.stage = stage

    def fit(self, X: RowNumbers, y: Any = None) -> Self:
        table = self.learner.table
        if self.stage is None:
            weights = _part(table.plan.data.weights, X.rows)
            self.encoder_ = clone(table.plan.encoder).fit(table.values[X.rows], None, weights)
        else:
            self.encoder_ = table.fit_encoder(self.learner.stages(X.rows)[self.stage].basis, X.rows)
        return self

    def transform(self, X: RowNumbers) -> Any:
        return self.encoder_.transform(self.learner.table.values_for(self.encoder_.basis_, X.rows))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return self.encoder_.get_feature_names_out()

    def get_feature_sources(self) -> np.ndarray:
        return self.encoder_.get_feature_sources()


def _part(weights: np.ndarray | None, rows: Any) -> np.ndarray | None:
    return None if weights is None else weights[rows]

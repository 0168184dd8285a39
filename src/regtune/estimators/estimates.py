"""From a fit without a penalty to its `Inference`, with the model's own errors or robust ones."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from regtune.common.arrays import Floats, Indices
from regtune.common.wording import counted, quoted
from regtune.data.rows import Rows
from regtune.estimators.inference import (
    DEPENDENT_TERM,
    INTERCEPT,
    WEIGHT_READINGS,
    Inference,
    check_observations,
    of_least_squares,
)
from regtune.model import Model
from regtune.solvers.information import Information, fitted_outcomes
from regtune.solvers.solution import Solution

#: Terms, and rows × terms², for which every fit finds its errors. More would hold up the many fits
#: that never ask for them by over a second.
_MOST_TERMS = 1_000
_MOST_WORK = 2e10
#: Standard errors. A fit that stopped further from its optimum has none.
_NEAR_ENOUGH = 0.1
#: A dispersion beyond this, and beyond chance at that level, makes the errors a tenth too small.
_OVERDISPERSED = 1.25
_CHANCE = 0.001
#: With fewer, clustered errors are often too small.
_ENOUGH_CLUSTERS = 30


class Labelling(NamedTuple):
    columns: Sequence[str]
    classes: Sequence[Any] = ()
    library: str = "polars"


def check_regular(model: Model) -> None:
    """Refuse a model whose estimates are not normal around the truth."""
    if not model.family.is_smooth:
        raise ValueError(
            "Standard errors need a smooth loss, which the hinge, quantile and ε-insensitive "
            "losses are not."
        )
    if model.positive or model.bounds is not None:
        raise ValueError("Standard errors are not supported with bounds or positive=True.")


def summaries(
    model: Model, rows: Any, fit: Solution, labelling: Labelling, sample_weight: Any
) -> dict[str, Inference | str]:
    """For each reading of the weights, what `summary` gives or why it refuses."""
    try:
        _check_affordable(model, rows)
        estimates = Estimates(model, rows, fit, labelling)
    except ValueError as error:
        return dict.fromkeys(WEIGHT_READINGS, str(error))
    is_weighted = sample_weight is not None and not np.isin(sample_weight, (0, 1)).all()

    def summary_or_refusal(are_copies: bool) -> Inference | str:
        try:
            return estimates.summary(are_copies, is_weighted)
        except ValueError as error:
            return str(error)

    precision = summary_or_refusal(are_copies=False)
    # Trials are weights too. Without either, the two readings are the same.
    readings_differ = is_weighted or (rows.weight != 1).any()
    frequency = summary_or_refusal(are_copies=True) if readings_differ else precision
    return {"precision": precision, "frequency": frequency}


def _check_affordable(model: Model, rows: Any) -> None:
    check_regular(model)
    if not isinstance(rows, Rows):
        raise ValueError("summary is not supported on Dask collections.")
    n_terms = (rows.data.n_features + 1) * rows.data.n_outputs
    if n_terms > _MOST_TERMS or len(rows.rows) * n_terms**2 > _MOST_WORK:
        raise ValueError(
            f"A fit keeps its standard errors for up to {_MOST_TERMS:,} terms, and rows × terms² "
            f"up to {_MOST_WORK:.0e}. For more, use regtune.infer(estimator, X, y)."
        )
    if not np.all(model.is_usable):
        raise ValueError("summary is not supported with excluded columns; use regtune.infer.")


class Estimates:
    """A fit without a penalty, and the information about its coefficients."""

    @np.errstate(all="ignore")
    def __init__(self, model: Model, rows: Rows, fit: Solution, labelling: Labelling) -> None:
        self.model = model
        self.rows = rows
        self.labelling = labelling
        outcomes = fitted_outcomes(model, rows, fit)
        self.informations = [Information.at(model, outcome, f) for outcome, f in outcomes]
        distance = max(each.distance_from_optimum() for each in self.informations)
        if not (fit.converged.all() or distance <= _NEAR_ENOUGH):
            raise ValueError("The fit did not converge, so it has no standard errors.")
        self.n_separated = max(each.n_separated for each in self.informations)
        if self.n_separated == len(rows.rows):
            raise ValueError(
                "The columns separate the outcomes completely, so no coefficient has a finite "
                "estimate. Use fewer columns."
            )
        self.rank = max(each.rank for each in self.informations)
        columns = np.arange(rows.data.n_features)
        coef = np.column_stack([fit.coef_for(columns)[0], fit.intercept[0]])
        #: (outputs, columns and then the intercept)
        self.coef = coef[1:] - coef[0] if self._is_multinomial else coef

    def summary(self, are_copies: bool, is_weighted: bool) -> Inference:
        """With the model's own errors, wherever it has a variance that these rows can follow."""
        family = self.model.family
        fits_labels_as_numbers = bool(self.labelling.classes) and not family.has_probabilities
        is_likelihood = not (family.is_piecewise or fits_labels_as_numbers)
        is_survey = is_weighted and family.fixes_variance and not are_copies
        if is_survey or not is_likelihood or self.model.class_weight is not None:
            return self.robust(are_copies=are_copies)
        return self._classical(are_copies)

    @np.errstate(all="ignore")
    def robust(
        self,
        columns: Indices | None = None,
        clusters: Indices | None = None,
        are_copies: bool = False,
    ) -> Inference:
        """Of some columns, or of all and the intercept."""
        terms = self._all_terms() if columns is None else columns
        df_residual = self._df_residual(are_copies)
        df = df_residual
        method = "Robust standard errors"
        notes = []
        if clusters is not None:
            if (n_clusters := len(np.unique(clusters[self.rows.rows]))) < 2:
                raise ValueError("Clustered standard errors need at least 2 groups.")
            df = n_clusters - 1
            method = f"Standard errors clustered in {n_clusters:,} groups"
            if n_clusters < _ENOUGH_CLUSTERS:
                notes.append(f"With only {n_clusters} groups, the intervals may be too short.")
        n_outputs, width = self.coef.shape
        flat = (terms + width * np.arange(n_outputs // len(self.informations))[:, None]).ravel()
        counts = self.rows.data.weight if are_copies else None
        variances = [each.robust_variances(flat, clusters, counts) for each in self.informations]
        se = np.sqrt(np.reshape(variances, (n_outputs, -1)))
        return self._inference(terms, se, notes, df=df, df_residual=df_residual, method=method)

    @np.errstate(all="ignore")
    def _classical(self, are_copies: bool) -> Inference:
        family = self.model.family
        terms = self._all_terms()
        variances = np.reshape([each.variances() for each in self.informations], self.coef.shape)
        se = np.sqrt(variances[:, terms])
        pearson = np.array([each.pearson() for each in self.informations])
        if family.fixes_variance:
            df = self.rows.n_observations(are_copies) - self.rank
            notes = list(self._overdispersion(pearson[0], df))
            fields = {"df": np.inf, "df_residual": df, "sigma": 1.0, "method": "Maximum likelihood"}
            return self._inference(terms, se, notes, **fields)

        df = self._df_residual(are_copies)
        sigma = np.sqrt(pearson / df)
        se *= sigma[:, None]
        fields = of_least_squares(df) | {"sigma": self._per_target(sigma)}
        if family.is_quadratic:
            missed = self._per_target(pearson / self._total_squares())
            scale = (df + self.rank - self.model.fit_intercept) / df
            fields |= {"r2": 1 - missed, "adjusted_r2": 1 - missed * scale}
        else:
            fields["method"] = f"Quasi-likelihood with a dispersion of {sigma[0] ** 2:.4g}"
        return self._inference(terms, se, [], **fields)

    def _inference(self, terms: Indices, se: Floats, notes: list[str], **fields: Any) -> Inference:
        names = [*self.labelling.columns, INTERCEPT]
        classes = self.labelling.classes
        if self._is_multinomial:
            notes = [f"Each class is measured against {quoted(classes[0])}.", *notes]
        if self.n_separated and np.isnan(se).any():
            notes.append(
                "A term without a standard error has no finite estimate: the columns predict the "
                f"outcome of {counted(self.n_separated, 'row')} without error."
            )
        elif np.isnan(se).any():
            notes.append(DEPENDENT_TERM)
        return Inference(
            terms=tuple(names[term] for term in terms),
            coef=self._per_target(self.coef[:, terms]),
            se=self._per_target(se),
            ratio=self.model.family.ratio,
            classes=tuple(classes[-len(se) :]) if len(se) > 1 else (),
            notes=tuple(notes),
            _library=self.labelling.library,
            **fields,
        )

    def _overdispersion(self, pearson: float, df: float) -> Iterator[str]:
        """A single 0 or 1 has no room to vary more than its mean implies."""
        data = self.rows.data
        if data.n_classes or data.is_one_outcome or df <= 0:
            return
        if pearson > _OVERDISPERSED * df and special.chdtrc(df, pearson) < _CHANCE:
            yield (
                f"The counts have {pearson / df:.3g} times the variance that the model allows, so "
                "these errors are too small. regtune.infer gives robust ones."
            )

    def _total_squares(self) -> Floats:
        data = self.rows.data
        y = data.y if data.offset is None else data.y - data.offset
        if self.model.fit_intercept:
            y = y - np.average(y, axis=0, weights=data.weight)
        return data.weight @ np.square(y)

    def _df_residual(self, are_copies: bool) -> float:
        count = self.rows.n_observations(are_copies)
        check_observations(count, self.rank, len(self.rows.rows))
        return count - self.rank

    def _all_terms(self) -> Indices:
        columns = np.arange(self.rows.data.n_features)
        return np.append(len(columns), columns) if self.model.fit_intercept else columns

    @property
    def _is_multinomial(self) -> bool:
        return self.model.family.couples_outputs and self.rows.data.n_outputs > 1

    @staticmethod
    def _per_target(values: Floats) -> Any:
        return values[0] if len(values) == 1 else values

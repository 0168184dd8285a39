"""What `fit` found, for a person and for a program."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from regtune.common.results import Table, make_frame
from regtune.common.stored import State, Stored
from regtune.estimators.arguments import check_choice, check_number
from regtune.estimators.inference import WEIGHT_READINGS, Inference
from regtune.persistence.migration import upgrade_model
from regtune.tables import TableModel
from regtune.tables.columns import LEFT_OUT
from regtune.workflow.advice import Advice, advise
from regtune.workflow.display import Section
from regtune.workflow.effects import estimate_effects
from regtune.workflow.findings import Findings
from regtune.workflow.page import page
from regtune.workflow.report import notebook_html
from regtune.workflow.scores import Verdict
from regtune.workflow.summary import sections

_MOST_DRAWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Findings, Stored):
    """A tuned model of a table, and what is known about it.

    Attributes
    ----------
    model : TableModel
        It predicts from a frame, whose columns it finds by name, and `save` takes it. Its
        ``schema`` says how each column was read. For a LIBSVM file, it is the bare estimator.
    tuning : Tuning
    notes : list of str
        Whatever was assumed, left out or found suspicious.
    advice : list of str
        Those of the notes that say what to try next.
    measures : dict of str to (model, constant)
        Plain scores such as RMSE or accuracy: on the ``test`` rows, else on held-out rows that had
        no say in the strength that predicts them. Risks, counts and amounts also have
        "observed / expected" and "calibration slope", and a "Brier score" or a "Gini index". Empty
        on a cluster.
    intervals : dict of str to (lower, upper)
        The 95% interval of the model's side of each; NaN where the score is perfect.
    last_known : dict
        Under an order of time, those scores for repeating the last known value.
    horizon : float or None
        For survival, the time at which the risks are judged.
    score : (name, mean, se)
        The tuning score at the chosen strength. Higher is better.
    baseline : float
        That of the best constant, on the same folds.
    metrics : dict
        The mean of each name in ``scoring``, on those folds.
    nested : (name, mean, se) or None
        With ``nested``, the score of the whole procedure.
    test : dict
        With ``test``, the scores on those rows, by name.
    gap : float
        The relative duality gap of the final fit.
    """

    @cached_property
    def advice(self) -> list[str]:
        return [advice.note for advice in self._advice]

    @cached_property
    def _advice(self) -> list[Advice]:
        return advise(self)

    def summary(self, level: float = 0.95, *, weights: str = "precision") -> Inference:
        """Return `infer`'s estimates of the ``unpenalized`` columns, or without a penalty of all.

        A level is measured against the commonest of its column. The errors are clustered by the
        groups that the folds keep together, or else by periods of any time. `weights` is as for
        `infer`.
        """
        level = check_number(level, "level", 0, 1)
        are_copies = check_choice(weights, "weights", WEIGHT_READINGS) == "frequency"
        effects = self._effects
        if effects is None or are_copies:
            effects = estimate_effects(self._plan, self._lines, are_copies)
        return replace(effects, level=level)

    def calibration(self) -> Any:
        """Return a frame of the ``actual`` and ``expected`` totals in each ``decile``.

        The rows are those behind `measures`. The deciles are of the predicted rate, and have equal
        ``exposure``, which without one is their weight. For survival, ``actual`` is Kaplan and
        Meier's count of events by the `horizon`.
        """
        if self._held_out is None or not {"risks", "errors"} & {*self._held_out.names}:
            raise ValueError(
                "calibration() needs held-out predictions of a number, of survival, or of the "
                "probability of two classes"
            )
        return make_frame(self._deciles, self._plan.library)

    def coefficients(self) -> Any:
        """Return a frame of the coefficients, the largest effect first.

        Its columns are ``feature``, ``class``, ``coefficient``, ``effect_per_sd``, the table's
        ``column``, and where the link is a logarithm a ratio, such as ``odds_ratio``. That is
        for one unit of a number, and for a level against the commonest level of its column.
        The features of a curve or a pair, such as ``age~1``, are read together in `terms`.
        These make the predictions. A penalty biases them as estimates of effects: see `summary`.
        """
        return make_frame(self._coefficients.table(), self._plan.library)

    to_frame = coefficients

    def importance(self) -> Any:
        """Return a frame of the table's columns that are in use, the most important first.

        A pair has a row of its own, such as "age × sex". Importance is the standard deviation
        of what a column adds to Xβ, over the training rows.
        """
        sizes = self._coefficients.importance
        return make_frame({"column": [*sizes], "importance": [*sizes.values()]}, self._plan.library)

    def terms(self) -> Any:
        """Return the whole model as a frame of look-up tables, the most important term first.

        A row has a ``term``; its ``column`` with a ``value`` or a ``level``; for a pair the same of
        the second column, as ``column_2`` and so on; and the ``effect`` on f there. Between two
        values the effect is linear, and beyond the last it goes on by ``slope``. A level that is
        not listed adds 0. The effects add up to f, with that of "(intercept)" and any offset. Where
        the link is a logarithm, ``ratio`` is exp(effect). Several classes have a row each.
        """
        frame = make_frame(self._terms_table(), self._plan.library)
        return frame.fill_nan(None) if self._plan.library == "polars" else frame

    def _terms_table(self) -> Table:
        if self._plan.encoder is None:
            raise ValueError("terms() needs a table; for a LIBSVM file, see coefficients()")
        tables = self.model.lookups()
        ranked = dict.fromkeys([*self._coefficients.importance, *tables.terms])
        table = dict(tables.table([name for name in ranked if name in tables.terms]))
        if self._coefficients.ratio:
            with np.errstate(over="ignore"):
                table["ratio"] = np.exp(table["effect"])
        return table

    def predictions(self) -> Any:
        """Return a frame of the rows behind `measures`: ``line``, ``actual`` and ``predicted``.

        ``line`` is that of the file, or the row of the frame from 1. ``f`` is Xβ + b + offset.
        """
        if self._held_out is None:
            raise ValueError("held-out predictions are not kept on a cluster")
        return make_frame(self._held_out.table(), self._plan.library)

    def plot(self, ax: Any = None) -> Any:
        """Draw the importance of the leading columns, and return the Matplotlib axes."""
        from regtune.plot import importance

        sizes = self._coefficients.importance
        return importance([*sizes][:_MOST_DRAWN], [*sizes.values()][:_MOST_DRAWN], ax=ax)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that needs no network."""
        page(self, self._advice).write(path)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``regtune fit --json`` prints."""
        tuning = self.tuning
        plan = self._plan
        held_out = self._held_out
        parameter = plan.recipe.kind.parameter
        is_wanted = plan.options.keep_predictions
        return {
            "model": plan.recipe.name,
            "curves": plan.basis.curves,
            "pairs": plan.basis.pairs,
            "target": plan.data.target.name,
            "n_rows": plan.n_rows,
            "n_features": len(plan.spread),
            "parameter": parameter,
            **{n: parameter and getattr(tuning, n) for n in ("chosen", "best", "one_se")},
            "at_edge": len(tuning.grid) > 1 and tuning.at_edge,
            "score": self.score._asdict(),
            "baseline": self.baseline,
            "nested": self.nested and self.nested._asdict(),
            "test": self.test or None,
            "metrics": self.metrics,
            "held_out": {name: measure.as_json() for name, measure in self._measures.items()},
            "horizon": self.horizon,
            "estimates": self._effects
            and make_frame(self._effects._columns(), "polars").to_dicts(),
            "gap": self.gap,
            **self._coefficients.as_json(),
            "importance": self._coefficients.importance,
            **({"predictions": held_out.table()} if held_out and is_wanted else {}),
            "notes": self.notes,
        }

    def _from_version_1(self, state: State) -> State:
        evidence = state.pop("_evidence")
        is_noise = any("may be noise" in note for note in state["notes"])
        state["_verdict"] = Verdict(evidence.score, evidence.constant.mean[0], is_noise)
        if measures := getattr(state["_held_out"], "measures", None):
            state["_measures"] = measures
        plan = state["_plan"]
        model = state["model"] = upgrade_model(state["model"], vars(plan.options))
        if isinstance(model, TableModel):
            model.other_columns += tuple(c for c in plan.data.schema if c.role == LEFT_OUT)
            state["_plan"] = replace(plan, data=replace(plan.data, schema=model.schema))
        return state

    def _sections(self) -> list[Section]:
        notes = Section("Notes", [[note] for note in self.notes])
        return [section for section in (*sections(self), notes) if section.rows]

    def __repr__(self) -> str:
        return "\n\n".join(map(str, self._sections()))

    def _repr_html_(self) -> str:
        return notebook_html(self._sections())

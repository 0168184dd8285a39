"""What `fit` found, for a person and for a program."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from regtune.tables.wording import listed
from regtune.tuning import Tuning
from regtune.workflow.coefficients import Coefficients
from regtune.workflow.display import Section, number
from regtune.workflow.plan import Plan
from regtune.workflow.report import Page
from regtune.workflow.scores import Score

# Less of the constant's error than this is seldom left by honest features.
_NEARLY_PERFECT = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """A tuned model of a table, and what is known about it.

    Attributes
    ----------
    model : Pipeline
        It predicts from a frame, whose columns it finds by name, and `save` takes it.
    tuning : Tuning
    notes : list of str
        Whatever was assumed, left out or found suspicious.
    score : (name, mean, se)
        The tuning score at the chosen strength. Higher is better.
    baseline : float
        That of the best constant, on the same folds.
    nested : (name, mean, se) or None
        With ``nested``, the score of the whole procedure.
    test : dict
        With ``test``, the scores on those rows, by name.
    gap : float
        The relative duality gap of the final fit.
    """

    model: Any
    tuning: Tuning
    notes: list[str]
    baseline: float
    nested: Score | None
    test: dict[str, float]
    gap: float
    _plan: Plan
    _coefficients: Coefficients

    @property
    def score(self) -> Score:
        k = np.argmax(self.tuning.grid == self.tuning.chosen)
        return Score(self.tuning.scoring, float(self.tuning.mean[k]), float(self.tuning.se[k]))

    def coefficients(self) -> Any:
        """Return a frame of the coefficients, the largest effect per standard deviation first."""
        return self._coefficients.frame()

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that needs no network."""
        self._page().write(report=path)

    def to_dict(self) -> dict[str, Any]:
        """Return what ``regtune fit --json`` prints."""
        tuning, plan = self.tuning, self._plan
        parameter = plan.recipe.kind.parameter
        return {
            "model": plan.recipe.name,
            "target": plan.data.target.name,
            "n_rows": plan.n_rows,
            "n_features": len(plan.spread),
            "parameter": parameter,
            **{k: parameter and getattr(tuning, k) for k in ("chosen", "best", "one_se")},
            "at_edge": len(tuning.grid) > 1 and tuning.at_edge,
            "score": self.score._asdict(),
            "baseline": self.baseline,
            "nested": self.nested and self.nested._asdict(),
            "test": self.test or None,
            "gap": self.gap,
            **self._coefficients.as_json(),
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        notes = Section("Notes", [[note] for note in self.notes])
        return "\n\n".join(str(section) for section in (*self._sections(), notes) if section.rows)

    def _sections(self) -> list[Section]:
        largest = self._coefficients.section("Largest coefficients", 10)
        return [self._plan.section(), self._model_section(), self._score_section(), largest]

    def _model_section(self) -> Section:
        tuning, coefficients, recipe = self.tuning, self._coefficients, self._plan.recipe
        rows = [("model", recipe.describe())]
        if len(tuning.grid) > 1:
            rivals = {"best": tuning.best, "1-SE": tuning.one_se}
            beside = ", ".join(f"{k} {number(v)}" for k, v in rivals.items() if not np.isnan(v))
            low, high = number(tuning.grid.min()), number(tuning.grid.max())
            rows += [
                (tuning.parameter, f"{number(tuning.chosen)} ({beside})"),
                ("grid", f"{len(tuning.grid)} values from {low} to {high}"),
            ]
        elif recipe.kind.parameter:
            rows.append((tuning.parameter, f"{number(tuning.chosen)} (as given)"))
        rows.append(("features used", f"{coefficients.n_used:,} of {len(coefficients.names):,}"))
        gap = "none, without a penalty" if np.isnan(self.gap) else f"{self.gap:.2g}"
        return Section("Model", [*rows, ("duality gap", gap)])

    def _score_section(self) -> Section:
        score, options = self.score, self._plan.options
        kind = "tuning score" if len(self.tuning.grid) > 1 else "validation score"
        folds = self._plan.describe_folds() + ", on a subsample" * bool(options.subsample)
        rows = [(kind, f"{score.describe()} ({folds})")]
        if np.isfinite(self.baseline):
            left = score.error_left(self.baseline)
            share = f" (the model leaves {left:.1%} of its error)" if np.isfinite(left) else ""
            rows.append(("constant baseline", number(self.baseline) + share))
        if self.nested is not None:
            rows.append(("nested score", self.nested.describe()))
        for name, value in self.test.items():
            rows.append((f"test {'score' if name == score.name else name}", number(value)))
        return Section(f"Scores: {score.name}, higher is better", rows)

    def _advice(self) -> list[str]:
        left = self.score.error_left(self.baseline)
        if left < _NEARLY_PERFECT and (suspects := self._coefficients.dominant_columns()):
            return [
                f"The score is nearly perfect, mostly through {listed(suspects)}. A column that "
                "is made from the target, or known only after it, is a leak; --drop leaves it out."
            ]
        return ["The model scores no better than a constant."] if left >= 1 else []

    def _page(self) -> Page:
        def draw() -> Any:
            from regtune.workflow.figures import fit_pictures

            return fit_pictures(self.tuning, self._coefficients, self._plan)

        return Page(f"Predicting {self._plan.data.target.name}", self._sections(), self.notes, draw)

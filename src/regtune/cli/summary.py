"""What ``fit`` found, for a person and for a program."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import regtune
from regtune.cli.coefficients import Coefficients
from regtune.cli.evaluation import Score, error_left
from regtune.cli.models import Recipe
from regtune.cli.report import Picture
from regtune.cli.terminal import Section, number
from regtune.tables import Dataset
from regtune.tables.wording import counted, listed, quoted

# Less of the constant's error than this is seldom left by honest features.
_NEARLY_PERFECT = 0.01


@dataclass(frozen=True)
class FitSummary:
    """Holds no rows, so it serves wherever the data is."""

    data: Section
    target: str
    n_rows: int
    recipe: Recipe
    validation: str
    tuning: regtune.Tuning
    gap: float
    coefficients: Coefficients
    baseline: float = np.nan
    nested: Score | None = None
    test: tuple[Score, ...] = ()

    @property
    def score(self) -> Score:
        k = np.argmax(self.tuning.grid == self.tuning.chosen)
        return Score(self.tuning.scoring, float(self.tuning.mean[k]), float(self.tuning.se[k]))

    def sections(self) -> list[Section]:
        return [self.data, self._model(), self._scores(), self.coefficients.section()]

    def _model(self) -> Section:
        tuning, coefficients = self.tuning, self.coefficients
        rows = [("model", self.recipe.describe())]
        if len(tuning.grid) > 1:
            rivals = {"best": tuning.best, "1-SE": tuning.one_se}
            beside = ", ".join(f"{k} {number(v)}" for k, v in rivals.items() if not np.isnan(v))
            low, high = number(tuning.grid.min()), number(tuning.grid.max())
            rows += [
                (tuning.parameter, f"{number(tuning.chosen)} ({beside})"),
                ("grid", f"{len(tuning.grid)} values from {low} to {high}"),
            ]
        elif self.recipe.name != "ols":
            rows.append((tuning.parameter, f"{number(tuning.chosen)} (as given)"))
        rows.append(("features used", f"{coefficients.n_used:,} of {len(coefficients.names):,}"))
        gap = "none, without a penalty" if np.isnan(self.gap) else f"{self.gap:.2g}"
        return Section("Model", [*rows, ("duality gap", gap)])

    def _scores(self) -> Section:
        kind = "tuning score" if len(self.tuning.grid) > 1 else "validation score"
        rows = [(kind, f"{_with_error(self.score)} ({self.validation})")]
        if np.isfinite(self.baseline):
            left = error_left(self.score, self.baseline)
            share = f" (the model leaves {left:.1%} of its error)" if np.isfinite(left) else ""
            rows.append(("constant baseline", number(self.baseline) + share))
        if self.nested is not None:
            rows.append(("nested score", _with_error(self.nested)))
        for test in self.test:
            kind = "score" if test.name == self.score.name else test.name
            rows.append((f"test {kind}", number(test.mean)))
        return Section(f"Scores: {self.score.name}, higher is better", rows)

    def as_json(self) -> dict[str, Any]:
        tuning, is_ols = self.tuning, self.recipe.name == "ols"
        return {
            "model": self.recipe.name,
            "target": self.target,
            "n_rows": self.n_rows,
            "n_features": len(self.coefficients.names),
            "parameter": None if is_ols else tuning.parameter,
            **{k: None if is_ols else getattr(tuning, k) for k in ("chosen", "best", "one_se")},
            "at_edge": len(tuning.grid) > 1 and tuning.at_edge,
            "score": self.score._asdict(),
            "baseline": self.baseline,
            "nested": self.nested and self.nested._asdict(),
            "test": {test.name: test.mean for test in self.test} or None,
            "gap": self.gap,
            **self.coefficients.as_json(),
        }

    def notes(self) -> list[str]:
        left = error_left(self.score, self.baseline)
        if left < _NEARLY_PERFECT and (suspects := self.coefficients.dominant_columns()):
            return [
                f"The score is nearly perfect, mostly through {listed(suspects)}. A column that "
                "is made from the target, or known only after it, is a leak; --drop leaves it out."
            ]
        return ["The model scores no better than a constant."] if left >= 1 else []


class Fitted(NamedTuple):
    """All that the outputs need, however the model was fitted."""

    summary: FitSummary
    model: Any
    #: Called only if figures are wanted, since Matplotlib is slow to import.
    pictures: Callable[[], Iterable[Picture]]


def _with_error(score: Score) -> str:
    return number(score.mean) + ("" if np.isnan(score.se) else f" ± {number(score.se)}")


def data_section(source: str, data: Dataset, recipe: Recipe, log_target: bool) -> Section:
    target = quoted(data.target.name)
    if recipe.has_classes:
        target += f", {len(set(data.y.tolist())):,} classes"
    elif log_target:
        target += ", as its logarithm, to which scores and coefficients refer"
    kinds: Counter[str] = Counter(column.kind for column in data.columns)
    plurals = {"number": "numbers", "category": "categories", "text": "texts"}
    columns = ", ".join(counted(kinds[k], k, plurals[k]) for k in plurals if kinds[k])
    rows = [
        ("source", f"{'standard input' if source == '-' else source} ({data.description})"),
        ("rows", f"{len(data.y):,}{'' if data.weights is None else ', weighted'}"),
        ("columns", columns or counted(data.X.shape[1], "index", "indices")),
        ("target", target),
    ]
    return Section("Data", rows)

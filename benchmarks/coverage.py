"""How often the intervals hold the truth: `python -m benchmarks.coverage [PART ...]`."""

import sys
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import metrics

import regtune
from benchmarks import confounding, markdown, peers
from benchmarks.everyday import r_frame

N_SPLITS = 5
_TEST_SHARE = 0.3
#: Other seeds served to develop the method.
_SEEDS = range(1000, 1400)


def effects() -> str:
    rows = []
    for name, design in confounding.DESIGNS.items():
        shares = [
            [confounding.coverage(design, model, n_rows, _SEEDS) for n_rows in (200, 500)]
            for model in confounding.OUTCOMES
        ]
        cells = [", ".join(f"{100 * each.covered:.0f}" for each in pair) for pair in shares]
        noted = [100 * each.noted for pair in shares for each in pair]
        rows.append([name, *cells, f"{min(noted):.0f} to {max(noted):.0f}"])
    return markdown.table(["Controls", *confounding.OUTCOMES, "With a note"], rows)


class Table(NamedTuple):
    source: str
    target: str
    options: tuple[tuple[str, Any], ...] = ()
    #: Other outcomes, which would give the target away.
    dropped: tuple[str, ...] = ()
    #: The unseen rows are other subjects, or later ones.
    subject: str | None = None
    date: str | None = None
    n_rows: int | None = None

    def describe(self) -> str:
        parts = [f"`{name}={value}`" for name, value in self.options]
        if self.subject:
            parts.append("new subjects")
        if self.date:
            parts.append("later rows")
        return ", ".join([f"{self.source.split('/')[1]}, {self.target}", *parts])


def _timed(source: str, target: str, time: str, *dropped: str, n_rows: int | None = None) -> Table:
    return Table(source, target, (("time", time),), dropped, date=time, n_rows=n_rows)


_POISSON = (("model", "poisson"),)
#: The method was developed on these.
TUNED_ON = [
    Table("modeldata/concrete", "compressive_strength"),
    Table("modeldata/ames", "Sale_Price"),
    Table("ggplot2/diamonds", "price", n_rows=6_000),
    Table("ISLR/Wage", "wage", dropped=("logwage", "region")),
    Table("AER/NMES1988", "visits"),
    Table("AER/NMES1988", "visits", _POISSON),
    Table("sampleSelection/RandHIE", "meddol", (("model", "tweedie"),), subject="zper"),
    Table("mosaicData/SaratogaHouses", "price", (("log_target", True),)),
    Table("modeldata/Sacramento", "price", (("model", "gamma"),)),
    Table("ISLR/College", "Apps"),
    Table("ISLR/Hitters", "Salary"),
    Table("pscl/bioChemists", "art", _POISSON),
    Table("AER/DoctorVisits", "visits", _POISSON),
    Table("mlmRev/Mmmec", "deaths", (("exposure", "expected"),), ("county", "region")),
    Table("AER/PSID7682", "wage", subject="id"),
    Table("modeldata/hotel_rates", "avg_price_per_room", date="arrival_date", n_rows=6_000),
    Table("ggplot2/economics", "unemploy", date="date"),
    _timed("Ecdat/Cigar", "sales", "year"),
    _timed("gapminder/gapminder", "lifeExp", "year"),
]
FURTHER = [
    Table("AER/CPS1988", "wage", n_rows=8_000),
    Table("modeldata/deliveries", "time_to_delivery", n_rows=6_000),
    Table("modeldata/car_prices", "Price"),
    Table("AER/HousePrices", "price", (("log_target", True),)),
    Table("Ecdat/Computers", "price", (("model", "gamma"),)),
    Table("COUNT/medpar", "los", _POISSON, ("provnum",)),
    Table("wooldridge/smoke", "cigs", (("model", "tweedie"),)),
    Table("COUNT/rwm5yr", "docvis", (("model", "negbin"),), ("hospvis",), subject="id"),
    Table("nlme/MathAchieve", "MathAch", (("group", "School"),), subject="School"),
    Table("modeldata/Chicago", "ridership", date="date"),
    Table("fpp3/us_change", "Consumption", date="Quarter"),
    _timed("AER/Guns", "violent", "year", "murder", "robbery"),
]
#: A series has few periods, so it takes many series to tell a bias from luck.
OVER_TIME = [
    _timed("AER/OECDGas", "gas", "year"),
    _timed("carData/Vocab", "vocabulary", "year", n_rows=6_000),
    _timed("causaldata/texas", "bmprison", "year", "wmprison"),
    _timed("stevedata/CFT15", "vote", "year"),
    _timed("stevedata/commodity_prices", "coffee_arabica", "date"),
    _timed("stevedata/pwt_sample", "labsh", "year", "isocode"),
    _timed("wooldridge/cement", "ipcem", "year"),
    _timed("dplyr/storms", "wind", "year", "category", "name", n_rows=5_000),
    _timed("Stat2Data/Marathon", "Miles", "Date", "Time", "Pace", "TimeMin", "Short"),
    _timed("AER/USSeatBelts", "fatalities", "year"),
    _timed("Ecdat/Produc", "unemp", "year"),
    _timed("ggplot2/txhousing", "median", "date", "volume"),
    _timed("Stat2Data/GrinnellHouses", "SalePrice", "Date", "SPLPPct", "Address", "CostPerSqFt"),
    _timed("stevedata/PPGE", "govtspendgdp", "year", "iso3c"),
    _timed("ISLR/Weekly", "Today", "Year", "Direction"),
    _timed("dslabs/gapminder", "infant_mortality", "year"),
    _timed("DAAG/bomregions", "mdbRain", "Year"),
    _timed("wooldridge/nyse", "return", "t", "price"),
]
#: Of the health insurance experiment's many outcomes, only what was known at enrolment.
_KNOWN_BEFORE = {
    "sampleSelection/RandHIE": (
        *("meddol", "zper", "logc", "idp", "lpi", "fmde", "physlm", "disea", "hlthg", "hlthf"),
        *("hlthp", "linc", "lfam", "educdec", "xage", "female", "child", "black"),
    )
}


def splits(table: Table, frame: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    frame = frame.drop(columns=list(table.dropped)).dropna(subset=table.target)
    frame = frame[list(_KNOWN_BEFORE.get(table.source, frame.columns))]
    frame = frame.sample(table.n_rows or len(frame), random_state=0)
    if table.date:
        places = frame[table.date].rank(method="min", pct=True)
        for end in np.linspace(0.5, 0.9, N_SPLITS):
            yield frame[places <= end], frame[(end < places) & (places <= end + 0.1)]
        return
    units = frame[table.subject] if table.subject else frame.index.to_series()
    for seed in range(N_SPLITS):
        drawn = np.random.default_rng(seed).permutation(units.unique())
        is_unseen = units.isin(drawn[: round(_TEST_SHARE * len(drawn))])
        yield frame[~is_unseen], frame[is_unseen]


def interval_coverage(table: Table, frame: pd.DataFrame, levels: tuple[float, ...]) -> np.ndarray:
    """(levels, all the rows and then each third of their predictions)"""
    covered = []
    thirds = []
    for seen, unseen in splits(table, frame):
        model = regtune.fit(seen, table.target, jobs=1, **dict(table.options)).model
        y = unseen[table.target].to_numpy()
        ends = np.array([model.predict_interval(unseen, level) for level in levels])
        covered.append((ends[:, :, 0] <= y) & (y <= ends[:, :, 1]))
        thirds.append(3 * model.predict(unseen).argsort().argsort() // len(y))
    is_covered = np.hstack(covered)
    third = np.concatenate(thirds)
    parts = [is_covered, *(is_covered[:, third == k] for k in range(3))]
    return np.column_stack([part.mean(axis=1) for part in parts])


def _predictions(tables: list[Table]) -> str:
    rows = []
    for table in tables:
        shares = interval_coverage(table, r_frame(peers.packaged_data(), table.source), (0.9, 0.8))
        cells = [
            (f"{100 * each[0]:.1f}", ", ".join(f"{100 * s:.0f}" for s in each[1:]))
            for each in shares
        ]
        rows.append([table.describe(), *cells[0], *cells[1]])
    return markdown.table(["Table", "90%", "By third", "80%", "By third"], rows)


def _cohort(random: np.random.Generator, n_rows: int) -> pd.DataFrame:
    X = random.normal(size=(n_rows, 10))
    f = X[:, :4] @ [0.8, -0.5, 0.3, 0.2]
    time = random.exponential(np.exp(-f))
    censoring = random.exponential(2, n_rows)
    return (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(
            number=f + random.normal(size=n_rows),
            label=random.random(n_rows) < expit(f),
            time=np.minimum(time, censoring),
            event=time < censoring,
        )
    )


def _truth(name: str, model: Any, rows: pd.DataFrame) -> float:
    if name == "RMSE":
        return metrics.root_mean_squared_error(rows["number"], model.predict(rows))
    if name == "AUC":
        return metrics.roc_auc_score(rows["label"], model.decision_function(rows))
    if name == "Brier score":
        return metrics.brier_score_loss(rows["label"], model.predict_proba(rows)[:, 1])
    return model.score(rows, rows[["time", "event"]])


def measures() -> str:
    """The truth is the final model's score on 20,000 further rows."""
    population = _cohort(np.random.default_rng(0), 20_000)
    features = [f"x{j}" for j in range(10)]
    targets = {"number": ["RMSE"], "label": ["AUC", "Brier score"], "time": ["concordance"]}
    covered: dict[str, dict[int, list[bool]]] = {}
    for n_rows in (200, 2_000):
        for seed in _SEEDS[:200]:
            rows = _cohort(np.random.default_rng(seed), n_rows)
            for target, names in targets.items():
                event = "event" if target == "time" else None
                found = regtune.fit(rows, target, features=features, event=event, terms="linear")
                for name in names:
                    lower, upper = found.intervals[name]
                    is_covered = lower <= _truth(name, found.model, population) <= upper
                    covered.setdefault(name, {}).setdefault(n_rows, []).append(is_covered)
    cells = [
        [name, *(f"{100 * np.mean(c):.0f}" for c in covered[name].values())] for name in covered
    ]
    return markdown.table(["Measure", "200 rows", "2,000 rows"], cells)


PARTS = {
    "effects": effects,
    "tuned-on": lambda: _predictions(TUNED_ON),
    "further": lambda: _predictions(FURTHER),
    "over-time": lambda: _predictions(OVER_TIME),
    "measures": measures,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        print(PARTS[part](), end="\n\n", flush=True)

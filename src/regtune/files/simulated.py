"""Simulated tables for the examples, whose true effects are known."""

import numpy as np
import polars as pl
from scipy.special import expit


def deliveries(n_rows: int = 3_000) -> pl.DataFrame:
    """Minutes to deliver a meal, with rushes at lunch and dinner that differ at the weekend."""
    random = np.random.default_rng(0)
    hour = random.uniform(11, 22, n_rows).round(2)
    day = random.choice(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"], n_rows)
    distance = random.gamma(4, 0.9, n_rows).round(1)
    items = 1 + random.poisson(2, n_rows)
    is_weekend = np.isin(day, ["Sat", "Sun"])
    lunch = np.where(is_weekend, 2, 7) * np.exp(-(((hour - 12.5) / 0.9) ** 2))
    dinner = np.where(is_weekend, 17, 10) * np.exp(-(((hour - 19) / 1.4) ** 2))
    minutes = 6 + 7 * np.sqrt(distance) + 0.8 * items + lunch + dinner + random.normal(0, 2, n_rows)
    columns = {"hour": hour, "day": day, "distance": distance, "items": items}
    return pl.DataFrame(columns | {"minutes": minutes.round(1)})


def coaching(n_rows: int = 300) -> pl.DataFrame:
    """Hours of coaching add 0.5 to a score. Five of 300 background measures raise both."""
    random = np.random.default_rng(0)
    background = random.normal(size=(n_rows, n_rows)).round(2)
    advantage = 0.5 * background[:, :5].sum(axis=1)
    hours = (8 + advantage + random.normal(size=n_rows)).round(1)
    score = 50 + 0.5 * hours + advantage + random.normal(size=n_rows)
    names = [f"background_{j + 1}" for j in range(n_rows)]
    table = pl.DataFrame(background, names, orient="row")
    return table.with_columns(hours=hours, score=score.round(1))


def patients(n_rows: int = 2_000) -> pl.DataFrame:
    """Days to death. The treatment has a hazard ratio of 0.7, and goes more often to the sicker."""
    random = np.random.default_rng(0)
    age = random.normal(62, 11, n_rows).round()
    stage = random.choice(3, n_rows, p=[0.45, 0.35, 0.2])
    marker = random.lognormal(1, 0.7, n_rows).round(1)
    is_treated = random.random(n_rows) < expit(stage - 1)
    f = 0.04 * (age - 62) + 0.6 * stage + 0.5 * np.log(marker) + np.log(0.7) * is_treated
    death = 6_000 * random.weibull(1.3, n_rows) * np.exp(-f / 1.3)
    last_contact = random.uniform(400, 3_000, n_rows)
    return pl.DataFrame(
        {
            "age": age,
            "stage": np.array(["I", "II", "III"])[stage],
            "marker": marker,
            "treated": 1 * is_treated,
            "died": 1 * (death <= last_contact),
            "days": np.ceil(np.minimum(death, last_contact)),
        }
    )


def policies(n_rows: int = 10_000) -> pl.DataFrame:
    """Motor claims. The young claim most, and a city has 1.5 times the rate of a town."""
    random = np.random.default_rng(0)
    age = random.integers(18, 85, n_rows)
    area = random.choice(3, n_rows, p=[0.3, 0.45, 0.25])
    power = (10 * random.gamma(9, 1, n_rows)).round()
    years = random.uniform(0.2, 5, n_rows).round(2)
    by_age = 1 + 2.5 * np.exp(-(age - 18) / 6)
    rate = 0.1 * by_age * np.array([1.5, 1, 0.75])[area] * np.exp(0.005 * (power - 90))
    return pl.DataFrame(
        {
            "driver_age": age,
            "area": np.array(["city", "town", "country"])[area],
            "power": power,
            "years": years,
            "claims": random.poisson(years * rate),
        }
    )

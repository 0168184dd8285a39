"""Store release 0.2.0's models of tables, and what they make of rows unlike their training rows.

Run it with that release on the path, never with the working tree::

    git worktree add build/release 43640c9
    PYTHONPATH=build/release/src python -m tests.released.make_tables
"""

import lzma
import pickle

import numpy as np
import polars as pl
from sklearn.pipeline import make_pipeline

import regtune as rt
from tests.released import make

FOLDER = make.FOLDER / "0.2.0" / "tables"
REVIEWS = ["यह किताब बहुत अच्छी", "सरल मगर कमल", "quiet garden", "อาหารอร่อยมาก"]

#: The keywords of `fit`.
FITS = {
    "plain": {"target": "cost", "model": "ridge"},
    "words": {"target": "cost", "model": "ridge", "text": ["review"]},
    "flag": {"target": "renews"},
    "exposure": {"target": "claims", "exposure": "years"},
    "strata": {"target": "cost", "event": "renews", "strata": "site"},
}
FEATURES = ["age", "rate", "price", "side", "member", "size"]


def make_table():
    rng, n = np.random.RandomState(0), 60
    x = rng.normal(size=(4, n))
    review = rng.randint(4, size=n)
    columns = {
        "age": [None if k % 7 == 0 else round(40 + 9 * v, 1) for k, v in enumerate(x[0])],
        "rate": [f"{20 + 5 * v:.1f}%" for v in x[1]],
        "price": [f"${1500 + 200 * v:,.2f}" for v in x[2]],
        "side": [["north", "south", None][k] for k in rng.randint(3, size=n)],
        "member": x[3] > 0,
        "size": np.array(["large", "small"])[(review > 2).astype(int)],
        "review": [REVIEWS[k] for k in review],
        "site": rng.randint(1, 4, size=n),
        "years": rng.uniform(1, 3, size=n).round(2),
        "claims": rng.poisson(np.exp(1 + x[0] / 2)),
        "renews": x[1] + x[2] + rng.normal(size=n) > 0,
        "cost": (50 + 3 * x.sum(axis=0) + 4 * review + rng.normal(size=n)).round(2),
    }
    return pl.DataFrame(columns)


def new_rows():
    """With gaps and levels that training had not, and percentages as fractions."""
    return make_table()[:4].with_columns(
        rate=pl.Series(["0.25", "18%", None, "31.5 %"]),
        price=pl.Series([None, "1200", "$2,000", "($30)"]),
        side=pl.Series(["east", "NA", None, " north"]),
        size=pl.Series(["small", None, "huge", "large"]),
        review=pl.Series(REVIEWS),
    )


def observe(name, model):
    """What the manual of 0.2.0 shows a program to do with the model."""
    rows = new_rows()
    offset = {"offset": np.log(rows["years"].to_numpy())} if name == "exposure" else {}
    matrix = model[0].transform(rows)
    seen = {
        "predict": model.predict(rows, **offset),
        "matrix": matrix.toarray() if hasattr(matrix, "toarray") else matrix,
        "features": model[0].get_feature_names_out(),
    }
    if name == "strata":
        strata = rows["site"].cast(pl.String)
        seen["survival"] = model[-1].predict_survival(matrix, [50, 60], strata=strata)
    return {key: np.asarray(value).tolist() for key, value in seen.items()}


def written(model_file, folder):
    """What ``regtune predict`` writes, as text."""
    new_rows().write_csv(folder / "new.csv")
    make.run_command("predict", model_file, folder / "new.csv", "--out", folder / "out.csv")
    lines = (folder / "out.csv").read_text().splitlines()
    for name in ("new.csv", "out.csv"):
        (folder / name).unlink()
    return lines


def store():
    FOLDER.mkdir(exist_ok=True)
    table, observed = make_table(), {}
    things = {name: rt.fit(table, features=FEATURES, grid=4, **fit) for name, fit in FITS.items()}
    own = make_pipeline(rt.TableEncoder(text=["review"], scale=True), rt.Ridge())
    things["own pipeline"] = own.fit(table[[*FEATURES, "review"]], table["cost"])
    for name, thing in things.items():
        model, path = getattr(thing, "model", thing), FOLDER / f"{name.replace(' ', '-')}.json"
        rt.save(model, path)
        path.with_suffix(".model.xz").write_bytes(lzma.compress(pickle.dumps(model, protocol=5)))
        if thing is not model:
            path.with_suffix(".analysis.xz").write_bytes(lzma.compress(pickle.dumps(thing, 5)))
        observed[path.stem] = observe(name, model) | {"written": written(path, FOLDER)}
    make.write_json("0.2.0/tables/observed.json", observed)


if __name__ == "__main__":
    store()

import json
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from regtune import Ridge, TableEncoder, load, save
from tests.persistence.test_loading import ROUNDS, STRANGE, slots

RNG = np.random.default_rng(0)
NUMBERS, Y = RNG.normal(3, 2, size=(40, 3)), RNG.normal(size=40)
WORDS = ["the", "Good", "bad", "café", "dull", "plot", "very", "not"]
TEXTS = [" ".join(RNG.choice(WORDS, 5)) for _ in Y]
FRAME = pd.DataFrame(NUMBERS, columns=list("abc"))
TABLE = FRAME.assign(side=RNG.choice(["n", "s"], 40), remark=TEXTS)
DENSE = {"text": ["remark"], "sparse": False}
PIPELINES = {
    "scaler": ([StandardScaler()], NUMBERS),
    "scaler of a frame": ([StandardScaler().set_output(transform="pandas")], FRAME),
    "scaler that only centres": ([StandardScaler(with_std=False), "passthrough"], NUMBERS),
    "words": ([TfidfVectorizer()], TEXTS),
    "pairs": ([TfidfVectorizer(ngram_range=(1, 2), min_df=2, stop_words=["the"])], TEXTS),
    "letters": ([TfidfVectorizer(analyzer="char_wb", use_idf=False, dtype=np.float32)], TEXTS),
    "scaled words": ([TfidfVectorizer(sublinear_tf=True), StandardScaler(with_mean=False)], TEXTS),
    "table": ([TableEncoder(text=["remark"])], TABLE),
    "table from an array": ([TableEncoder()], NUMBERS),
    "scaled table": ([TableEncoder(**DENSE), StandardScaler()], TABLE),
}


def saved(name, folder):
    steps, X = PIPELINES[name]
    model = clone(make_pipeline(*steps, Ridge())).fit(X, Y)
    save(model, folder / "model.json")
    return model, X, folder / "model.json"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_predicts_and_refits_identically(tmp_path, name):
    model, X, path = saved(name, tmp_path)
    loaded = load(path)
    assert loaded.named_steps.keys() == model.named_steps.keys() - {"passthrough"}
    np.testing.assert_array_equal(loaded.predict(X[5:]), model.predict(X[5:]))
    refits = [each.fit(X[:9], Y[:9]).predict(X) for each in (loaded, model)]
    np.testing.assert_allclose(*refits, rtol=1e-12)


@pytest.mark.parametrize("setting", [{"tokenizer": str.split}, {"input": "filename"}])
def test_a_vectorizer_that_would_predict_otherwise_is_refused(tmp_path, setting):
    model, _, path = saved("words", tmp_path)
    model[0].set_params(**setting)
    with pytest.raises(ValueError, match="TfidfVectorizer can"):
        save(model, path)


@pytest.mark.parametrize("name", ["scaled words", "scaled table"])
def test_a_damaged_step_is_refused_or_predicts_every_row(tmp_path, name):
    _, X, path = saved(name, tmp_path)
    rng, text, n_refused = random.Random(0), path.read_text("utf-8"), 0
    for _ in range(ROUNDS):
        document = json.loads(text)
        container, key = rng.choice(list(slots(document["steps"])))
        container[key] = rng.choice([value for value in STRANGE if value != 1e308])
        path.write_text(json.dumps(document))
        try:
            assert load(path).predict(X).shape == Y.shape
        except ValueError:
            n_refused += 1
    assert 0 < n_refused < ROUNDS

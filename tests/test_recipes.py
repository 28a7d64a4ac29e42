"""Follow each recipe of docs/developing.md in a copy of the source, and use what it adds."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MEASURES = "knn_study/model/measures.py"

START = """
import numpy as np, pandas as pd
from sklearn import metrics
from sklearn.neighbors import KNeighborsRegressor
from knn_study import *

random = np.random.default_rng(0)
X = pd.DataFrame(random.uniform(0, 360, (300, 2)), columns=["wind", "other"])
y = np.cos(np.radians(X["wind"])) + 0.1 * random.normal(size=300)
train, test = split_rows(y)
only = {"ks": 9, "scalers": "none", "attribute_weights": False, "measure": "rmse", "repeats": 2}

def saved(best):
    best.save("model")
    return load_model("model")
"""
# For each: the edits, as (file, before this text, insert this), and a program that checks them.
RECIPES = {
    "a distance": (
        [
            (
                "knn_helpers.py",
                "def distance_formula(",
                "def squared_chebyshev(train, queries):\n"
                "    return np.abs(queries[:, None] - train).max(axis=2) ** 2\n",
            ),
            ("knn_helpers.py", '"cosine": squared', '"chebyshev": squared_chebyshev, '),
        ],
        """
best = recommend(X, y, distances="chebyshev", algorithms="classical", **only)
peer = KNeighborsRegressor(9, metric="chebyshev").fit(X, y)
assert np.allclose(saved(best).predict(X + 1), peer.predict(X + 1))
assert "Chebyshev distance" in str(best)
""",
    ),
    "a weighting": (
        [
            (
                "knn_helpers.py",
                "def weigh_neighbours(",
                "def gaussian_weights(squared):\n    return np.exp(-squared / 900)\n",
            ),
            (
                "knn_study/model/method.py",
                '"local_linear": partial',
                '"gaussian": partial(knn.knn, weigh=knn.gaussian_weights), ',
            ),
        ],
        """
best = recommend(X, y, distances="euclidean", algorithms="gaussian", **only)
peer = KNeighborsRegressor(9, weights=lambda d: np.exp(-(d**2) / 900)).fit(X, y)
assert np.allclose(saved(best).predict(X + 1), peer.predict(X + 1))
assert np.allclose(KNNRegressor(9, "gaussian").fit(X, y).predict(X + 1), peer.predict(X + 1))
""",
    ),
    "a measure of numbers": (
        [
            (
                MEASURES,
                "_EVERY_MEASURE = [",
                "def r2(truth, predicted):\n"
                "    return 1 - squared_errors(truth, predicted).mean(-1) / truth.var(-1)\n",
            ),
            (
                MEASURES,
                "]\nMEASURES =",
                'Measure("r2", "an R²", "R² is the variance explained.", r2, squared_errors,'
                " worst=-np.inf, best=1, guess=MEAN, numeric=True),",
            ),
        ],
        """
tensor = accuracy_tensor(X, y, 0.7, 9, "none", "classical", measure="r2")
peer = KNeighborsRegressor(9).fit(X.iloc[train], y[train])
assert np.isclose(tensor.sel(repeat=0).item(), peer.score(X.iloc[test], y[test]))
best = recommend(X, y, measure="r2", repeats=3)
assert best.beats_baseline and 0.9 < best.accuracy < best.interval[1] <= 1
assert "Expect an R² of 0.9" in str(best) and "Always predicting the mean gives" in str(best)
assert best.rivals.loc["linear model", "lead"] < 0 and saved(best).expected_[0] == best.accuracy
""",
    ),
    "a measure of probabilities": (
        [
            (
                MEASURES,
                "_EVERY_MEASURE = [",
                "def brier_losses(truth, shares):\n"
                "    is_right = truth[..., None] == range(shares.shape[-1])\n"
                "    return ((shares - is_right) ** 2).sum(axis=-1)\n",
            ),
            (
                MEASURES,
                "]\nMEASURES =",
                'Measure("brier", "a Brier score", "It is the squared error of the probabilities.",'
                " lambda *pair: brier_losses(*pair).mean(axis=-1), brier_losses,"
                " worst=2, best=0, guess=COMMONEST, scores_shares=True),",
            ),
        ],
        """
labels = (y > 0).to_numpy()
train, test = split_rows(labels)
tensor = accuracy_tensor(X, labels, 0.7, 9, "none", "classical", measure="brier")
shares = KNNClassifier(9).fit(X.iloc[train], labels[train]).predict_proba(X.iloc[test])
expected = 2 * metrics.brier_score_loss(labels[test], shares[:, 1])
assert np.isclose(tensor.sel(repeat=0).item(), expected)
assert np.isclose(run_experiment(X, labels, 9, measure="brier").accuracy, expected)
best = recommend(X, labels, measure="brier", repeats=3)
assert best.beats_baseline and best.accuracy < 0.2 and abs(best.baseline - 0.5) < 0.02
assert best.rivals.loc["linear model", "lead"] < 0
""",
    ),
    "a kind of column": (
        [
            (
                "knn_study/model/column_encoders.py",
                "ENCODERS: dict",
                "@dataclass(frozen=True)\n"
                "class Angle(Number):\n"
                "    def numbers(self, values):\n"
                "        radians = np.radians(np.nan_to_num(values))\n"
                "        return [np.cos(radians), np.sin(radians)]\n",
            ),
            ("knn_study/model/column_encoders.py", '"category": Category', '"angle": Angle, '),
            ("knn_study/tables/columns.py", '"category": "category"', '"angle": "number", '),
        ],
        """
X.assign(y=y).to_csv("table.csv", index=False)
best = recommend(*read_table("table.csv", columns={"wind": "angle"}), repeats=2)
assert best.importance.idxmax() == "wind"
turned = X.assign(wind=X["wind"] + 360)
for model in (best.model, saved(best), saved(best).fit(X, y)):
    assert np.allclose(model.predict(turned), model.predict(X), atol=1e-4)
""",
    ),
}


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_touches_at_most_two_files_and_reaches_the_whole_study(name, tmp_path, python):
    edits, program = RECIPES[name]
    assert len({file for file, _, _ in edits}) <= 2
    shutil.copytree(ROOT / "knn_study", tmp_path / "knn_study")
    shutil.copy(ROOT / "knn_helpers.py", tmp_path)
    for file, before, addition in edits:
        text = (tmp_path / file).read_text("utf-8")
        assert text.count(before) == 1
        (tmp_path / file).write_text(text.replace(before, addition + before), "utf-8")
    folders = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(ROOT)])}
    assert (
        python(f"{START}{program}print('done')", cwd=tmp_path, env=os.environ | folders) == "done"
    )

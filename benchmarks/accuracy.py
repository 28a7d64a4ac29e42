"""`recommend`'s error, cost and confidence on public tables, beside a tuned kNN and a forest."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.harness import markdown, seconds
from benchmarks.peers import forest, tuned_knn
from benchmarks.tables import DEVELOPMENT, SET_ASIDE, accuracy_table
from knn_study import recommend
from knn_study.model.model import Model
from knn_study.model.scaling import SCALERS
from knn_study.numbers import written
from knn_study.study.choice import STEPS, Choice
from knn_study.study.grid import Grid
from knn_study.study.recommend import ALGORITHMS, DISTANCES, KS
from knn_study.study.recommendation import Recommendation

SPLITS = 5


def brier(model: Any, asked: Any, truth: pd.Series) -> float:
    right = truth.to_numpy()[:, None] == model.classes_
    return float(((model.predict_proba(asked) - right) ** 2).sum(axis=1).mean())


def models_by_step(best: Recommendation) -> dict[str, Model]:
    """What would have been chosen, had the ladder ended at each step."""
    choice = Choice(best.data, Grid.of(KS, SCALERS, ALGORITHMS, DISTANCES, True), best.model.seed)
    model_of = cache(lambda recipe: choice.model(recipe).describe(best.model.columns))
    recipe, models = choice.recipe, {}
    for step in STEPS:
        recipe = choice.after_step.get(step, recipe)
        models[step] = model_of(recipe)
    return models


def _split(name: str, seed: int) -> dict[str, float]:
    X, y, numeric = accuracy_table(name)
    known, asked, labels, truth = train_test_split(
        X, y, test_size=0.3, random_state=seed, stratify=None if numeric else y
    )

    def error(predicted: Any) -> float:
        return float(np.mean(np.abs(predicted - truth) if numeric else predicted != truth))

    # The choice does not depend on the number of splits behind the promise.
    best = recommend(known, labels, measure="mae" if numeric else "accuracy", repeats=2)
    tuned, details = tuned_knn(known, labels, numeric), best.predict_details(asked)
    found = {
        "ours": error(details["prediction"]),
        "tuned kNN": error(tuned.predict(asked)),
        "forest": error(forest(numeric).fit(known, labels).predict(asked)),
        "unusual": (details["unusual"] != "").mean(),
    }
    if numeric:
        found["covered"] = truth.between(details["low"], details["high"]).mean()
    else:
        found |= {
            "Brier": brier(best.model, asked, truth),
            "tuned Brier": brier(tuned, asked, truth),
        }

    for step, model in models_by_step(best).items():
        found[step] = error(model.predict(asked))
    return found


def _table(name: str, splits: list[dict[str, float]]) -> pd.Series:
    X, y, numeric = accuracy_table(name)
    found = pd.DataFrame(splits).mean()
    whole = partial(recommend, X, y, measure="mae" if numeric else "accuracy")
    found["forests"] = seconds(whole, 0.1) / seconds(partial(forest(numeric).fit, X, y), 0.3)
    print(name, found.round(3).to_dict(), flush=True)
    return found


def geometric_mean(ratios: pd.Series) -> str:
    return f"{np.exp(np.log(ratios.dropna()).mean()):.2f}"


def _summary(found: pd.DataFrame) -> dict[str, str]:
    classes = found["Brier"].notna()
    lines = {}
    for peer in ("tuned kNN", "forest"):
        ratios = found["ours"] / found[peer]
        lines[f"Error over the {peer}'s"] = geometric_mean(ratios)
        lines[f"The same for classes, and for numbers ({peer})"] = (
            f"{geometric_mean(ratios[classes])}, {geometric_mean(ratios[~classes])}"
        )
        lines[f"Its median, and tables won ({peer})"] = (
            f"{ratios.median():.2f}, {(ratios < 1).sum()} of {len(ratios)}"
        )
    for step in STEPS:
        lines[f"Over the tuned kNN's, with the steps up to {step}"] = geometric_mean(
            found[step] / found["tuned kNN"]
        )
    usual, most = float(geometric_mean(found["forests"])), found["forests"].max()
    return lines | {
        "`recommend`'s time in forest fits, and its most": f"{usual:.0f}, {most:.0f}",
        "Brier score over the tuned kNN's": geometric_mean(found["Brier"] / found["tuned Brier"]),
        "Inside the 90% interval": f"{found['covered'].mean():.1%}",
        "Called unusual": f"{found['unusual'].mean():.1%}",
    }


def run() -> Iterator[str]:
    sets = {"28 development tables": DEVELOPMENT, "12 others": SET_ASIDE}
    every = [*DEVELOPMENT, *SET_ASIDE]
    jobs = (joblib.delayed(_split)(name, seed) for name in every for seed in range(SPLITS))
    results = iter(joblib.Parallel(-1)(jobs))
    tables = {name: _table(name, list(islice(results, SPLITS))) for name in every}
    found = {title: pd.DataFrame(tables)[names].T for title, names in sets.items()}
    yield from markdown(pd.DataFrame({title: _summary(part) for title, part in found.items()}))
    yield ""
    each = pd.concat(found.values())
    columns = {
        name: each[name].map(partial(written, digits=3)) for name in ("ours", "tuned kNN", "forest")
    }
    yield from markdown(
        pd.DataFrame(columns | {"time in forest fits": each["forests"].map("{:.0f}".format)})
    )

"""`recommend`'s error and cost on business tables, beside skrub's boosting pipeline."""

import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd

from benchmarks.accuracy import brier, geometric_mean, models_by_step
from benchmarks.business_tables import DEVELOPMENT, LARGE, SET_ASIDE, SPLITS, Task, load, split
from benchmarks.harness import markdown, seconds
from benchmarks.peers import boosting, forest
from knn_study import recommend
from knn_study.numbers import written
from knn_study.study.choice import STEPS


def _recommend(task: Task, X: Any, y: Any, **options: Any) -> Any:
    measure = "mae" if task.numeric else "accuracy"
    return recommend(X, y, measure=measure, time=task.later and "auto", progress=False, **options)


def _error(model: Any, task: Task, asked: Any, truth: Any) -> float:
    if task.numeric:
        return float(np.abs(model.predict(asked) - truth).mean())
    return brier(model, asked, truth)


def _split(task: Task, repeat: int) -> dict[str, float]:
    known, asked, labels, truth = split(task, repeat)
    best = _recommend(task, known, labels, repeats=2)
    models = {"ours": best.model, "skrub": boosting(task.numeric).fit(known, labels)}
    models |= models_by_step(best)
    return {name: _error(model, task, asked, truth) for name, model in models.items()}


def _forest_fits(task: Task) -> float:
    """The forest gets skrub's encoding of dates and text, whose own time is not counted."""
    X, y = load(task)
    encoded = boosting(task.numeric)[0].fit_transform(X, y)
    fit = partial(forest(task.numeric).fit, encoded, y)
    return seconds(partial(_recommend, task, X, y), 0.1) / seconds(fit, 0.3)


def _tables(tasks: Mapping[str, Task]) -> pd.DataFrame:
    found = {}
    for name, task in tasks.items():
        jobs = (joblib.delayed(_split)(task, repeat) for repeat in range(SPLITS))
        found[name] = pd.DataFrame(joblib.Parallel(-1)(jobs)).mean()
        found[name]["forests"] = _forest_fits(task)
        print(name, found[name].round(3).to_dict(), flush=True)
    return pd.DataFrame(found).T


def _summary(found: pd.DataFrame) -> dict[str, str]:
    ratios = found["ours"] / found["skrub"]
    lines = {
        "Error over skrub's": geometric_mean(ratios),
        "Its most, and tables won": f"{ratios.max():.2f}, {(ratios < 1).sum()} of {len(ratios)}",
    }
    for step in STEPS:
        lines[f"With the steps up to {step}"] = geometric_mean(found[step] / found["skrub"])
    usual, most = float(geometric_mean(found["forests"])), found["forests"].max()
    return lines | {"`recommend`'s time in forest fits, and its most": f"{usual:.0f}, {most:.0f}"}


def accuracy() -> Iterator[str]:
    found = {"12 development tables": _tables(DEVELOPMENT), "6 set aside": _tables(SET_ASIDE)}
    yield from markdown(pd.DataFrame({title: _summary(part) for title, part in found.items()}))
    yield ""
    each = pd.concat(found.values())
    shown = each[["ours", "skrub"]].map(partial(written, digits=3))
    shown["ratio"] = (each["ours"] / each["skrub"]).map("{:.2f}".format)
    shown["time in forest fits"] = each["forests"].map("{:.0f}".format)
    yield from markdown(shown)


def _timed(work: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    start = time.perf_counter()
    return work(*arguments), f"{time.perf_counter() - start:.1f} s"


def _race(task: Task) -> dict[str, str]:
    known, asked, labels, truth = split(task, 0)
    best, choosing = _timed(_recommend, task, known, labels)
    model, fitting = _timed(best.model.fit, known, labels)
    peer, peer_fitting = _timed(boosting(task.numeric).fit, known, labels)
    ours, predicting = _timed(_error, model, task, asked, truth)
    theirs, peer_predicting = _timed(_error, peer, task, asked, truth)
    return {
        "Error, and skrub's": f"{ours:#.3g}, {theirs:#.3g}",
        "`recommend`": choosing,
        "One fit, and skrub's": f"{fitting}, {peer_fitting}",
        "Predicting, and skrub's": f"{predicting}, {peer_predicting}",
    }


def _reviews(rows: int, levels: int, words: int) -> tuple[pd.DataFrame, Any]:
    """A number, a shop and a text, each of which tells part of the target."""
    random = np.random.default_rng(0)
    vocabulary = np.array(["".join(w) for w in random.choice(list("abcdefghij"), (5000, 6))])
    shops, said = random.integers(levels, size=rows), random.integers(5000, size=(rows, words))
    X = pd.DataFrame({"size": random.normal(size=rows), "shop": [f"s{shop}" for shop in shops]})
    X["review"] = [" ".join(own) for own in vocabulary[said]]
    tone = random.normal(size=5000)[said].sum(axis=1) / words**0.5
    return X, X["size"] + random.normal(size=levels)[shops] + tone


def _cost(rows: int, levels: int, words: int) -> dict[str, str]:
    work = partial(recommend, *_reviews(rows, levels, words), repeats=2, progress=False)
    taken = seconds(work, 0.1)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"Time": f"{taken:.1f} s", "Peak memory": f"{peak / 1e6:.0f} MB"}


def growth() -> Iterator[str]:
    yield from markdown(pd.DataFrame({name: _race(task) for name, task in LARGE.items()}))
    yield ""
    sizes = [(20_000, 500, 10), (80_000, 500, 10), (20_000, 2000, 10), (20_000, 500, 40)]
    label = "{:,} rows, {:,} levels, {} words a row".format
    yield from markdown(pd.DataFrame({label(*size): _cost(*size) for size in sizes}).T)

"""Experiments that spoil a table on purpose, for the notebook on kNN's variants."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy import ndarray

from knn_study.model.attribute_weights import learn_attribute_weights
from knn_study.model.dataset import Dataset
from knn_study.model.effects import CrossFitting
from knn_study.model.encoder import Encoder, split_points
from knn_study.model.scaling import SCALERS, standardize
from knn_study.model.splits import repeated_splits, split_rows

Job = tuple[ndarray, ndarray, ndarray]  # train, targets, queries
Model = Callable[[ndarray, ndarray, ndarray], ndarray]
Spoil = Callable[[Job, Any, np.random.Generator], Job]


def scaled_splits(X: Any, y: Any, scaler: str, seed: int, repeats: int) -> Iterator[Job]:
    """The tensor's plain 70/30 splits, as the helper's functions take them."""
    data = Dataset.of(X, y)
    for split in repeated_splits(data, [0.7], repeats, seed):
        points, queries = next(split_points(data, split, [SCALERS[scaler]]))
        yield np.asarray(points), data.labels(data.targets[split.train]), np.asarray(queries)


def coordinates(column: pd.Series, y: Any) -> ndarray:
    """The numbers by which `recommend`'s model would place each row of a one-column table."""
    data = Dataset.of(column.to_frame(), y, "mae")
    encoder, _ = Encoder.learn(CrossFitting(data, seed=0), enriched=True)
    return encoder.coordinates(data).numbers


def add_noise_columns(job: Job, count: int, random: np.random.Generator) -> Job:
    """Columns that have nothing to do with the target, as widely spread as the real ones."""
    train, targets, queries = job
    train, queries = (np.hstack([x, random.normal(size=(len(x), count))]) for x in (train, queries))
    return train, targets, queries


def flip_labels(job: Job, share: float, random: np.random.Generator) -> Job:
    """Give that share of the training rows another class, chosen at random."""
    train, targets, queries = job
    classes, codes = np.unique(targets, return_inverse=True)
    wrong = random.permutation(len(codes))[: round(share * len(codes))]
    codes[wrong] += random.integers(1, len(classes), len(wrong))
    return train, classes[codes % len(classes)], queries


def at_k(algorithm: Callable[..., ndarray], k: int | None) -> Model:
    return lambda train, targets, queries: algorithm(train, targets, queries, k)


def with_learned_weights(model: Model) -> Model:
    def stretched(train: ndarray, targets: ndarray, queries: ndarray) -> ndarray:
        weights = learn_attribute_weights(train, targets).to_numpy()
        return model(train * weights, targets, queries * weights)

    return stretched


def sweep(
    X: Any,
    y: Any,
    spoil: Spoil,
    amounts: Sequence[Any],
    models: Mapping[Any, Model],
    repeats: int,
    seed: int,
) -> xr.DataArray:
    """Accuracy by amount x model x repeat, on standardized 70/30 splits changed by `spoil`."""
    X, y = np.asarray(X), np.asarray(y)
    scores = np.empty((len(amounts), len(models), repeats))
    for repeat in range(repeats):
        train, test = split_rows(y, 0.7, seed, repeat)
        points, queries = standardize(X[train], X[test])
        for place, amount in enumerate(amounts):
            job = spoil(
                (points, y[train], queries), amount, np.random.default_rng([seed, repeat, 2])
            )
            scores[place, :, repeat] = [
                np.mean(model(*job) == y[test]) for model in models.values()
            ]
    axes = {"amount": list(amounts), "model": list(models)}
    return xr.DataArray(scores, {**axes, "proportion": 0.7}, [*axes, "repeat"], "accuracy")

"""Against the R study. r_predictions.jsonl holds what its own functions predict in R 4.2.2."""

import json
from pathlib import Path

import numpy as np
import pytest

import knn_helpers
from knn_helpers import classical_knn, weighted_knn
from knn_study import baseline, load_dataset
from knn_study.datasets import FILES, example_split
from knn_study.model.method import named_algorithms
from knn_study.notebook.cross_checks import (
    R_SCALERS,
    against_published,
    against_scikit_learn,
    published_tensor,
)

SPLITS = [
    json.loads(line)
    for line in (Path(__file__).parent / "reference/r_predictions.jsonl").read_text().splitlines()
]


def test_every_r_prediction(route):
    compared = 0
    for split in SPLITS:
        X, y = (part.to_numpy() for part in load_dataset(split["dataset"]))
        train = np.array(split["train_rows"])
        for cell in split["cells"]:
            points, queries = R_SCALERS[cell["scaler"]](X[train], np.delete(X, train, axis=0))
            ours = named_algorithms()[cell["algorithm"]](
                points, y[train], queries, cell["k"]
            ).astype(str)
            same = np.delete(ours == cell["predictions"].split(), cell["rounding_sensitive"])
            assert same.all(), (split["dataset"], cell["scaler"], cell["k"], cell["algorithm"])
            compared += len(same)
    assert compared == 55_464 - 8


@pytest.mark.parametrize("knn", [classical_knn, weighted_knn])
def test_worked_example(knn):
    (X, y), (train, test) = load_dataset("iris"), example_split()
    assert np.mean(knn(X.iloc[train], y[train], X.iloc[test], 5) == y[test]) == pytest.approx(
        0.9555556
    )


def test_published_accuracies():
    tensors = {name: published_tensor(*load_dataset(name), repeats=100) for name in FILES}
    z = against_published(tensors)["z"]
    assert z.count() == 648
    assert np.sqrt((z**2).mean()) < 1.15


@pytest.mark.parametrize(
    ("name", "published"), [("iris", 0.3333333), ("wine", 0.3988764), ("winequality", 0.4258912)]
)
def test_baselines(name, published):
    assert baseline(load_dataset(name)[1]) == pytest.approx(published, abs=1e-7)


def test_the_sanity_check_catches_a_wrong_algorithm(monkeypatch):
    X, y = load_dataset("wine")
    assert against_scikit_learn(X, y, ks=[5])["unexplained"].sum() == 0
    monkeypatch.setattr(knn_helpers, "weighted_knn", classical_knn)
    assert against_scikit_learn(X, y, ks=[5])["unexplained"].sum() > 0

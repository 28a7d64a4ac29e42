"""The models that `recommend`'s accuracy is judged against."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy import ndarray
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler

TUNED_KS = [1, 2, 3, 4, 5, 6, 7, 9, 11, 13, 15, 20, 25, 30, 40, 50, 75, 100, 200, 300, 400, 500]


def _encoder(scaler: Any) -> Any:
    spread = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    text = make_column_selector(dtype_exclude="number")
    return make_column_transformer((spread, text), remainder=scaler)


def forest(numeric: bool) -> Any:
    model = RandomForestRegressor if numeric else RandomForestClassifier
    return make_pipeline(_encoder("passthrough"), model(100, n_jobs=-1, random_state=0))


def boosting(numeric: bool) -> Any:
    """skrub's one-line pipeline, with the weekday and the day of the year switched on."""
    import skrub

    pipeline = skrub.tabular_pipeline("regressor" if numeric else "classifier")
    pipeline[0].set_params(datetime=skrub.DatetimeEncoder(add_weekday=True, add_day_of_year=True))
    pipeline[-1].set_params(random_state=0)
    return pipeline


def tuned_knn(X: pd.DataFrame, y: pd.Series, numeric: bool) -> Any:
    """scikit-learn's kNN, with k, weights, distance and scaling chosen by 8-fold validation."""
    values = y.to_numpy(float)[:, None] if numeric else pd.get_dummies(y).to_numpy(float)
    folds = list(KFold(8, shuffle=True, random_state=0).split(X))
    ks = [k for k in TUNED_KS if k <= len(folds[0][0])]
    scalers = [StandardScaler(), QuantileTransformer(n_quantiles=min(1000, len(folds[0][0])))]
    errors = np.zeros((2, 2, 2, len(ks)))
    for (s, scaler), (train, test) in product(enumerate(scalers), folds):
        encoder = _encoder(scaler).fit(X.iloc[train])
        points, queries = encoder.transform(X.iloc[train]), encoder.transform(X.iloc[test])
        for p in (1, 2):
            search = NearestNeighbors(n_neighbors=ks[-1], p=p, algorithm="brute").fit(points)
            distances, rows = search.kneighbors(queries)
            for w, weights in enumerate([np.ones(rows.shape), 1 / np.maximum(distances, 1e-12)]):
                totals = (weights[..., None] * values[train][rows]).cumsum(axis=1)
                guesses = (totals / weights.cumsum(axis=1)[..., None])[:, np.array(ks) - 1]
                errors[s, p - 1, w] += _errors(guesses, values[test], numeric)
    best = np.unravel_index(errors.argmin(), errors.shape)
    model = KNeighborsRegressor if numeric else KNeighborsClassifier
    chosen = model(ks[best[3]], weights=["uniform", "distance"][best[2]], p=best[1] + 1)
    return make_pipeline(_encoder(scalers[best[0]]), chosen).fit(X, y)


def _errors(guesses: ndarray, truth: ndarray, numeric: bool) -> ndarray:
    if numeric:
        return np.abs(guesses[..., 0] - truth).sum(axis=0)
    return (guesses.argmax(axis=2) != truth.argmax(axis=1)[:, None]).sum(axis=0)

"""Experiments with k nearest neighbours, on the bundled data sets or on your own table."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that nobody waits for scikit-learn or xarray without needing them.
_HOMES = {
    "load_dataset": "datasets",
    "read_table": "reader",
    "read_new_rows": "reader",
    "normalize": "scaling",
    "standardize": "scaling",
    "split_rows": "splits",
    "run_experiment": "experiment",
    "baseline": "experiment",
    "accuracy_tensor": "tensor",
    "compare": "intervals",
    "estimate": "intervals",
    "recommend": "recommendation",
    "learn_attribute_weights": "attribute_weights",
    "KNNClassifier": "estimators",
    "KNNRegressor": "estimators",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""The settings to try: each k with each scaler and each algorithm."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from numpy import ndarray

import knn_helpers as knn
from knn_search.inputs import as_count
from knn_study.scaling import SCALERS, Scaler

Algorithm = Callable[..., ndarray]
ALGORITHMS: dict[str, Algorithm] = {"classical": knn.classical_knn, "weighted": knn.weighted_knn}
WEIGHTINGS: dict[Algorithm, knn.Weigh] = {
    knn.classical_knn: knn.equal_weights,
    knn.weighted_knn: knn.inverse_square_weights,
}


@dataclass(frozen=True)
class Grid:
    ks: list[int]  # ascending
    scalers: dict[str, Scaler]
    algorithms: dict[str, Algorithm]

    @classmethod
    def of(
        cls, ks: Any, scalers: Any = tuple(SCALERS), algorithms: Any = tuple(ALGORITHMS)
    ) -> "Grid":
        return cls(
            sorted(as_ks(ks)),
            _functions(scalers, SCALERS, "scaler"),
            _functions(algorithms, ALGORITHMS, "algorithm"),
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.ks), len(self.scalers), len(self.algorithms)


def as_axis(values: Any, name: str, check: Callable[[Any], Any]) -> list[Any]:
    """One value or several, each checked, and none twice."""
    single = isinstance(values, str) or not isinstance(values, Iterable)
    axis = [check(value) for value in ([values] if single else values)]
    if not axis or len(set(axis)) < len(axis):
        raise ValueError(f"give at least one {name}, and each only once, not {axis}")
    return axis


def as_ks(ks: Any) -> list[int]:
    return as_axis(ks, "k", lambda k: as_count(k, "k"))


def choose(choice: Any, known: Mapping[str, Any], name: str) -> Any:
    if callable(choice):
        return choice
    if not isinstance(choice, str) or choice not in known:
        raise ValueError(
            f"there is no {name} {choice!r}; choose from {', '.join(known)}, or give a function"
        )
    return known[choice]


def _functions(choices: Any, known: Mapping[str, Any], name: str) -> dict[str, Any]:
    keys = as_axis(choices, name, lambda key: key)
    if isinstance(choices, Mapping):
        return {key: choose(choices[key], known, name) for key in keys}
    return {getattr(key, "__name__", key): choose(key, known, name) for key in keys}

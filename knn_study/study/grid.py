"""The settings to try: each k with each scaler, algorithm and distance."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import knn_helpers as knn
from knn_inputs import as_count, choose
from knn_study.model.method import named_algorithms
from knn_study.model.scaling import SCALERS, ColumnScaler, Scaler


class Grid(NamedTuple):
    ks: list[int]  # ascending
    scalers: dict[str, Scaler]
    algorithms: dict[str, Any]  # each is a name, or the caller's own function
    distances: list[knn.Distance]
    attribute_weights: bool = False

    @classmethod
    def of(
        cls, ks: Any, scalers: Any, algorithms: Any, distances: Any, attribute_weights: bool = False
    ) -> Self:
        scalers = _by_name(scalers, "scaler")
        grid = cls(
            sorted(as_ks(ks)),
            {name: choose(choice, SCALERS, "scaler") for name, choice in scalers.items()},
            _by_name(algorithms, "algorithm"),
            as_axis(distances, "distance", lambda distance: distance),
            bool(attribute_weights),
        )
        for algorithm in grid.algorithms.values():
            choose(algorithm, named_algorithms(), "algorithm")
        for distance in grid.distances:
            knn.distance_formula(distance)
        return grid

    @property
    def callers_functions(self) -> list[Any]:
        """The scalers and algorithms that are not ours."""
        scalers = [each for each in self.scalers.values() if not isinstance(each, ColumnScaler)]
        return [*scalers, *filter(callable, self.algorithms.values())]


def as_axis(values: Any, name: str, check: Callable[[Any], Any]) -> list[Any]:
    """One value or several, each checked, and none twice."""
    single = isinstance(values, str) or not isinstance(values, Iterable)
    axis = [check(value) for value in ([values] if single else values)]
    if not axis or len(set(axis)) < len(axis):
        raise ValueError(f"give at least one {name}, and each only once, not {axis}")
    return axis


def as_ks(ks: Any) -> list[int]:
    return as_axis(ks, "k", lambda k: as_count(k, "k"))


def _by_name(choices: Any, what: str) -> dict[str, Any]:
    """Functions go by their own names, numbered where two share one."""
    listed = as_axis(choices, what, lambda choice: choice)
    if isinstance(choices, Mapping):
        return dict(choices)
    named = {}
    uses: Counter[str] = Counter()
    for choice in listed:
        name = _name_of(choice) if callable(choice) else choice
        uses[name] += 1
        named[name if uses[name] == 1 else f"{name} {uses[name]}"] = choice
    return named


def _name_of(function: Any) -> str:
    function = getattr(function, "func", function)  # a partial goes by its function's name
    if isinstance(function, ColumnScaler):
        return function.name
    return getattr(function, "__name__", type(function).__name__)

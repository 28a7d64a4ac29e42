"""The settings to try: each k with each scaler and each algorithm."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import knn_helpers as knn
from knn_inputs import as_count, choose
from knn_study.model.algorithms import USUAL, Algorithm, LocalLinear
from knn_study.model.scaling import SCALERS, ColumnScaler, Scaler


class Setting(NamedTuple):
    k: int | None
    scaler: Scaler
    algorithm: Algorithm

    @classmethod
    def of(
        cls, k: int | None, scaler: Any, algorithm: Any, distance: knn.Distance = "euclidean"
    ) -> "Setting":
        return cls(k, choose(scaler, SCALERS, "scaler"), Algorithm.of(algorithm, distance))


@dataclass(frozen=True)
class Grid:
    ks: list[int]  # ascending
    scalers: dict[str, Scaler]
    algorithms: dict[str, Algorithm]
    distance: knn.Distance

    @classmethod
    def of(
        cls,
        ks: Any,
        scalers: Any = tuple(SCALERS),
        algorithms: Any = USUAL,
        distance: knn.Distance = "euclidean",
    ) -> "Grid":
        scalers = _by_name(scalers, "scaler")
        algorithms = _by_name(algorithms, "algorithm")
        return cls(
            sorted(as_ks(ks)),
            {name: choose(choice, SCALERS, "scaler") for name, choice in scalers.items()},
            {name: Algorithm.of(choice, distance) for name, choice in algorithms.items()},
            distance,
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.ks), len(self.scalers), len(self.algorithms)

    @property
    def axes(self) -> dict[str, list[Any]]:
        return {"k": self.ks, "scaler": list(self.scalers), "algorithm": list(self.algorithms)}

    @property
    def scales_by_column(self) -> bool:
        return all(isinstance(scaler, ColumnScaler) for scaler in self.scalers.values())

    @property
    def has_callers_functions(self) -> bool:
        """Those may refit one shared object, so two threads must not call them at once."""
        own_algorithms = (
            algorithm.weigh is None and not isinstance(algorithm, LocalLinear)
            for algorithm in self.algorithms.values()
        )
        return not self.scales_by_column or any(own_algorithms)

    def up_to(self, largest_k: int) -> "Grid":
        return replace(self, ks=[k for k in self.ks if k <= largest_k])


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

"""An algorithm, named or the caller's own, and how to get its predictions with least work."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_inputs import as_k, as_tables, as_targets, choose
from knn_search import Index, Neighbourhoods
from knn_search.batches import MEMORY_CELLS, slices
from knn_search.neighbourhoods import PAIRWISE_WEIGHTINGS
from knn_search.originals import original_name, unwrapped
from knn_search.running import running_average, running_vote
from knn_study.model.local_linear import RIDGE, every_plane

Function = Callable[..., Any]
Found = tuple[ndarray, ndarray]  # squared distances and rows

USUAL = ("classical", "weighted")
FEW_QUERIES = 100  # so few that handing them out in batches costs more than their answers
_WEIGHTING_OF = {"classical_knn": "equal_weights", "weighted_knn": "inverse_square_weights"}


def named_algorithms() -> dict[str, Function]:
    """Looked up anew each time, so that a reloaded helper is followed."""
    return {
        "classical": knn.classical_knn,
        "weighted": knn.weighted_knn,
        "inverse": partial(knn.knn, weigh=knn.inverse_weights),
        "local_linear": local_linear_knn,
    }


@dataclass(frozen=True)
class Algorithm:
    """`function(train, targets, queries, k)`, and what is known about it."""

    function: Function
    distance: knn.Distance
    weigh: knn.Weigh | None  # set if it is the helper's `knn`, so that searches can be shared

    @classmethod
    def of(
        cls, choice: Any, distance: knn.Distance = "euclidean", ridge: float = RIDGE
    ) -> "Algorithm":
        if choice == "local_linear":
            return LocalLinear(local_linear_knn, distance, None, ridge)
        function = unwrapped(choose(choice, named_algorithms(), "algorithm"))
        weigh = None
        if weighting := _WEIGHTING_OF.get(original_name(function) or ""):
            weigh = function.__globals__[weighting]
        elif isinstance(function, partial) and list(function.keywords) == ["weigh"]:
            is_knn = original_name(function.func) == "knn" and not function.args
            weigh = function.keywords["weigh"] if is_knn else None
        return cls(function, distance, weigh)

    def predict(
        self,
        index: Index,
        targets: ndarray,
        queries: ndarray,
        k: int | None,
        combine: knn.Combine | None = None,
        found: Found | None = None,
    ) -> Any:
        """What the function would return. `combine` takes the place of its vote."""
        if self.weigh is None:
            return self._call(index.train, targets, queries, k, combine)
        weigh, combine = self.weigh, combine or knn.vote
        if k is not None and found is None and self.is_pairwise():
            k = as_k(k, len(targets))
            averages = targets.dtype == float and original_name(combine) == "average"
            if averages and len(queries) > 1 and len(queries) * k <= MEMORY_CELLS:
                squared, rows = index.search(queries, k)
                stack = targets[None], queries[None], [k], (squared[None], rows[None])
                return self.sweep(index, *stack)[0, 0]
            if len(queries) <= FEW_QUERIES:
                squared, rows = found = index.search(queries, k)
                if squared[:, 0].all():  # nothing to batch or to gather
                    return combine(targets[rows], weigh(squared))
        batches = Neighbourhoods(index, targets, queries, k, weigh, combine, found)
        return batches.join(
            [combine(labels, knn.weigh_neighbours(squared, weigh)) for squared, labels in batches]
        )

    def _call(
        self,
        train: ndarray,
        targets: ndarray,
        queries: ndarray,
        k: int | None,
        combine: knn.Combine | None,
    ) -> Any:
        """Pass on the distance and the combiner, if the function takes them and has not chosen."""
        chosen = getattr(self.function, "keywords", {})
        parameters = inspect.signature(self.function).parameters
        defaults = {name: parameters[name].default for name in parameters if name not in chosen}
        options: dict[str, Any] = {}
        if self.distance != "euclidean" and "distance" in defaults:
            options["distance"] = self.distance
        if combine and unwrapped(defaults.get("combine")) in (knn.vote, knn.vote_nearest):
            options["combine"] = combine
        if k is None and "combine" not in parameters:
            k = len(train)
        # Copies, since the function may change what it is given.
        return self.function(train.copy(), targets.copy(), queries.copy(), k, **options)

    def takes_codes(self) -> bool:
        """Whether class codes would give the same votes as the labels."""
        return self.weigh is not None and original_name(knn.vote) == "vote"

    def can_sweep(self, numeric: bool) -> bool:
        known = original_name(knn.average) == "average" if numeric else self.takes_codes()
        return known and self.is_pairwise()

    def is_pairwise(self) -> bool:
        """Whether a neighbour's weight is known to follow from its own distance alone."""
        return (
            self.weigh is not None
            and original_name(self.weigh) in PAIRWISE_WEIGHTINGS
            and original_name(knn.weigh_neighbours) == "weigh_neighbours"
        )

    def sweep(
        self, index: Index, targets: ndarray, queries: ndarray, ks: Sequence[int], found: Found
    ) -> ndarray:
        """Predictions for a stack of tables, ks x tables x queries. Float targets are averaged."""
        assert self.weigh is not None
        tables, asked, most = found[1].shape
        first_rows = np.arange(0, targets.size, targets.shape[1])[:, None, None]
        neighbours = targets.take(found[1] + first_rows).reshape(-1, most)
        squared = found[0].reshape(-1, most)
        with np.errstate(divide="ignore"):
            weights = self.weigh(squared)
        matched = np.flatnonzero(weights[:, 0] == np.inf)
        weights[matched] = squared[matched] == 0
        numeric = targets.dtype.kind == "f"
        answers = (running_average if numeric else running_vote)(neighbours, weights, ks)
        if not len(matched):
            return answers.reshape(-1, tables, asked)

        # All of a query's exact matches decide it, even at a k that holds only some of them.
        if numeric:
            _average_all_matches(answers, matched, neighbours, weights, ks)
        else:
            answers[:, matched] = answers[-1, matched]
        answers = answers.reshape(-1, tables, asked)
        beyond = found[0][..., -1] == 0  # there may be more than were found
        for table in np.flatnonzero(beyond.any(axis=1)).tolist():
            own = beyond[table]
            known = found[0][table, own], found[1][table, own]
            job = index.table(table), targets[table], queries[table, own], most
            answers[:, table, own] = self.predict(*job, knn.average if numeric else None, known)
        return answers


@dataclass(frozen=True)
class LocalLinear(Algorithm):
    ridge: float = RIDGE

    def predict(
        self,
        index: Index,
        targets: ndarray,
        queries: ndarray,
        k: int | None,
        combine: knn.Combine | None = None,
        found: Found | None = None,
    ) -> Any:
        k = len(targets) if k is None else as_k(k, len(targets))
        limits = (targets.min(), targets.max()) if targets.dtype.kind in "fiu" else ()
        answers = []
        for chunk in slices(len(queries), MEMORY_CELLS / k):
            asked = queries[chunk]
            squared, rows = (
                index.search(asked, k) if found is None else (x[chunk, :k] for x in found)
            )
            (weights,) = every_plane(index, asked, (squared, rows), [self.ridge])
            for part in slices(len(asked), (MEMORY_CELLS / k) ** 0.5):
                heard = targets[rows[part]]
                if original_name(combine) == "average":
                    # A plane may leave the neighbours' range, though not the table's.
                    answers.append((weights[part] * heard).sum(axis=1).clip(*limits))
                else:
                    answers.append((combine or knn.vote)(heard, weights[part]))
        return np.concatenate(answers)

    def takes_codes(self) -> bool:
        return original_name(knn.vote) == "vote"


def local_linear_knn(
    train: Any,
    targets: Any,
    queries: Any,
    k: int | None,
    combine: knn.Combine = knn.vote,
    distance: knn.Distance = "euclidean",
) -> ndarray:
    """Like `weighted_knn`, with the weights of a plane through the neighbours."""
    train, queries = as_tables(train, queries)
    job = knn.build_index(train, distance), as_targets(targets, len(train)), queries, k
    return Algorithm.of("local_linear", distance).predict(*job, combine)


def _average_all_matches(
    means: ndarray, matched: ndarray, values: ndarray, weights: ndarray, ks: Sequence[int]
) -> None:
    """Padding with weights of zero could change a mean's last bit, so group by the count."""
    counts = np.count_nonzero(weights[matched], axis=1)
    for count in np.unique(counts[counts > ks[0]]):
        own = matched[counts == count]
        means[: np.searchsorted(ks, count), own] = knn.average(
            values[own, :count], weights[own, :count]
        )

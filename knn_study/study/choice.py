"""Choose a recipe from training rows alone, by leaving each row out of its own neighbours.

The search goes up a ladder of ever less plain recipes. A step is taken only if it clearly wins.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy import ndarray

import knn_helpers as knn
from knn_study.model.algorithms import Algorithm, named_algorithms
from knn_study.model.apart import Apart
from knn_study.model.fitted import Placed, Recipe, Rows, pooled
from knn_study.model.local_linear import every_plane
from knn_study.model.measures import Measure
from knn_study.model.predictor import as_shares, median
from knn_study.model.scaling import SCALERS
from knn_study.study.grid import as_axis, as_ks

JUDGED_ROWS = 1000
MOST_WEIGHTED_COLUMNS = 1000
PLANE_KS = (11, 21, 65, 201)
SCOUTING_K = 65
RIDGES = (0.01, 0.3)
# Counting mistakes would tell few recipes apart, so a close vote counts as part of a mistake.
SOFT = 0.5  # of the usual margin
BRIER = 0.3  # the Brier score's weight beside the mistakes
STEPS = {  # and the standard errors by which each must win
    "plain kNN": 0.5,
    "other distances": 0.5,
    "attribute weights": 1,
    "local linear fits": 0.5,
    "medians": 1,
}


class Menu(NamedTuple):
    """What may be chosen."""

    ks: Sequence[int]
    scalers: Sequence[str]
    algorithms: Sequence[str]
    distances: Sequence[str]
    attribute_weights: bool

    @classmethod
    def of(cls, ks: Any, scalers: Any, algorithms: Any, distances: Any, weights: bool) -> Self:
        def names(given: Any, known: Collection[str], what: str) -> list[str]:
            def checked(name: Any) -> str:
                if not isinstance(name, str) or name not in known:
                    raise ValueError(f"there is no {what} {name!r}; choose from {', '.join(known)}")
                return name

            return as_axis(given, what, checked)

        return cls(
            sorted(as_ks(ks)),
            names(scalers, SCALERS, "scaler"),
            names(algorithms, named_algorithms(), "algorithm"),
            names(distances, ("euclidean", "manhattan", "cosine"), "distance"),
            bool(weights),
        )


class View(NamedTuple):
    """Some judged rows, and their neighbours among the points of `placed`."""

    placed: Placed
    tested: ndarray
    squared: ndarray
    rows: ndarray

    def planes(self, k: int) -> ndarray:
        index, found = self.placed.index, (self.squared[:, :k], self.rows[:, :k])
        return every_plane(index, index.train[self.tested], found, RIDGES)


class Candidate(NamedTuple):
    recipe: Recipe
    losses: ndarray  # one for each judged row


@dataclass
class Choice:
    rows: Rows
    apart: Apart
    measure: Measure
    menu: Menu
    seed: int
    threads: int = 0
    after_step: dict[str, Recipe] = field(default_factory=dict)
    tried: list[Candidate] = field(default_factory=list)
    _spaces: dict[tuple[str, str, bool], list[View]] = field(default_factory=dict)

    def make(self) -> Recipe:
        best: Candidate | None = None
        for step, candidates in self._ladder():
            if not candidates:
                continue
            self.tried += candidates
            leader = _leader(candidates)
            if best is None or _wins(leader.losses, best.losses, STEPS[step]):
                best = leader
            self.after_step[step] = best.recipe
        assert best is not None
        return best.recipe

    def _ladder(self) -> Iterator[tuple[str, list[Candidate]]]:
        menu = self.menu
        scaler = "standardize" if "standardize" in menu.scalers else menu.scalers[0]
        first, *others = menu.distances
        plain = Recipe(
            scaler=scaler, distance=first, balances_classes=self.measure.name == "balanced_accuracy"
        )
        geometries = [plain]
        yield "plain kNN", self._averages(plain)
        rescaled = [plain._replace(scaler=other) for other in menu.scalers if other != scaler]
        if not self.rows.is_category.all():
            yield "plain kNN", [c for recipe in rescaled for c in self._averages(recipe)]
        for distance in others:
            geometries.append(plain._replace(distance=distance))
            yield "other distances", self._averages(geometries[-1])
        if menu.attribute_weights and 1 < len(self.rows.is_category) <= MOST_WEIGHTED_COLUMNS:
            learned = [recipe._replace(learns_weights=True) for recipe in geometries]
            geometries += learned
            yield "attribute weights", [c for recipe in learned for c in self._averages(recipe)]
        if "local_linear" in menu.algorithms:
            yield "local linear fits", self._scouted_planes(geometries)
        averaged = [c for c in self.tried if c.recipe.algorithm != "local_linear"]
        if self.measure.name == "mae" and averaged:
            yield "medians", self._averages(_leader(averaged).recipe._replace(takes_median=True))

    def placed(self, recipe: Recipe) -> Placed:
        views = self._views(recipe)
        if not recipe.learns_weights:
            return views[0].placed
        return self._place(recipe, pooled([view.placed.space.weights for view in views]))

    def _place(self, recipe: Recipe, weights: ndarray | None) -> Placed:
        placed = Placed.of(self.rows, recipe, weights)
        placed.index.threads = self.threads
        return placed

    def _views(self, recipe: Recipe) -> list[View]:
        """Learned weights would flatter the rows that they saw, so each fold has its own."""
        if recipe.geometry not in self._spaces:
            folds: Sequence[tuple[Any, Any]] = [(None, None)]
            if recipe.learns_weights:
                folds = self.rows.fold_weights(recipe, self.apart, self.seed)
            views = []
            for only, weights in folds:
                placed = self._place(recipe, weights)
                found = placed.neighbours_apart(
                    self.apart, max(self.menu.ks), self._judged, self.seed, only
                )
                views.append(View(placed, *found))
            self._spaces[recipe.geometry] = views
        return self._spaces[recipe.geometry]

    def _neighbours(self, recipe: Recipe) -> tuple[ndarray, ...]:
        """The views' rows, distances and neighbours, one after another."""
        return tuple(map(np.concatenate, zip(*(view[1:] for view in self._views(recipe)))))

    @property
    def _judged(self) -> int:
        """A rare class needs more rows before it is heard."""
        return JUDGED_ROWS * (4 if self.measure.name == "balanced_accuracy" else 1)

    def _ks(self, room: int) -> list[int]:
        ks = [k for k in self.menu.ks if k <= room]
        if not ks:
            raise ValueError(f"the smallest k is {self.menu.ks[0]}, but only {room} rows train")
        return ks

    def _averages(self, recipe: Recipe) -> list[Candidate]:
        """Votes or means, for each algorithm and k."""
        tested, squared, rows = self._neighbours(recipe)
        heard, ks = self.rows.targets[rows], self._ks(rows.shape[1])
        candidates = []
        for name in self.menu.algorithms:
            if name == "local_linear":
                continue
            algorithm = Algorithm.of(name)
            weigh = algorithm.weigh or knn.equal_weights
            if algorithm.is_pairwise() and not recipe.takes_median:
                answers = self._running(heard, knn.weigh_neighbours(squared, weigh), ks)
            else:
                weighted = ((heard[:, :k], knn.weigh_neighbours(squared[:, :k], weigh)) for k in ks)
                answers = (
                    median(*job)
                    if recipe.takes_median
                    else next(self._running(*job, [job[0].shape[1]]))
                    for job in weighted
                )
            candidates += [
                Candidate(
                    recipe._replace(algorithm=name, k=k), self._losses(recipe, answer, tested)
                )
                for k, answer in zip(ks, answers)
            ]
        return sorted(candidates, key=lambda candidate: candidate.recipe.k)

    def _scouted_planes(self, geometries: list[Recipe]) -> list[Candidate]:
        """Planes cost most, so one k picks the two best geometries, and only they get the rest."""
        scouts = [found for recipe in geometries if (found := self._planes(recipe, scouting=True))]
        leaders = sorted(map(_leader, scouts), key=lambda leader: leader.losses.mean())[:2]
        rest = [self._planes(leader.recipe, scouting=False) for leader in leaders]
        return [candidate for found in scouts + rest for candidate in found]

    def _planes(self, recipe: Recipe, scouting: bool) -> list[Candidate]:
        views = self._views(recipe)
        if any(view.placed.space.as_codes for view in views):
            return []
        tested, _, rows = self._neighbours(recipe)
        fitting = self._ks(rows.shape[1])
        ks = [k for k in fitting if k in PLANE_KS or k == fitting[-1]]
        scout = min(ks, key=lambda k: abs(k - SCOUTING_K))
        ks = [k for k in ks if (k == scout) == scouting]
        heard = self.rows.targets[rows]
        candidates = []
        for k in ks:
            shares = [view.planes(k) for view in views]
            for ridge, weights in zip(RIDGES, np.concatenate(shares, axis=1)):
                answer = next(self._running(heard, weights, [k]))
                if self.measure.numeric:
                    answer = answer.clip(self.rows.targets.min(), self.rows.targets.max())
                chosen = recipe._replace(algorithm="local_linear", k=k, ridge=ridge)
                candidates.append(Candidate(chosen, self._losses(recipe, answer, tested)))
        return candidates

    def _running(self, heard: ndarray, weights: ndarray, ks: Sequence[int]) -> Iterator[ndarray]:
        """At each k, the weighted means, or each class's total."""
        classes = self.rows.classes
        if classes is None:
            weights = weights / np.abs(weights).max(axis=1, keepdims=True)
            sums = (weights * heard[:, : weights.shape[1]]).cumsum(axis=1)
            totals = weights.cumsum(axis=1)
            yield from (sums[:, k - 1] / totals[:, k - 1] for k in ks)
            return
        cells = np.arange(len(heard))[:, None] * len(classes) + heard[:, : ks[-1]]
        totals = np.zeros(len(heard) * len(classes))
        for start, k in zip([0, *ks], ks):
            totals = totals + np.bincount(
                cells[:, start:k].ravel(), weights[:, start:k].ravel(), len(totals)
            )
            yield totals.reshape(len(heard), -1)

    def _losses(self, recipe: Recipe, answer: ndarray, tested: ndarray) -> ndarray:
        """In the order of the rows, so that any two candidates pair up."""
        truth = self.rows.targets[tested]
        if self.measure.numeric:
            return self.measure.row_losses(truth, answer)[np.argsort(tested)]
        worth = self.rows.class_weights(recipe)
        shares = as_shares(answer, worth)
        own = np.arange(len(truth)), truth
        brier = 1 - 2 * shares[own] + np.einsum("qc,qc->q", shares, shares)
        margins = shares[own]
        shares[own] = 0
        margins -= shares.max(axis=1)
        losses = (
            np.clip(0.5 - margins / (SOFT * np.abs(margins).mean() + 1e-9), 0, 1) + BRIER * brier
        )
        return (losses if worth is None else losses * worth[truth])[np.argsort(tested)]

    def k_range(self, recipe: Recipe) -> tuple[int, int]:
        """The run of ks around the recipe's that are not measurably worse."""
        alike = {
            c.recipe.k: c.losses for c in self.tried if c.recipe._replace(k=recipe.k) == recipe
        }
        worse = [k for k, losses in alike.items() if _wins(alike[recipe.k], losses, 2)]
        below = max((k for k in worse if k < recipe.k), default=0)
        above = min((k for k in worse if k > recipe.k), default=np.inf)
        run = [k for k in alike if below < k < above]
        return min(run), max(run)


def _leader(candidates: list[Candidate]) -> Candidate:
    """Of equals the last wins, which has the larger k."""
    return min(reversed(candidates), key=lambda candidate: candidate.losses.mean())


def _wins(losses: ndarray, rivals: ndarray, margin: float) -> bool:
    gain = (rivals - losses) / (rivals.max() or 1)
    return bool(gain.mean() > 1e-9 + margin * gain.std() / np.sqrt(len(gain)))

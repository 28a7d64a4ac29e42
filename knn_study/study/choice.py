"""Choose a recipe from training rows alone, by leaving each row out of its own neighbours.

The search goes up a ladder of ever less plain recipes. A step is taken only if it clearly wins.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from knn_search import Neighbours
from knn_study.model.additive import is_affordable
from knn_study.model.dataset import Dataset
from knn_study.model.effects import CrossFitting
from knn_study.model.encoder import Coordinates, Encoder
from knn_study.model.local_linear import Planes, widest_columns
from knn_study.model.measures import MEDIAN
from knn_study.model.method import as_shares, build_index
from knn_study.model.model import Model, model_for
from knn_study.model.recipe import Recipe, pooled
from knn_study.model.scaling import SCALERS
from knn_study.model.splits import leave_out
from knn_study.study.grid import Grid

JUDGED_ROWS = 1000
BALANCED_JUDGED_ROWS = 4000  # a rare class needs more rows before it is heard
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
    "an additive model": 0.5,
    "local linear fits": 0.5,
    "medians": 1,
}

Losses = dict[Recipe, ndarray]  # for each recipe, the judged rows' losses in the table's order


class Geometry(NamedTuple):
    """What the recipes of one scaler and distance, with or without weights, have in common."""

    encoder: Encoder
    rows: Coordinates
    # The judged rows. Learned weights would flatter the rows that they saw, so each fold of those
    # is placed by the weights of the other folds.
    folds: list[Neighbours]


class Choice:
    """`after_step` holds the best recipe up to each step of the ladder, and `recipe` the last."""

    def __init__(self, data: Dataset, grid: Grid, seed: int) -> None:
        self.data = data
        self.grid = grid
        self.seed = seed
        self.fitting = CrossFitting(data, seed)
        self._encodings: dict[tuple[bool, bool], tuple[Encoder, Coordinates]] = {}
        judged = BALANCED_JUDGED_ROWS if data.measure.balances_classes else JUDGED_ROWS
        self.left_out = leave_out(data, judged, seed)
        room = self.left_out.room
        self.ks = [k for k in grid.ks if k <= room]
        if not self.ks:
            raise ValueError(f"the smallest k is {grid.ks[0]}, but only {room} rows train")
        self._geometries: dict[tuple[Any, ...], Geometry] = {}
        self.tried: Losses = {}
        self.after_step: dict[str, Recipe] = {}
        for step, candidates in self._ladder():
            if candidates:
                self._climb(step, candidates)

    def _climb(self, step: str, candidates: Losses) -> None:
        self.tried |= candidates
        leader = _leader(candidates)
        if not self.after_step or _wins(candidates[leader], self.tried[self.recipe], STEPS[step]):
            self.recipe: Recipe = leader
        self.after_step[step] = self.recipe

    def _ladder(self) -> Iterator[tuple[str, Losses]]:
        grid, measure = self.grid, self.data.measure
        scaler = "standardize" if "standardize" in grid.scalers else next(iter(grid.scalers))
        plain = Recipe(scaler=scaler, balances_classes=measure.balances_classes)
        geometries = [plain._replace(distance=str(distance)) for distance in grid.distances]
        plain = geometries[0]
        yield "plain kNN", self._averages(plain)
        if self._encoding(plain)[1].numbers.size:
            others = [plain._replace(scaler=name) for name in grid.scalers if name != scaler]
            yield "plain kNN", self._averages(*others)
        for recipe in geometries[1:]:
            yield "other distances", self._averages(recipe)
        if grid.attribute_weights and len(self.data.names) <= MOST_WEIGHTED_COLUMNS:
            learned = [recipe._replace(learns_weights=True) for recipe in geometries]
            geometries += learned
            yield "attribute weights", self._averages(*learned)
            if is_affordable(*self._encoding(learned[0])[1]):
                geometries.append(self._best_of(learned)._replace(additive=True))
                yield "an additive model", self._averages(geometries[-1])
        averaged = dict(self.tried)
        if "local_linear" in grid.algorithms:
            yield "local linear fits", self._scouted_planes(geometries)
        if measure.guess is MEDIAN and averaged:
            yield "medians", self._averages(_leader(averaged)._replace(takes_median=True))

    def _best_of(self, geometries: list[Recipe]) -> Recipe:
        def least_loss(recipe: Recipe) -> float:
            own = (losses for r, losses in self.tried.items() if r.geometry == recipe.geometry)
            return min((losses.mean() for losses in own), default=0)

        return min(geometries, key=least_loss)

    def _averages(self, *recipes: Recipe) -> Losses:
        """Votes or means, for each algorithm and k."""
        found: Losses = {}
        for recipe in recipes:
            own: Losses = {}
            for name in self.grid.algorithms:
                if name != "local_linear":
                    own |= self._judge(recipe._replace(algorithm=name), self.ks)
            found |= sorted(own.items(), key=lambda candidate: candidate[0].k)
        return found

    def _scouted_planes(self, geometries: list[Recipe]) -> Losses:
        """Planes cost most, so one k picks the two best geometries, and only they get the rest."""
        ks = [k for k in self.ks if k in PLANE_KS or k == self.ks[-1]]
        scout = min(ks, key=lambda k: abs(k - SCOUTING_K))
        scouted = [self._planes(recipe, scout) for recipe in geometries]
        found = {recipe: losses for own in scouted for recipe, losses in own.items()}
        for leader in sorted(map(_leader, scouted), key=lambda recipe: found[recipe].mean())[:2]:
            for k in ks:
                if k != scout:
                    found |= self._planes(leader, k)
        return found

    def _planes(self, recipe: Recipe, k: int) -> Losses:
        shared: dict[float, dict[bytes, ndarray]] = {ridge: {} for ridge in RIDGES}
        found: Losses = {}
        for ridge in RIDGES:
            found |= self._judge(
                recipe._replace(algorithm="local_linear", ridge=ridge), [k], shared
            )
        return found

    def _judge(self, recipe: Recipe, ks: list[int], shared: Any = None) -> Losses:
        """Predict the judged rows by the recipe's own method, at each k."""
        data, folds, by_fold = self.data, self._geometry(recipe).folds, []
        for near in folds:
            planes = Planes(recipe.ridge, shared and widest_columns(near.index.train), shared)
            by_fold.append(
                recipe.method(data, planes).answers(near, data.targets, ks, tallied=True)
            )
        rows = np.concatenate([near.left_out.rows for near in folds if near.left_out])
        order, worth = np.argsort(rows), recipe.class_weights(data)
        found: Losses = {}
        for k, parts in zip(ks, zip(*by_fold)):
            answers = data.rounded(np.concatenate(parts))
            found[recipe._replace(k=k)] = row_losses(data, rows, answers, worth)[order]
        return found

    def _encoding(self, recipe: Recipe) -> tuple[Encoder, Coordinates]:
        key = recipe.learns_weights, recipe.additive
        if key not in self._encodings:
            self._encodings[key] = recipe.encode(self.fitting)
        return self._encodings[key]

    def _geometry(self, recipe: Recipe) -> Geometry:
        if recipe.geometry not in self._geometries:
            encoder, rows = self._encoding(recipe)
            encoder = encoder.scaled(SCALERS[recipe.scaler], rows)
            folds = [(encoder, self.left_out)]
            if recipe.learns_weights:
                learned = recipe.fold_weights(self.data, encoder, rows, self.seed)
                folds = [
                    (encoder.weighted(weights), self.left_out.among(own))
                    for own, weights in learned
                ]
                encoder = encoder.weighted(pooled(learned))
            judged = [
                Neighbours.leaving_out(
                    build_index(own.place(rows), recipe.distance), left_out, self.ks[-1]
                )
                for own, left_out in folds
                if len(left_out.rows)
            ]
            self._geometries[recipe.geometry] = Geometry(encoder, rows, judged)
        return self._geometries[recipe.geometry]

    def model(self, recipe: Recipe) -> Model:
        """Fitted to all of the rows, with what has been learned here."""
        encoder, rows, folds = self._geometry(recipe)
        index = None if recipe.learns_weights else folds[0].index
        model = model_for(recipe, self.data, seed=self.seed)
        return model.assemble(recipe, self.data, encoder, rows, index)

    def k_range(self) -> tuple[int, int]:
        """The run of ks around the chosen one that are not measurably worse."""
        best = self.recipe
        alike = {r.k: losses for r, losses in self.tried.items() if r._replace(k=best.k) == best}
        worse = [k for k, losses in alike.items() if _wins(alike[best.k], losses, 2)]
        below = max((k for k in worse if k < best.k), default=0)
        above = min((k for k in worse if k > best.k), default=np.inf)
        run = [k for k in alike if below < k < above]
        return min(run), max(run)


def row_losses(data: Dataset, rows: ndarray, answers: ndarray, worth: ndarray | None) -> ndarray:
    """`answers` are numbers, or each class's votes. `worth` weighs the classes."""
    truth, measure = data.targets[rows], data.measure
    if measure.numeric:
        return measure.row_losses(truth, answers)
    shares = as_shares(answers, worth)
    if measure.scores_shares:
        return measure.row_losses(truth, shares)
    own = np.arange(len(truth)), truth
    brier = 1 - 2 * shares[own] + np.einsum("qc,qc->q", shares, shares)
    margins = shares[own]
    shares[own] = 0
    margins -= shares.max(axis=1)
    mistakes = np.clip(0.5 - margins / (SOFT * np.abs(margins).mean() + 1e-9), 0, 1)
    losses = mistakes + BRIER * brier
    return losses if worth is None else losses * worth[truth]


def _leader(candidates: Losses) -> Recipe:
    """Of equals the last wins, which has the larger k."""
    return min(reversed(candidates), key=lambda recipe: candidates[recipe].mean())


def _wins(losses: ndarray, rivals: ndarray, margin: float) -> bool:
    gain = (rivals - losses) / (rivals.max() or 1)
    return bool(gain.mean() > 1e-9 + margin * gain.std() / np.sqrt(len(gain)))

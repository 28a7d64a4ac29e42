"""The shortcuts serve the helper as shipped, and stand aside for any edit to it."""

import os
import re
from functools import partial
from pathlib import Path

import pytest

import knn_helpers
from knn_search.originals import CHECKSUMS, body_of, checksum, original_name

HELPER = Path(knn_helpers.__file__).read_text("utf-8")


@pytest.mark.parametrize("name", CHECKSUMS)
def test_the_shipped_helper_is_recognised(name):
    function = getattr(knn_helpers, name)
    assert f"0x{checksum(body_of(function).__code__):08X}" == f"0x{CHECKSUMS[name]:08X}"
    assert original_name(function) == original_name(partial(function)) == name


def test_other_functions_are_not():
    def vote(labels, weights):
        return knn_helpers.vote(labels, weights)

    assert original_name(vote) is None
    assert original_name(partial(knn_helpers.vote, weights=1)) is None
    assert original_name(max) is None


def test_code_that_differs_from_its_file_is_not():
    names = {}
    exec(compile(HELPER.replace("1 / squared", "2 / squared"), knn_helpers.__file__, "exec"), names)
    assert original_name(names["inverse_square_weights"]) is None
    assert original_name(names["equal_weights"]) == "equal_weights"


@pytest.fixture
def with_edit(tmp_path, python):
    """Run a program against an edited copy of the helper."""

    def run(old, new, program):
        assert HELPER.count(old) == 1
        (tmp_path / "knn_helpers.py").write_text(HELPER.replace(old, new), "utf-8")
        folders = os.pathsep.join([str(tmp_path), str(Path(knn_helpers.__file__).parent)])
        return python(program, cwd=tmp_path, env=os.environ | {"PYTHONPATH": folders})

    return run


def test_comments_and_docstrings_cost_no_speed(with_edit):
    program = """
        import knn_helpers, knn_search, numpy
        print(knn_search.Index(numpy.ones((1, 1)), knn_helpers.nearest, "euclidean").metric)
    """
    assert re.match("Metric", with_edit('(across)."""', 'in full."""\n    # mine\n', program))


# Each edit, and the same thing said apart from the helper: `distances`, `weights` or `winner`.
EDITS = {
    "the distance": (
        "(queries[:, column, None] - train[:, column]) ** 2",
        "np.abs(queries[:, column, None] - train[:, column])",
        "distances = lambda gaps, train: np.abs(gaps).sum(axis=1)",
    ),
    "the distance, for one value only": (
        "(queries[:, column, None] - train[:, column]) ** 2",
        "(queries[:, column, None] - train[:, column]) ** 2 * (train[:, column] != -999)",
        "distances = lambda gaps, train: (gaps**2 * (train != -999)).sum(axis=1)",
    ),
    "nearest": (
        "formula(train, queries), k)",
        "formula(train * [9, 1, 1], queries * [9, 1, 1]), k)",
        "distances = lambda gaps, train: ((gaps * [9, 1, 1]) ** 2).sum(axis=1)",
    ),
    "the body of knn": (
        "= weigh_neighbours(squared, weigh) ",
        "= weigh_neighbours(squared, weigh) / np.arange(1, k + 1) ** 2 ",
        "weights = lambda squared: 1 / squared / np.arange(1, len(squared) + 1) ** 2",
    ),
    "the body of knn, for one label only": (
        "    return combine(targets[rows]",
        "    weights[targets[rows] == 'c'] *= 5\n    return combine(targets[rows]",
        "favour = 5",
    ),
    "the weighing step, by rank": (
        "np.array(weigh(squared), dtype=float)",
        "weigh(squared) / np.arange(1, squared.shape[1] + 1) ** 2",
        "weights = lambda squared: 1 / squared / np.arange(1, len(squared) + 1) ** 2",
    ),
    "the order of neighbours": (
        "np.argsort(squared,",
        "np.argsort(-squared,",
        "order = lambda squared: np.argsort(-squared, kind='stable')",
    ),
    "a weighting, by k": (
        "return 1 / squared",
        "return 1.01 * squared[:, -1:] - squared",
        "weights = lambda squared: 1.01 * squared[-1] - squared",
    ),
    "the algorithm's weighting": (
        "k, inverse_square_weights, combine",
        "k, np.sqrt, combine",
        "weights = np.sqrt",
    ),
    "the weighing step": (
        "np.array(weigh(squared), dtype=float)",
        "np.array(weigh(squared), dtype=float) ** -3",
        "weights = lambda squared: (1 / squared) ** -3",
    ),
    "the vote, for one label only": (
        "    np.add.at(totals,",
        "    weights = weights * 5 ** (labels == 'c')\n    np.add.at(totals,",
        "favour = 5",
    ),
    "the average": (
        "without_overshoot(mean,",
        "without_overshoot(np.median(values, axis=1),",
        "mean = lambda values, weights: np.median(values)",
    ),
}
PROGRAM = """
import numpy as np, knn_search
from knn_helpers import average, nearest, weighted_knn
from knn_study import KNNClassifier, KNNRegressor, accuracy_tensor, recommend, split_rows
from knn_study.study.choice import Choice
from knn_study.study.grid import Grid

knn_search.routes.use_compiled()
random = np.random.default_rng(0)
X = random.normal(size=(1200, 3))
labels, values = random.choice(list("abc"), 1200), random.normal(size=1200)
distances = lambda gaps, train: (gaps**2).sum(axis=1)
order = lambda squared: np.argsort(squared, kind="stable")
weights = lambda squared: 1 / squared
mean = lambda values, weights: np.average(values, weights=weights)
favour = 1

def by_hand(train, test, k):
    for query in X[test]:
        squared = distances(query - X[train], X[train])
        rows = order(squared)[:k]
        w, near = weights(squared[rows]), labels[train][rows]
        votes = [w[near == c].sum() * (favour if c == "c" else 1) for c in "abc"]
        yield rows, "abc"[np.argmax(votes)], mean(values[train][rows], w)

train, test = split_rows(labels)
X[train[::9], 0] = -999
unedited = list(zip(*by_hand(train, test, 7)))
{change}
rows, votes, means = zip(*by_hand(train, test, 7))
assert votes != unedited[1] or means != unedited[2]

assert np.array_equal(nearest(X[train], X[test], 7)[1], rows)
assert np.array_equal(nearest(X[train], X[test[:1]], 7)[1], rows[:1])
assert np.array_equal(weighted_knn(X[train], labels[train], X[test], 7), votes)
assert np.allclose(weighted_knn(X[train], values[train], X[test], 7, average), means)
everyone = [vote for _, vote, _ in by_hand(train, test, None)]
assert np.array_equal(weighted_knn(X[train], labels[train], X[test], None), everyone)
classifier = KNNClassifier(7, "weighted").fit(X[train], labels[train])
assert np.array_equal(classifier.predict(X[test]), votes)
shares = classifier.predict_proba(X[test])
assert np.array_equal(classifier.classes_[shares.argmax(axis=1)], votes)
assert np.allclose(KNNRegressor(7, "weighted").fit(X[train], values[train]).predict(X[test]), means)

grid = [0.7], [3, 7, 9], ["none"], ["weighted"]
tensor = accuracy_tensor(X, labels, *grid, repeats=2).sel(k=7, repeat=0)
assert tensor.item() == np.mean(votes == labels[test])
only = {{"ks": 7, "scalers": "none", "algorithms": "weighted", "distances": "euclidean"}}
best = recommend(X[train], labels[train], **only, attribute_weights=False, repeats=2)
assert np.array_equal(best.predict(X[test]), votes)
answers = (by_hand(train[own], train[tested], 7) for own, tested in best.held_out.splits)
held_out = [vote for split in answers for _, vote, _ in split]
assert np.array_equal(best.held_out.predictions["predicted"], held_out)

few = train[:90]
data = recommend(X[few], values[few], measure="rmse", **only, attribute_weights=False).data
(losses,) = Choice(data, Grid.of(**only), 0).tried.values()
left_out = [next(by_hand(few[few != row], [row], 7))[2] for row in few]
assert np.allclose(losses, (left_out - values[few]) ** 2)

train, test = split_rows(values)
error = np.abs([mean for *_, mean in by_hand(train, test, 7)] - values[test]).mean()
assert np.isclose(accuracy_tensor(X, values, *grid, repeats=2).sel(k=7, repeat=0).item(), error)
print("followed")
"""


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_takes_effect_everywhere(with_edit, edit):
    old, new, change = EDITS[edit]
    assert with_edit(old, new, PROGRAM.format(change=change)) == "followed"


def test_a_renamed_local_changes_no_advice(with_edit, python):
    program = """
        from knn_study import load_dataset, recommend
        X, y = load_dataset("winequality")
        best = recommend(X[:400], y[:400], algorithms=["classical", "weighted"], repeats=2)
        print(best.recipe, best.k_range, best.accuracy, best.steps.tolist())
    """
    body = HELPER[HELPER.index("    weights = weigh_neighbours(") : HELPER.index("# 3. combine")]
    assert with_edit(body, body.replace("weights", "votes"), program) == python(program)

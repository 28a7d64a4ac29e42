"""What a fitted model shows about its own table: the columns that count, and doubtful labels."""

import numpy as np
import pandas as pd

import knn_helpers as knn
from knn_search.batches import MEMORY_CELLS, slices
from knn_study.model import details
from knn_study.model.attribute_weights import is_absolute
from knn_study.model.encoder import Coordinates
from knn_study.model.model import CONSULTED, Model
from knn_study.model.splits import FOLDS

SAMPLED_PAIRS = 50_000


def importance(model: Model) -> pd.Series:
    """Each column's share of the distance between two rows drawn at random."""
    data, encoder = model.data_, model.encoder_
    numbers, codes = Coordinates.of(encoder.columns, data.values).beside(model.learned_)
    count = min(SAMPLED_PAIRS, MEMORY_CELLS // encoder.width)
    first, second = np.random.default_rng(0).integers(len(data), size=(2, count))
    number_owners, code_owners = encoder.owners()
    power = 1 if is_absolute(model.recipe_.distance) else 2
    differences = np.abs(encoder.scale(numbers[first]) - encoder.scale(numbers[second]))
    of_numbers = (differences**power).mean(axis=0) * encoder.weights**power
    of_codes = (codes[first] != codes[second]).mean(axis=0) * 2 * encoder.lengths**power
    of_numbers, of_totals = np.split(of_numbers, [len(number_owners)])
    own = np.concatenate([of_numbers, of_codes])
    if encoder.additive:  # whose share goes to the columns that make its totals differ
        parts = encoder.additive.variances(numbers[first, : len(of_numbers)], codes[first])
        own += of_totals.sum() * parts / (parts.sum() or 1)
    shares = np.bincount([*number_owners, *code_owners], own, len(data.names))
    return pd.Series(shares / (shares.sum() or 1), data.names, name="importance")


def suspects(model: Model) -> pd.DataFrame:
    """Each row is judged by its nearest others. `doubt` runs from 0 to 1."""
    data = model.data_
    near = model.left_out(FOLDS * len(data), CONSULTED)
    assert near.left_out is not None
    tested, (_, rows) = near.left_out.rows, near.first(near.most)
    own, heard = data.targets[tested], data.targets[rows]
    if data.classes is None:
        suggested = np.median(heard, axis=1)
        spread = np.abs(heard - suggested[:, None]).mean(axis=1)
        off = np.abs(own - suggested)
        # Positive once a target is three times as far out as its neighbours usually are.
        limit = 3 * (spread + spread.mean() / 4)
        doubt = 1 - np.divide(limit, off, out=np.ones(len(off)), where=off > limit)
    else:
        weights = np.broadcast_to(np.linspace(2, 1, heard.shape[1]), heard.shape)  # by rank
        parts = slices(len(heard), MEMORY_CELLS / len(data.classes))
        suggested = np.concatenate([knn.vote(heard[part], weights[part]) for part in parts])
        support = (heard == suggested[:, None]).astype(float) - (heard == own[:, None])
        doubt = (support * weights).sum(axis=1) / weights[0].sum()
    worst = np.argsort(-doubt, kind="stable")[: np.count_nonzero(doubt > 1e-9)]
    columns = {
        "label": data.labels(own[worst]),
        "neighbours say": data.labels(suggested[worst]),
        "doubt": doubt[worst],
        "neighbours": details.named(data, rows[worst]),
    }
    return pd.DataFrame(columns, data.row_names[tested[worst]])

"""The decorators on the helper's `nearest` and `knn`: checks, batches and exact matches."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from numpy import ndarray

import knn_inputs as inputs
from knn_search.index import Found
from knn_search.neighbours import Neighbours
from knn_search.originals import BODIES, beside, body_of, original_name
from knn_search.steps import VOTES, Steps

Function = TypeVar("Function", bound=Callable[..., Any])


def around_nearest(body: Function) -> Function:
    """Check the input, and search in chunks, or by a shortcut, or not again."""
    usual = list(inspect.signature(body).parameters.values())[3].default

    @wraps(body)
    def nearest(train: Any, queries: Any, k: int, distance: Any = usual) -> Found:
        near = Neighbours.of(train, queries, nearest, distance)
        return near.hand_out(inputs.as_k(k, len(near.index.train)))

    BODIES[nearest] = body
    return cast(Function, nearest)


def around_knn(body: Function) -> Function:
    """Check the input, and run the body as `Steps.answer` does."""
    signature = inspect.signature(body)

    @wraps(body)
    def knn(*arguments: Any, **named: Any) -> ndarray:
        given = signature.bind(*arguments, **named)
        given.apply_defaults()
        train, targets, queries, k, weigh, combine, distance, *more = given.args
        near = Neighbours.of(train, queries, beside(body, "nearest"), distance)
        count = len(near.index.train)
        labels = inputs.as_targets(targets, count)
        k = count if k is None else inputs.as_k(k, count)
        if body_of(combine) is beside(body, "average"):
            labels = inputs.as_numbers(labels)
        steps = Steps(body, weigh, combine, tuple(more), given.kwargs or None)
        if labels.dtype.kind != "i" and original_name(combine) in VOTES and not steps.is_edited:
            classes, codes = inputs.encode(labels)
            return inputs.like(targets, classes[steps.answer(near, codes, k)])
        return inputs.like(targets, steps.answer(near, labels, k))

    BODIES[knn] = body
    return cast(Function, knn)

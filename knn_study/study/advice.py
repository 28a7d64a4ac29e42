"""A recommendation in words."""

from html import escape
from typing import TYPE_CHECKING

from knn_study.model.measures import MEASURES
from knn_study.tables.columns import listed

if TYPE_CHECKING:
    from knn_study.study.recommendation import Recommendation

SCALED = {"none": "unscaled", "normalize": "normalized", "standardize": "standardized"}


def sentences(best: "Recommendation") -> list[str]:
    """The setting, the promise, and the cautions that apply."""
    lines = [_setting(best), _promise(best), _target(best)]
    if not best.beats_baseline:
        lines.insert(
            0,
            "kNN does not beat the baseline here: it is not measurably better than always "
            f"predicting {MEASURES[best.measure].guess}.",
        )
    if best.plain_accuracy is not None:
        share = f"{best.copy_share:.0%}" if best.copy_share >= 0.01 else "Under 1%"
        lines.append(
            f"{share} of the rows have a copy, so copies were kept on one side of each split. "
            f"A plain split would report {best.show(best.plain_accuracy)}."
        )
    return lines + list(best.notes)


def _setting(best: "Recommendation") -> str:
    text = f"Use {best.algorithm} kNN with k = {best.k} on {SCALED[best.scaler]} columns."
    low, high = best.k_range
    if low < high:
        text += f" Any k from {low} to {high} does about as well."
    return text


def _promise(best: "Recommendation") -> str:
    measure = MEASURES[best.measure]
    low, high = map(best.show, best.interval)
    text = (
        f"Expect {measure.article} {measure.title} of {best.show(best.accuracy)} on new rows "
        f"(95% interval {low} to {high}). Always predicting {measure.guess} gives "
        f"{best.show(best.baseline)}."
    )
    if best.measure == "mae":
        text += f" kNN's RMSE is {best.show(best.held_out.scores('rmse').mean())}."
    return text


def _target(best: "Recommendation") -> str:
    problem = best.held_out.problem
    source, classes = problem.features.schema.source, problem.targets.classes
    name = "" if source.target is None else f", {source.target!r},"
    if source.target_is_default:
        name = f" is the last column{name} and"
    if classes is None:
        return f"The target{name} is taken as a number."
    return f"The target{name} is taken as {len(classes):,} classes ({listed(classes.tolist(), 6)})."


def as_text(best: "Recommendation") -> str:
    return "\n".join([*sentences(best), *best.held_out.problem.notes])


def as_html(best: "Recommendation") -> str:
    first, *rest = map(escape, sentences(best))
    paragraphs = "".join(f"<p>{line}</p>" for line in rest)
    if notes := "".join(f"<p>{escape(note)}</p>" for note in best.held_out.problem.notes):
        paragraphs += f"<details><summary>Notes on the table</summary>{notes}</details>"
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{first}</b></p>{paragraphs}</div>'

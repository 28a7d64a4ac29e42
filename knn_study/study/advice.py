"""A recommendation in words: the setting, the score to expect, and the cautions that apply."""

from html import escape

import numpy as np

from knn_study.model.measures import MEDIAN
from knn_study.model.recipe import Recipe
from knn_study.model.time_order import YEAR
from knn_study.numbers import written
from knn_study.study.recommendation import Recommendation
from knn_study.tables.columns import listed

SCALED = {"none": "unscaled", "normalize": "normalized", "standardize": "standardized"}
SPANS = {"year": YEAR, "month": YEAR / 12, "day": 1, "hour": 1 / 24, "minute": 1 / 1440}
RARE = 0.2  # a class is rare below this share, and below half of an equal share


class Advice(Recommendation):
    """A recommendation that prints itself in words."""

    def __repr__(self) -> str:
        return "\n".join([*sentences(self), *self.notes])

    def _repr_html_(self) -> str:
        first, *rest = map(escape, sentences(self))
        paragraphs = "".join(f"<p>{line}</p>" for line in rest)
        if notes := "".join(f"<p>{escape(note)}</p>" for note in self.notes):
            paragraphs += f"<details><summary>Notes on the table</summary>{notes}</details>"
        return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{first}</b></p>{paragraphs}</div>'


def sentences(best: Recommendation) -> list[str]:
    """Most important first."""
    parts = [_leaks, _exact, _setting, _expected, _varying_lead, _subjects]
    parts += [_rare_class, _time, _target, _copies, _untested]
    return [text for part in parts if (text := part(best))]


def _leaks(best: Recommendation) -> str:
    if best.without_leaks is None:
        return ""
    one = len(best.leaks) == 1
    subject = "Column {} alone all but determines" if one else "Columns {} all but determine"
    score = best.without_leaks
    chance = "" if score.beats_baseline else ", which is no better than the baseline"
    return (
        f"{subject.format(listed(best.leaks, 6))} the target. If {'it' if one else 'they'} will "
        f"not be known for new rows, expect {best.data.measure.phrase} "
        f"of {score.show(score.accuracy)}{chance}, and set "
        f"{'it' if one else 'them'} to 'ignore' with columns= (--column {best.leaks[0]}=ignore)."
    )


def _exact(best: Recommendation) -> str:
    if not best.exact_terms:
        return ""
    return (
        f"A linear model is exact: the target follows from {listed(best.exact_terms, 6)}. Use that "
        "formula, or if these will not be known for new rows, set them to 'ignore' with columns= "
        "(--column)."
    )


def described(recipe: Recipe) -> str:
    name = "local linear fits" if recipe.algorithm == "local_linear" else f"{recipe.algorithm} kNN"
    extras = {
        "learned attribute weights": recipe.learns_weights,
        "an additive model's total as one more column": recipe.additive,
        f"the {recipe.distance.title()} distance": recipe.distance != "euclidean",
        "the neighbours' median": recipe.takes_median,
        "votes weighed by class": recipe.balances_classes,
    }
    text = f"{name} with k = {recipe.k} on {SCALED[recipe.scaler]} columns"
    if used := [extra for extra, applies in extras.items() if applies]:
        text += f", with {' and '.join(filter(None, [', '.join(used[:-1]), used[-1]]))}"
    return text


def _setting(best: Recommendation) -> str:
    if not best.beats_baseline:
        text = (
            "kNN does not beat the baseline here, so it is not recommended: it is not measurably "
            f"better than always predicting {best.data.measure.guess.words}."
        )
        answers, counts = np.unique(best.held_out.answers.predictions, return_counts=True)
        if not best.data.measure.numeric and counts.max() >= 0.99 * counts.sum():
            usual = best.data.labels(answers).item(counts.argmax())
            rows = "every row" if len(answers) == 1 else "almost every row"
            text += f" It predicts one class, {usual!r}, for {rows}."
        return f"{text} Its best setting is {described(best.recipe)}."
    text = f"Use {described(best.recipe)}."
    low, high = best.k_range
    if low < high:
        text += f" Any k from {low} to {high} does about as well."
    return text


def _forecast(best: Recommendation, rows: str) -> str:
    measure, score = best.data.measure, best.show(best.accuracy)
    low, high = map(best.show, best.interval)
    if best.evidence.is_vague:
        text = (
            f"{rows[0].upper()}{rows[1:]} cannot be predicted reliably: the {measure.title} "
            f"averaged {score} in the tests, but could be anywhere from {low} to {high}."
        )
    else:
        text = f"Expect {measure.phrase} of {score} on {rows} (95% interval {low} to {high})."
    return f"{text} Always predicting {measure.guess.words} gives {best.show(best.baseline)}."


def _expected(best: Recommendation) -> str:
    measure, rows = best.data.measure, "later rows" if best.later else "new rows"
    if best.for_new_groups:
        rows += f" whose {best.subject!r} is in the table"
    text = _forecast(best, rows)
    if measure.guess is MEDIAN:  # which is blind to how large the largest misses are
        text += f" kNN's RMSE is {best.show(best.held_out.scores('rmse').mean())}."
    return text


def _varying_lead(best: Recommendation) -> str:
    if not (best.later and best.beats_baseline and best.later.lead_varies):
        return ""
    scores = best.later.scores(best.held_out)
    leads = best.data.measure.sign * (scores - best.later.scores(best.later.guesses))
    wins = "all" if leads.min() > 0 else f"{np.sum(leads > 0)} of the"
    return (
        f"The lead over the baseline is clear, but varies by period. kNN was ahead in {wins} "
        f"{len(leads)} periods, and scored from {best.show(scores.min())} to "
        f"{best.show(scores.max())}."
    )


def _subjects(best: Recommendation) -> str:
    if (other := best.for_new_groups) is None:
        return ""
    rows = f"{'later ' if other.later else ''}rows with a new {best.subject!r}"
    chance = "" if other.beats_baseline else " kNN is not measurably better than that."
    return (
        f"Rows with the same {best.subject!r} resemble each other, so new subjects do worse. "
        f"{_forecast(other, rows)}{chance} Such rows are predicted by {described(other.recipe)}."
    )


def _rare_class(best: Recommendation) -> str:
    data, truth, predicted = best.data, best.held_out.truth, best.held_out.answers.predictions
    if data.classes is None:
        return ""
    shares = np.bincount(data.targets) / len(data)
    tested = np.unique(truth)
    rarest = tested[shares[tested].argmin()]
    if shares[rarest] >= min(RARE, 0.5 / len(shares)):
        return ""
    recall = np.mean(predicted[truth == rarest] == rarest)
    text = f"Of the rare class {data.classes.item(rarest)!r} ({shares[rarest]:.1%} of the rows), "
    if (predicted == rarest).any():
        precision = np.mean(truth[predicted == rarest] == rarest)
        text += f"it finds {recall:.0%} (recall). When it names that class, it is right "
        text += f"{precision:.0%} of the time (precision)."
    else:
        text += "it finds none (recall 0%), and never predicts it, so has no precision."
    if not data.measure.balances_classes and recall < np.mean(predicted == truth) - 0.1:
        text += " To favour rare classes, give measure='balanced_accuracy' (--measure)."
    return text


def _time(best: Recommendation) -> str:
    if (time := best.data.time) is None:
        return ""
    splits = best.held_out.splits
    ahead = np.median([time.order[test].max() - time.order[train].max() for train, test in splits])
    return (
        f"The time is {time.name!r}. The estimate comes from the last {len(splits)} periods, each "
        f"predicted from the rows before it. It holds until {time.name!r} is about "
        f"{_span(ahead, time.unit)} past the table's end. "
        f"Shuffled rows would report {best.show(best.shuffled.expected.mean)}. "
        "If new rows will not be later ones, give time=False (--time none)."
    )


def _span(length: float, unit: str) -> str:
    if unit != "days":
        return f"{written(length, 3)} {unit}".strip()
    fitting = (name for name, days in SPANS.items() if round(length / days, 1) >= 1)
    name = next(fitting, "minute")
    count = round(length / SPANS[name], 1 if length < 2 * SPANS[name] else 0)
    return f"{count:g} {name}{'' if count == 1 else 's'}"


def _target(best: Recommendation) -> str:
    source, classes = best.data.schema.source, best.data.classes
    name = "" if source.target is None else f", {source.target!r},"
    if source.target_is_default:
        name = f" is the last column{name} and"
    if (grades := best.data.grades) is not None:
        return (
            f"The target{name} is taken as {len(grades):,} ordered levels "
            f"({listed(grades.tolist(), 6)}), and errors are counted in levels."
        )
    if classes is None:
        return f"The target{name} is taken as a number."
    return f"The target{name} is taken as {len(classes):,} classes ({listed(classes.tolist(), 6)})."


def _copies(best: Recommendation) -> str:
    copies = best.data.copies
    share = f"{copies.share:.0%}" if copies.share >= 0.01 else "Under 1%"
    if best.plain_accuracy is not None:
        return (
            f"{share} of the rows have a copy, so copies were kept on one side of each split. "
            f"A plain split would report {best.show(best.plain_accuracy)}."
        )
    if copies.by_chance and best.duplicates == "split":
        return (
            f"The columns are so coarse that {share} of the rows have a copy. New rows will have "
            "copies too, so the splits are plain ones."
        )
    return ""


def _untested(best: Recommendation) -> str:
    count = len(best.evidence.untested)
    return f"Classes too small to test ({count:,}) count as missed." if count else ""


def about_rivals(best: Recommendation) -> str:
    rivals = best.rivals
    if not rivals["better"].any():
        return "Neither a linear model nor a random forest is measurably better."
    return " ".join(
        f"A {name} is measurably better: {best.show(row['score'])} against kNN's "
        f"{best.show(row['kNN'])} on the same splits."
        for name, row in rivals[rivals["better"]].iterrows()
    )

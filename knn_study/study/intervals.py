"""Intervals for scores from repeated splits.

The splits share most of their rows, so a plain t interval is far too narrow. Nadeau and Bengio
(2003) replace its variance s²/J, for J splits, with s² (1/J + test rows / training rows).
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import ndtri, stdtrit

from knn_study.model.measures import MEASURES, Measure

LEVEL = 0.95


class Estimate(NamedTuple):
    mean: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def could_be_zero(self) -> bool:
        return self.low <= 0 <= self.high

    def __format__(self, spec: str) -> str:
        """`.1%` gives percentages, `+.1p` percentage points, and any other spec plain numbers."""
        factor, unit = 1, ""
        if spec.endswith("p"):
            factor, unit, spec = 100, " points", spec[:-1] + "f"
        sign = "+" if spec.startswith("+") else ""
        spec = f"{sign}z{spec.removeprefix(sign) or '.3f'}"  # no negative zero
        mean, low, high = (format(factor * value, spec).replace("-", "−") for value in self)
        return f"{mean}{unit} ({low} to {high})"


def corrected(values: Any, test_ratio: float, level: float = LEVEL) -> Estimate:
    """The mean of one value a split. `test_ratio` is test rows / training rows."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, not {level!r}")
    values = np.asarray(values, float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        raise ValueError(f"an interval needs 2 or more scored splits, but there are {len(values)}")
    error = np.sqrt(values.var(ddof=1) * (1 / len(values) + test_ratio))
    mean = float(values.mean())
    reach = float(stdtrit(len(values) - 1, (1 + level) / 2) * error)
    return Estimate(mean, mean - reach, mean + reach)


def next_block(scores: Any, is_error: bool, level: float = LEVEL) -> Estimate:
    """For the next stretch of time, which is one more block and as uncertain as any of them.

    Errors differ between blocks by factors, so their interval is made from their logarithms.
    """
    found = corrected(scores, 1, level)
    scores = np.asarray(scores, float)
    if not is_error or (scores == 0).any():
        return found
    low, high = np.exp(corrected(np.log(scores), 1, level).interval).tolist()
    return Estimate(found.mean, min(low, found.mean), max(high, found.mean))


def as_share(found: Estimate, rows: float, level: float = LEVEL) -> Estimate:
    """Keep an accuracy's interval inside 0 to 1, and no narrower than Wilson's for that many rows.

    Splits that all score 100% have no spread, but they do not prove perfection.
    """
    pull = ndtri((1 + level) / 2) ** 2 / rows
    centre = (found.mean + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * found.mean * (1 - found.mean) + pull**2 / 4) / (1 + pull)
    low, high = np.clip([min(found.low, centre - reach), max(found.high, centre + reach)], 0, 1)
    return Estimate(found.mean, float(low), float(high))


def bounded(
    found: Estimate, measure: Measure, rows: float | None, level: float = LEVEL
) -> Estimate:
    """Keep an interval among the scores that are possible."""
    if measure.is_share and rows:
        return as_share(found, rows, level)
    least, most = sorted([measure.worst, measure.best])
    return Estimate(found.mean, max(found.low, float(least)), min(found.high, float(most)))


def estimate(tensor: xr.DataArray, level: float = LEVEL, **setting: Any) -> Estimate:
    """One setting's mean score, with its corrected interval at `level`.

    `setting` fixes the tensor's axes, such as `k=5`.
    """
    scores = _one_setting(tensor, setting)
    measure = MEASURES.get(str(tensor.name))
    if "time" in tensor.attrs:
        found = next_block(scores, measure is not None and measure.is_error, level)
    else:
        found = corrected(scores, 1 / float(scores["proportion"]) - 1, level)
    return bounded(found, measure, tensor.attrs.get("effective_rows"), level) if measure else found


def compare(
    tensor: xr.DataArray,
    first: Mapping[str, Any],
    second: Mapping[str, Any],
    level: float = LEVEL,
    **shared: Any,
) -> Estimate:
    """The first setting's score minus the second's, split by split, with its corrected interval.

    `first` and `second` say where the settings differ, such as `{"k": 7}`, and `shared` fixes the
    tensor's other axes. `level` is the interval's.
    """
    a, b = (_one_setting(tensor, {**shared, **setting}) for setting in (first, second))
    proportion = min(float(a["proportion"]), float(b["proportion"]))  # the wider of the two
    ratio = 1 / a.size if "time" in tensor.attrs else 1 / proportion - 1
    return corrected(a.to_numpy() - b.to_numpy(), ratio, level)


def _one_setting(tensor: xr.DataArray, setting: Mapping[str, Any]) -> xr.DataArray:
    for name, value in setting.items():
        if name not in tensor.dims or value not in tensor[name].to_numpy():
            axes = {dim: tensor[dim].to_numpy().tolist() for dim in tensor.dims if dim != "repeat"}
            raise ValueError(f"the tensor has no {name}={value!r}; it has {axes}")
    scores = tensor.sel(setting)
    if open_axes := [dim for dim in scores.dims if dim != "repeat" and scores.sizes[dim] > 1]:
        raise ValueError(f"say which {' and which '.join(map(str, open_axes))} to use")
    return scores.squeeze()

"""The notebooks' figures. Each function returns a matplotlib Figure."""

from knn_study.notebook.plots.geometry import (
    dates_and_levels,
    kd_cells,
    neighbours,
    regression,
    scatter_sets,
    surfaces,
    unit_circles,
    voronoi,
)
from knn_study.notebook.plots.results import (
    agreement,
    bars,
    confusion,
    curves,
    errors,
    gaps,
    heatmaps,
    importance,
    reliability,
)

__all__ = [
    "agreement",
    "bars",
    "confusion",
    "curves",
    "dates_and_levels",
    "errors",
    "gaps",
    "heatmaps",
    "importance",
    "kd_cells",
    "neighbours",
    "regression",
    "reliability",
    "scatter_sets",
    "surfaces",
    "unit_circles",
    "voronoi",
]

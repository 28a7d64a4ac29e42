"""The notebooks' figures. Each function returns a matplotlib Figure."""

from knn_study.notebook.plots.geometry import (
    kd_cells,
    neighbours,
    regression,
    scatter_sets,
    surfaces,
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
)

__all__ = [
    "agreement",
    "bars",
    "confusion",
    "curves",
    "errors",
    "gaps",
    "heatmaps",
    "kd_cells",
    "neighbours",
    "regression",
    "scatter_sets",
    "surfaces",
    "voronoi",
]

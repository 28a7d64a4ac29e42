"""What the notebooks show: sentences, tables, plots and cross-checks."""

from knn_study.notebook.output import claim, plain, say, show, source, table

__all__ = ["claim", "plain", "say", "show", "source", "table"]
